"""The numbers that the host and the device agree on, and the limits that both devices enforce.

A kernel has one parameter, the *packet*: a header, and then the kernel's arguments as the layout
engine stores them. A thread that fails fills in the *record*, and sets the *alarm*, a word of host
memory, so that a launch that succeeds has nothing to fetch.
"""

from __future__ import annotations

from typing import NamedTuple

#: The address spaces, as NVPTX numbers them.
GLOBAL, SHARED, CONSTANT, LOCAL = 1, 3, 4, 5

WARP_SIZE = 32
MOST_THREADS, DEEPEST_BLOCK = 1024, 64
MOST_SHARED_BYTES, MOST_CONSTANT_BYTES, MOST_LOCAL_BYTES = 48 << 10, 64 << 10, 64 << 10
MOST_PACKET_BYTES = 4096
#: The bytes of stack that a thread of a GPU may use for recursion, unless the launch says.
STACK, MOST_STACK = 8 << 10, 256 << 10
#: The bytes of stack that a thread has for the tape, if the kernel itself takes a derivative.
TAPE_BYTES = 16 << 10

# The words of the header. It starts with the first block along x, y and z.
RECORD_WORD, ALARM_WORD, STACK_WORD, GLOBALS_WORD = 3, 4, 5, 6
TASK_AT = 64

# The record: the lowest thread that failed, a lock, its trace, and what its exception is made of.
LOCK_AT, TRACE_AT, PAYLOAD_AT = 8, 16, 24
MOST_PAYLOAD_BYTES = 1024
NO_THREAD = (1 << 63) - 1
#: A trace holds the numbers of up to four places that the error passed, the outermost lowest.
PLACE_BITS = 15

CONSTANTS_SYMBOL = "unboxed_constants"
#: Each is a class, because compiled code sees a class as a constant.
ARCHITECTURES = {
    name: type(name, (), {"__module__": __name__})
    for name in (f"sm_{number}" for number in (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121))
}
globals().update(ARCHITECTURES)  # the cache finds a class by its name
#: A launch hands the driver PTX for this, which it compiles for the GPU that it has.
OLDEST = ARCHITECTURES["sm_75"]


class Manifest(NamedTuple):
    """What the host must know to run one kernel. Compiled code holds it as JSON."""

    ptx: str
    entry: str
    packet_size: int
    #: What `upload.copy_graph` reads.
    table: list[int]
    #: For each place that can fail, where its payload has pointers to strings.
    strings: dict[str, list[int]]
    is_recursive: bool
    local_size: int
