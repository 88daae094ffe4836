"""The operations that only kernels have. None is left once a program has been finished."""

from __future__ import annotations

from typing import NamedTuple

from unboxed.frontend.program import Specialisation
from unboxed.ir.ops import COLLECTS, FAILS, GUARDED, READS, WRITES, Op

# What a thread asks of its block. Whatever reaches one of these is inlined into the kernel.
PLACE = Op("place", 0)  # where the thread is, as a record
SHARED_AT = Op("shared_at", 0)  # [the call in the source, and a size] where that array starts
SYNC = Op("sync", 0, READS | WRITES)
EXCHANGE = Op("exchange", 2, READS | WRITES)  # 64 bits and a lane; gives that lane's bits
OF_BLOCKS = (PLACE, SHARED_AT, SYNC, EXCHANGE)

#: [a function of the host] which makes an exception from the operands, and raises it
RAISE_ON_HOST = Op("raise_on_host", None, WRITES | FAILS)
#: [a function of the host] for a case that the CPU can run, and a GPU cannot
RARE_CALL = Op("rare_call", None, READS | WRITES | FAILS)
#: [a request] stands for something that is known only when the kernel has been compiled
ASK = Op("ask", None, READS | WRITES | FAILS | COLLECTS)

HEAP = Op("heap", 2, WRITES)  # an address and a size, from which objects are allocated from now on

# Only a GPU has these.
MEMORY = Op("memory", 0)  # the start of the shared or the constant memory, as its type says
ALIGNED_LOAD = Op("aligned_load", 2, READS | GUARDED)
ALIGNED_STORE = Op("aligned_store", 3, WRITES)


class Request(NamedTuple):
    what: str
    #: What each thread calls. A GPU's entry point leaves this out, and means its own.
    thread: Specialisation | None = None
    #: For a GPU: its name, a thread's entry point there, and what copies a string that comes back.
    architecture: str = ""
    main: Specialisation | None = None
    take_text: Specialisation | None = None

    def __repr__(self) -> str:
        return self.what
