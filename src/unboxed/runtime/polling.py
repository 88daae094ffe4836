"""Lets Ctrl-C stop a long loop of the library, whose unchecked code has no polls of its own.

A poll may raise, so it belongs only where stopping leaves every container whole.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import inlined, intrinsic, model, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, static
from unboxed.runtime.memory import NULL, context, copy_items
from unboxed.runtime.reflection import unroll
from unboxed.runtime.unwinding import POLL_PERIOD
from unboxed.types import NONE

#: So many turns are long beside a poll, and short for someone who has pressed Ctrl-C.
BLOCK = 1 << 16


@intrinsic
def poll(t: Translator, work: Value) -> None:
    """Count some work, in turns of a simple loop, and check for signals if that is due."""
    t.emit(ops.POLL, NONE, work)


@inlined
@unchecked
def poll_between_blocks(done: int) -> None:
    """For a container's growth, which is mostly short, and which a conversion must not stop in."""
    if not is_isolated() and done & BLOCK - 1 == 0 and done and context().report != NULL:
        poll(POLL_PERIOD + 1)


@inlined
@unchecked
def copy_in_blocks(target: Any, at: int, source: Any, start: int, count: int) -> None:
    """As `copy_items`, into a buffer that nothing holds yet."""
    if is_isolated():
        copy_items(target, at, source, start, count)
        return
    done = 0
    while done < count:
        poll_between_blocks(done)
        copy_items(target, at + done, source, start + done, min(BLOCK, count - done))
        done += BLOCK


@intrinsic
def in_blocks(t: Translator, count: Value) -> Any:
    """`range(count)` as shorter ranges with a poll after each, so that their loop can vectorise.

    Derivatives and devices are given the one loop that they know.
    """
    if t.known(is_isolated.expand(t)):
        return unroll.expand(t, t.pack([t.call(static(range), [count])]))
    return t.make_record(_Blocks, _count=count)


class _Blocks:
    pass


@model(_Blocks)
class _BlockMethods:
    def __start__(self: Any) -> int:
        return 0

    def __more__(self: Any, at: int) -> Any:
        return at < self._count

    @inlined
    @unchecked
    def __item__(self: Any, at: int) -> Any:
        return range(at, min(at + BLOCK, self._count))

    @inlined
    @unchecked
    def __advance__(self: Any, at: int) -> int:
        poll((self._count >> 4) + 1)
        return at + BLOCK
