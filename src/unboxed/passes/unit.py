"""What a pass may know besides the function that it works on."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, field

from unboxed.ir import graph
from unboxed.ir.nodes import Function
from unboxed.layouts.engine import Layouts


@dataclass
class Unit:
    layouts: Layouts
    #: How many calls of each function there were when this stage began.
    calls: Counter[Function] = field(default_factory=Counter)
    #: The functions that this stage has finished with. Callees come first, recursion aside.
    finished: set[Function] = field(default_factory=set)
    recursive: set[Function] = field(default_factory=set)
    #: Those that count their work towards the next check for signals.
    charging: set[Function] = field(default_factory=set)

    @functools.cached_property
    def under_polls(self) -> set[Function]:
        """The functions that an interruptible one reaches, which the runtime's own never are."""
        polling = [function for function in self.calls if function.interruptible]
        return set(graph.postorder(polling, Function.callees))
