"""`launch` and `ptx` as Python calls them. Each hands over to a compiled entry point."""

from __future__ import annotations

import itertools
import linecache
from collections.abc import Callable
from types import CodeType
from typing import Any

from unboxed.bridge.function import is_disabled, make_jit
from unboxed.cuda import arrays, driver
from unboxed.cuda.protocol import ARCHITECTURES, STACK
from unboxed.errors import CompileError, Span

Extents = int | tuple[int, ...]

# The library replaces these three, as it does `launch` in compiled code.


def run_on_cpu(kernel: Any, size: Any, block: Any, *args: Any) -> None: ...
def run_on_gpu(kernel: Any, size: Any, block: Any, where: Any, *args: Any) -> None: ...
def ptx_for(kernel: Any, size: Any, architecture: type, *args: Any) -> None: ...


_MOST_KERNELS = 512
_entries: dict[tuple[Any, int], tuple[object, Any]] = {}


def _call(entry: Any, args: tuple[Any, ...]) -> Any:
    """Each kernel has its own table of variants, so that a launch need not search the others'."""
    kernel = args[0]
    code = getattr(kernel, "__code__", None) or type(kernel)
    if (known := _entries.get((entry, id(code)))) is None:
        if not callable(kernel):
            raise TypeError(f"a kernel must be a function, not {type(kernel).__name__}")
        if entry is run_on_cpu and args[2] is None and is_disabled():
            return _interpret(*args)
        for old in list(_entries)[:-_MOST_KERNELS]:  # each unpickled kernel has code of its own
            _entries.pop(old, None)
        known = _entries[entry, id(code)] = code, make_jit(entry)
    try:
        return known[1](*args)
    except CompileError as refusal:
        span = refusal.span
        if span and span.file == __file__:  # no line of the kernel is at fault
            span = _first_line(code) if isinstance(code, CodeType) else None
        raise CompileError(refusal.reason, refusal.fix, span, refusal.chain) from None


def _first_line(code: CodeType) -> Span:
    text = linecache.getline(code.co_filename, code.co_firstlineno).strip()
    return Span(code.co_filename, code.co_firstlineno, code.co_name, text, 0, len(text))


def _interpret(kernel: Any, size: Extents, block: None, *views: Any) -> None:
    args = [view.array if type(view) is arrays.ConstantView else view for view in views]
    extents = size if isinstance(size, tuple) else (size,)
    if not 1 <= len(extents) <= 3 or min(extents) < 0:
        raise ValueError("a launch has 1, 2 or 3 dimensions, and none is negative")
    for index in itertools.product(*map(range, extents)):
        kernel(index if isinstance(size, tuple) else index[0], *args)


def launch(
    kernel: Callable[..., object],
    size: Extents,
    /,
    *args: Any,
    device: str = "cuda",
    block: Extents | None = None,
    stream: Any = None,
    stack: int = STACK,
) -> None:
    """Call `kernel(index, *args)` for every index below `size`, in any order, and wait.

    `device` is "cpu", "cuda" or "cuda:N". `block` groups the threads, for a kernel that has shared
    arrays, barriers or shuffles. On a GPU, `stream` is the stream to run on, and `stack` the bytes
    that a thread may use for recursion.
    """
    if device == "cpu":
        if not arrays.PLAIN_CLASSES.issuperset(map(type, args)):
            args = tuple(map(arrays.for_cpu, args))
        _call(run_on_cpu, (kernel, size, block, *args))
        return
    asked = driver.ordinal_in(device)
    driver.start()
    loans = arrays.Loans(driver.stream_handle(stream))
    views = [loans.for_gpu(value) for value in args]
    where = loans.ordinal(asked), loans.stream, stack
    _call(run_on_gpu, (kernel, size, block, where, *views))


def ptx(kernel: Callable[..., object], size: Extents, /, *args: Any, arch: str = "sm_90") -> str:
    """The PTX of the kernel that `launch` would run for these arguments. It needs no GPU."""
    if arch not in ARCHITECTURES:
        raise ValueError(f"`arch` must be one of {', '.join(ARCHITECTURES)}, not {arch!r}")
    views = map(arrays.Loans(None).for_gpu, args)
    return _call(ptx_for, (kernel, size, ARCHITECTURES[arch], *views))  # type: ignore[no-any-return]


def note_for(index: Extents) -> str:
    return f"in the kernel's thread {index}"


def blame(error: BaseException, index: Extents) -> None:
    """Say in a built-in exception which thread raised it. Compiled code calls this."""
    if isinstance(error, KeyboardInterrupt):
        return  # it is a signal's, and no thread's
    error.thread_index = index  # type: ignore[attr-defined]
    if [*map(type, error.args)] == [str] and not isinstance(error, KeyError):
        error.args = (f"{error.args[0]} ({note_for(index)})",)
    else:
        error.add_note(note_for(index))
