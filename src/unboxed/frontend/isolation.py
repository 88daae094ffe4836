"""Whether the library may hand work to CPython merely because that is faster.

NumPy's own loops beat ours on some large inputs. They are of no use to a program that is
differentiated, or that runs without the GIL or on a device, and such a program says so here.
"""

from __future__ import annotations

from unboxed.frontend.flow import Flow
from unboxed.frontend.program import Program
from unboxed.frontend.registry import intrinsic
from unboxed.ir.nodes import Value, boolean


def isolate(program: Program) -> None:
    """From now on, and in what is translated already, native code is used wherever there is any."""
    program.note("isolated")


@intrinsic
def is_isolated(t: Flow) -> Value:
    return boolean(t.is_noted("isolated"))
