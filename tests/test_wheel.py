"""The wheel is complete. `.ci/installs` goes further, and runs every job from real installs."""

import subprocess
import sys
import zipfile
from pathlib import Path

import keepunder as ku

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(tmp_path / f"keepunder-{ku.__version__}-py3-none-any.whl") as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    source = ROOT / "src"
    files = [path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert shipped == {path.relative_to(source).as_posix() for path in files}
    assert "keepunder/py.typed" in shipped
