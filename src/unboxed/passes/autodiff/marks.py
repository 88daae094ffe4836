"""How the library asks for a derivative: with `mark` instructions, which never reach a pass."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Function, Instr
from unboxed.ir.ops import Op

MARK = Op("mark", None, ops.READS | ops.WRITES)


class Role(enum.Enum):
    # These start a function of a tape and a body. The first two call the tools and then the body.
    FORWARD = "runs the body with tangents"
    RECORD = "runs the body, and fills the tape"
    REPLAY = "runs the tape backwards"
    # These take a float, a buffer of tangents and a position in it.
    SOURCE = "gives the float, with the buffer's tangent added to its own"
    SINK = "puts the float's tangent in the buffer"
    RECEIVE = "a source whose buffer a hook fills"
    SEND = "a sink whose buffer a hook reads"
    # These take the result of a call and two buffers, which that call maps one to the other.
    FORWARD_HOOK = "the call is made only in forward mode"
    REVERSE_HOOK = "the call is made only in reverse mode, on the way back"
    UNSEEN = "the call is made at once, and the marks around it say all that it does"
    WATCH = "the call is made only if the body could tell a copy from its original"

    STOP = "gives its operand, as a constant to every derivative"
    SMOOTH = "gives its first operand, with all the derivatives of the second"
    GRAFT = "the same, for only the innermost derivative"
    SHARED = "gives an object that threads share, of which the second operand is a numbered twin"
    LANES = "gives the number of directions"
    BY_RULE = "gives whether a function with a custom rule is to use it"
    ORDER = "gives an int, plus the number of derivatives in which the second operand varies"
    LOST = "gives a float, whose derivative the library cannot follow"
    HOLD = "has a tape keep an object alive"


HOOKS = (Role.FORWARD_HOOK, Role.REVERSE_HOOK, Role.UNSEEN, Role.WATCH)
#: These say something to the derivatives further out too.
LASTING = (Role.STOP, Role.SMOOTH, Role.ORDER, Role.LOST)


class Mark(NamedTuple):
    role: Role
    detail: Any = None


class Request(NamedTuple):
    """The detail of the marks that start a function."""

    lanes: int
    #: Whether the tape is run once, straight after the body, and so may undo what that wrote.
    once: bool
    #: Whether this is one thread of a kernel, whose arguments other threads share.
    in_kernel: bool
    #: The type of the body, by which a replay finds its record.
    body: Any
    #: Whether a kernel asks, so that there is no collector.
    on_device: bool = False


def role_of(instr: Instr) -> Role | None:
    return instr.attr.role if instr.op is MARK else None


def request_of(function: Function) -> Mark | None:
    starts = (Role.FORWARD, Role.RECORD, Role.REPLAY)
    return next((i.attr for i in function.entry.instrs if role_of(i) in starts), None)
