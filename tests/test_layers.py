"""Imports point downward, also those inside functions and those for types alone."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src" / "keepunder"
LAYERS = [  # from the top. Modules of one layer may import each other.
    {"__init__", "__main__"},
    {"cli"},
    {"running"},
    {"state"},
    {"report"},
    {"results"},
    {"methods", "problems"},
    {"matchers"},
    {"learning"},
    {"formulas", "solver", "mixers"},
    {"engine"},
    {"clock"},
    {"tables"},
    {"jit"},
    {"limits", "options", "atomic", "text"},
    {"arrays", "errors", "release"},
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom | ast.Import):
            modules = (
                [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            )
            yield from (module.split(".")[1] for module in modules if module.startswith("keepunder."))


def upward(name, source):
    return [other for other in imports_of(source) if DEPTHS[other] < DEPTHS[name]]


def test_no_import_points_upward():
    found = {
        str(file.relative_to(PACKAGE)): others
        for file in PACKAGE.rglob("*.py")
        if (others := upward(Path(file.relative_to(PACKAGE).parts[0]).stem, file.read_text(encoding="utf-8")))
    }
    assert not found


def test_an_upward_import_would_be_noticed():
    assert upward("engine", "def f():\n    from keepunder.running.run import Run") == ["running"]
