"""Spares a live agent most of the cost of calling a kernel.

To choose a kernel's machine code, Numba inspects every field of every argument, which takes longer than
playing a round. From one step to the next, the large arguments are the very same tuples.
"""

from contextvars import ContextVar
from typing import Any

import numba
from numba._dispatcher import compute_fingerprint
from numba.core.registry import CPUDispatcher

# For each kernel: its last arguments, their types' fingerprints, and the machine code for those types.
Calls = dict[Any, tuple[tuple[Any, ...], list[bytes], Any]]

last_calls: ContextVar[Calls | None] = ContextVar("last_calls", default=None)
_machine_code: dict[tuple[Any, ...], Any] = {}


class Dispatcher(CPUDispatcher):
    def __call__(self, *arguments: Any, **named: Any) -> Any:
        calls = last_calls.get()
        if calls is None or named or len(arguments) != self.py_func.__code__.co_argcount:
            return super().__call__(*arguments, **named)
        last, last_kinds, code = calls.get(self) or ((self,) * len(arguments), [b""] * len(arguments), None)
        try:
            kinds = [
                kind if new is old else compute_fingerprint(new)
                for new, old, kind in zip(arguments, last, last_kinds)  # noqa: B905
            ]
        except NotImplementedError:
            return super().__call__(*arguments)
        if kinds != last_kinds and (code := _machine_code.get((self, *kinds))) is None:
            code = _machine_code[self, *kinds] = self.compile(tuple(map(numba.typeof, arguments)))
        calls[self] = arguments, kinds, code
        return code(*arguments)  # type: ignore[misc]
