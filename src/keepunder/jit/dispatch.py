"""Spares a live agent most of the cost of calling a kernel.

To choose a kernel's machine code, Numba inspects every field of every argument, which takes longer than
playing a round. From one step to the next, the large arguments are the very same tuples, so it is
enough to see that the others have changed as they did the time before.
"""

from contextvars import ContextVar
from itertools import compress
from operator import is_not
from typing import Any

import numba
from numba._dispatcher import compute_fingerprint
from numba.core.registry import CPUDispatcher

# For each kernel: its last arguments, which of them were new and of what types, and their machine code.
Calls = dict[Any, tuple[tuple[Any, ...], tuple[list[bool], bytes] | None, Any]]

last_calls: ContextVar[Calls | None] = ContextVar("last_calls", default=None)
_machine_code: dict[tuple[Any, bytes], Any] = {}


class Dispatcher(CPUDispatcher):
    def __call__(self, *arguments: Any, **named: Any) -> Any:
        calls = last_calls.get()
        if calls is None or named:
            return super().__call__(*arguments, **named)
        last, last_change, code = calls.get(self, ((), None, None))
        is_new = [*map(is_not, arguments, last)]
        try:
            change = is_new, compute_fingerprint((*compress(arguments, is_new),))
            if change != last_change:
                code = self._code_for(arguments)
        except NotImplementedError:
            return super().__call__(*arguments)
        calls[self] = arguments, change, code
        return code(*arguments)

    def _code_for(self, arguments: tuple[Any, ...]) -> Any:
        if len(arguments) != self.py_func.__code__.co_argcount:
            raise NotImplementedError  # Numba fills in the defaults
        if (key := (self, compute_fingerprint(arguments))) not in _machine_code:
            _machine_code[key] = self.compile(tuple(map(numba.typeof, arguments)))
        return _machine_code[key]
