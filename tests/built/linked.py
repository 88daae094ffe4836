"""ctypes pointers that are stored, and so must keep their targets alive with no Python."""

import ctypes
from ctypes import POINTER, c_char, c_char_p, c_int, c_long

from unions import ARRAY

LIBC = ctypes.CDLL("libc.so.6")
LIBC.strtol.restype, LIBC.strtol.argtypes = c_long, (c_char_p, POINTER(POINTER(c_char)), c_int)


class _Node(ctypes.Structure):
    pass


_Node._fields_ = (("value", c_long), ("name", c_char_p), ("next", POINTER(_Node)))
HEAD = _Node(1, b"head")


def grow() -> int:
    """What the last call linked is still there."""
    total, link = 0, ctypes.pointer(HEAD)
    while link:
        total += link[0].value + len(link[0].name)
        link = link[0].next
    chain = POINTER(_Node)()
    for value in range(20):
        chain = ctypes.pointer(_Node(total + value, b"n" * value, chain))
    HEAD.next = chain
    return total


def addresses() -> int:
    inside = ctypes.cast(ctypes.addressof(ARRAY) + 24, POINTER(c_int))
    inside[0] = 4
    seven, end = c_int(7), POINTER(c_char)()
    address, text = ctypes.addressof(seven), f"{ARRAY[1].f1.s1};".encode()
    parsed = LIBC.strtol(text, ctypes.byref(end), 10)
    litter = [c_int(n) for n in range(50)]
    return ARRAY[1].f0 + parsed + end[0][0] + c_int.from_address(address).value + len(litter)
