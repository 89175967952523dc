"""From an LLVM module to addresses that can be called, by way of a cache on disk.

Numba's own back end optimises and loads the code, for this processor and for the life of the process. The
cache is keyed on the generated code itself, so no change to a formula or to the generator can leave it stale.
"""

import contextlib
import hashlib
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

from keepunder.formulas.codegen import PREFIX

_PARTS = ("object", "bitcode")
_libraries: dict[str, Any] = {}


@global_compiler_lock
def new_module() -> ir.Module:
    return cpu_target.target_context.create_module("formula")


@global_compiler_lock
def link(module: ir.Module) -> dict[str, int]:
    """The address of each of the module's functions."""
    backend, code = cpu_target.target_context.codegen(), str(module)
    platform = numba.__version__, binding.llvm_version_info, backend.magic_tuple()
    key = hashlib.sha256(f"{platform}{code}".encode()).hexdigest()[:32]
    prefix = f"{PREFIX}{key}_"  # all formulas share one table of symbols
    if key not in _libraries:
        path = Path(user_cache_dir("keepunder", appauthor=False), "formulas", f"{key}.zip")
        _libraries[key] = _library(backend, code.replace(PREFIX, prefix), path)
    names = [function.name.removeprefix(PREFIX) for function in module.functions if function.blocks]
    return {name: _libraries[key].get_pointer_to_function(prefix + name) for name in names}


def _library(backend: Any, code: str, path: Path) -> Any:
    if not path.is_absolute():  # the user has no home, and the working folder is no place to keep code
        return _compile(backend, code, path.stem)
    library = _load(backend, path)
    if library is None:
        library = _compile(backend, code, path.stem)
        with contextlib.suppress(OSError):  # with nowhere to write, the next process compiles again
            _save(library, path)
    return library


def _load(backend: Any, path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:  # its checksums keep damaged code from being run
            parts = tuple(archive.read(part) for part in _PARTS)
    except Exception:  # missing, or damaged in one of the many ways that zipfile tells apart
        return None
    return backend.unserialize_library((path.stem, "object", parts))


def _compile(backend: Any, code: str, name: str) -> Any:
    library = backend.create_library(name)
    library.enable_object_caching()
    library.add_llvm_module(binding.parse_assembly(code))
    library.finalize()
    return library


def _save(library: Any, path: Path) -> None:
    _name, _kind, parts = library.serialize_using_object_code()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with zipfile.ZipFile(draft, "w") as archive:
            for name, part in zip(_PARTS, parts, strict=True):
                archive.writestr(name, part)
        draft.replace(path)  # at once, so that other processes see all of it or none
