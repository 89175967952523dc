"""The manual is true: its `sh` and `python` blocks run, its links lead somewhere, and it names every option.

A block that installs, tests, benchmarks or needs a cluster is fenced as `console`, and is not run. A block
that ends with a limit exceeded says "status 3" in a comment.
"""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

import keepunder as ku
from keepunder.cli import LIMIT_EXCEEDED, main
from keepunder.problems import JOBS

ROOT = Path(__file__).parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *DOCS]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_FOR_A_TEST = re.compile(r"\b(pip|pytest|uv sync|git clone|crontab|dask|benchmarks/|\.ci/)")


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    """Each block's language, the number of lines above it, and its code."""
    text = text_of(page)
    return [(each[1], text.count("\n", 0, each.start(2)), each[2]) for each in BLOCK.finditer(text)]


def run_shell(code):
    """Plain commands run in this process, which spares their start. Anything else goes to bash."""
    assert not NOT_FOR_A_TEST.search(code), f"fence this block as `console`:\n{code}"
    expected = LIMIT_EXCEEDED if re.search(r"#.*status 3", code) else 0
    code = code.replace("\\\n", "").replace("uv run --no-dev ", "")
    commands = [words for line in code.splitlines() if (words := shlex.split(line, comments=True))]
    if all(words[0] == "keepunder" and not re.search(r"[$|<>;&`]", " ".join(words)) for words in commands):
        statuses = {status_of(words[1:]) for words in commands}
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["bash", "-e", "-o", "pipefail", "-c", code]
        statuses = {subprocess.run(shell, env=os.environ | {"PATH": path}).returncode}
    assert statuses | {0} == {0, expected}, code


def status_of(words):
    try:
        return main(words)
    except SystemExit as end:  # how --help and --version end
        return end.code


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"sh", "python"} & {language for language, *_ in blocks_of(page)}],
    ids=lambda page: page.stem,
)
def test_the_blocks_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType(f"page_{page.stem.replace('-', '_')}")
    script.__file__ = str(page)  # compiled code is cached by its module's source
    monkeypatch.setitem(sys.modules, script.__name__, script)
    for language, above, code in blocks_of(page):
        if language == "python":
            exec(compile("\n" * above + code, page, "exec"), vars(script))
        elif language == "sh":
            run_shell(code)


@pytest.mark.parametrize("job", JOBS)
def test_every_option_is_documented(job, capsys):
    with contextlib.suppress(SystemExit):
        main([job, "--help"])
    offered = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    assert "--out" in offered
    assert offered <= set(re.findall(r"--[a-z-]+", "".join(map(text_of, DOCS))))


def test_every_public_name_is_in_the_reference():
    assert set(ku.__all__) <= set(re.findall(r"`(\w+)", text_of(ROOT / "docs/reference.md")))


def test_the_problem_file_is_quoted_as_it_is():
    assert text_of(ROOT / "examples/problem.toml") in text_of(ROOT / "docs/own-problems.md")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_resolves():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples/README.md"]:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", BLOCK.sub("", text_of(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
