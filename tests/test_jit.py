"""What `@kernel` and `@compiled` promise, both freshly compiled and loaded from the cache."""

import copy
import os
import pickle
import re
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from keepunder.jit import compiled, dot, kernel

SCRIPT = """
import sys
from typing import NamedTuple

import numpy as np

from keepunder.jit import compiled, dot, kernel


@compiled
class Line(NamedTuple):
    slopes: np.ndarray

    def at(self, point):
        print("inside", len(point))
        return dot(self.slopes, point) + np.iinfo(np.int8).max


@kernel
def evaluate(line, point):
    return line.at(point)


print(evaluate(Line(np.sin(np.arange(999.0))), np.cos(np.arange(999.0))).hex())
print("numba.np.arraymath" in sys.modules)
"""


@compiled
class Line(NamedTuple):
    slopes: np.ndarray

    def at(self, point):
        if len(point) != len(self.slopes):
            raise ValueError("the lengths differ")
        return dot(self.slopes, point)


@compiled
class Norm(NamedTuple):
    power: float

    def at(self, point):
        return dot(point, point) ** (self.power / 2)


@compiled
class Sum(NamedTuple):
    lines: tuple[Line, Line]
    is_on: bool
    shift: float

    def at(self, point):
        return self.is_on * (self.lines[0].at(point) + self.lines[1].at(point)) + self.shift


def evaluate(function, point):
    return function.at(point) - Norm(2.0).at(point[:1])


def test_the_class_chooses_the_method_whether_a_tuple_is_passed_or_built():
    point = np.array([3.0, 4.0])
    for function in (Line(np.array([1.0, -2.0])), Norm(1.0)):
        assert kernel(evaluate)(function, point) == evaluate(function, point)


def test_a_tuple_that_is_passed_often_is_still_read_afresh_and_copied_apart():
    run, point, line = kernel(evaluate), np.array([3.0, 4.0]), Line(np.zeros(2))
    pair = Sum((line, line._replace(slopes=np.ones(2))), True, 0.5)
    for turn in range(20):
        line.slopes[0] = turn
        assert run(pair, point) == evaluate(pair, point) and run(line, point) == evaluate(line, point)
    assert not isinstance(pair._passed, tuple)
    twins = copy.deepcopy(pair), pickle.loads(pickle.dumps(pair)), pair._replace(is_on=False)
    line.slopes[0] = -1
    for twin in twins * 20:
        assert run(twin, point) == evaluate(twin, point) != run(pair, point)


def test_an_error_in_a_method_reaches_python():
    with pytest.raises(ValueError, match="the lengths differ"):
        kernel(evaluate)(Line(np.ones(3)), np.ones(2))


def test_a_sum_within_a_method_is_vectorised(monkeypatch):
    fresh = kernel(evaluate)
    monkeypatch.setattr(fresh._cache, "load_overload", lambda *_: None)
    fresh(Line(np.ones(2)), np.ones(2))
    assert re.search(r"fmul .*x double>", fresh.inspect_llvm(fresh.signatures[0]))


def test_a_second_process_loads_the_same_code_quietly_and_lightly(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.startswith("Compiling for this machine") and not second.stderr
    assert first.stdout.startswith("inside 999\n")
    assert second.stdout == first.stdout.replace("True", "False")


def run(script, *first_lines, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(script.parent / "cache")} | settings
    words = ["-c", ";".join([*first_lines, f"import {script.stem}"])]
    environment["PYTHONDONTWRITEBYTECODE"] = "1"  # Python's own cache misses an edit within the same second
    return subprocess.run(
        [sys.executable, *words],
        env=environment,
        cwd=script.parent,
        capture_output=True,
        text=True,
        check=True,
    )


def test_a_change_to_anything_that_a_kernel_uses_is_seen(tmp_path):
    (package := tmp_path / "own").mkdir()
    (package / "rules.py").write_text(
        "from keepunder.jit import kernel\nfrom . import constants\nfrom .helper import inner\n"
        "@kernel\ndef outer(x):\n    return inner(x) + constants.SHIFT"
    )
    (script := tmp_path / "script.py").write_text("from own.rules import outer\nprint(outer(1))")
    for step, shift in (1, 100), (20, 100), (20, 300):
        (package / "constants.py").write_text(f"SHIFT = {shift}")
        (package / "helper.py").write_text(
            f"from keepunder.jit import kernel\n@kernel\ndef inner(x):\n    return x + {step}"
        )
        assert int(run(script).stdout) == 1 + step + shift


def test_a_damaged_cache_is_replaced(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    first = run(script)
    for file in tmp_path.rglob("*.nb[ic]"):
        file.write_bytes(b"")
    assert run(script).stdout == first.stdout
    assert not run(script).stderr


def test_kernels_run_as_python_and_on_an_unknown_numba(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT + "print('keepunder.jit.whole' in sys.modules)")
    later = "import numba", "numba.__version__ = '9.0.0'"
    runs = run(script, *later), run(script, *later), run(script, *later, NUMBA_DISABLE_JIT="1")
    for each in runs:
        words = each.stdout.split()
        assert float.fromhex(words[2]) == pytest.approx(np.sin(np.arange(999)) @ np.cos(np.arange(999)) + 127)
        assert words[-1] == "False"
    assert [bool(each.stderr) for each in runs] == [True, False, False]


def test_a_run_that_checks_bounds_takes_no_unchecked_code_from_the_cache(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import numpy as np\nfrom keepunder.jit import dot\ndot(np.ones(3), np.ones(9)[:2])"
    )
    run(script)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run(script, NUMBA_BOUNDSCHECK="1")
    assert "IndexError" in failure.value.stderr


def test_a_class_that_is_defined_again_runs_its_new_code():
    def shifted(step):
        @compiled
        class Shift(NamedTuple):
            scale: float

            def at(self, point):
                return step

        return Shift(1.0)

    fresh = kernel(evaluate)
    assert [fresh(shifted(step), np.zeros(1)) for step in (1.0, 2.0)] == [1.0, 2.0]
