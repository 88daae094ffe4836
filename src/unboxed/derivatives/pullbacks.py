"""`vjp` as Python calls it: the tape stays in native memory for as long as its pullback lives."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

from unboxed.derivatives.transforms import Function, compiled_task, run_task


class Pullback:
    """Takes a cotangent of the result, and gives one for each argument.

    Each step of `replays` walks the tape back, between the two buffers whose addresses it gave.
    """

    def __init__(self, name: str, primals: Any, result: Any, replays: Iterator[Any]) -> None:
        self._name, self._primals, self._result, self._replays = name, primals, result, replays
        self._inputs, self._outputs, self._tape_size = next(replays)
        self._lock = threading.Lock()

    def __call__(self, cotangent: Any, /) -> Any:
        with self._lock:
            compiled_task("put 0 False")(None, self._result, cotangent, self._outputs)
            next(self._replays)
            return self._shadows()

    def _shadows(self) -> Any:
        return compiled_task("fetch 0 False")(None, self._primals, self._inputs)

    def __repr__(self) -> str:
        with self._lock:
            shown = f"a tape of {self._tape_size} bytes, and the shadows {self._shadows()!r}"
        return f"<pullback of {self._name}, with {shown}>"

    def __reduce__(self) -> Any:
        raise TypeError("a pullback cannot be pickled, since its tape is in this process's memory")


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> Any:
    """`fun(*primals)`, and a function from a cotangent of that to a cotangent of each primal."""
    result, aux, *kept = run_task("start", fun, has_aux, *primals)
    pullback = Pullback(getattr(fun, "__name__", repr(fun)), *kept)
    return (result, pullback, aux) if has_aux else (result, pullback)
