"""Spares a live agent most of the cost of calling a kernel.

To choose a kernel's machine code, Numba inspects every field of every argument, which takes longer than
playing a round. From one step to the next, the large arguments are the very same tuples, so it is
enough to see that the others have changed as they did the time before.
"""

from contextvars import ContextVar
from typing import Any

# For each kernel: its last arguments, which of them were new and of what types, and their machine code.
Calls = dict[Any, tuple[tuple[Any, ...], tuple[list[bool], bytes] | None, Any]]

last_calls: ContextVar[Calls | None] = ContextVar("last_calls", default=None)
