"""The part of an extension module that knows NumPy. Its text is built into the module."""

from typing import Any


def new_array(data: bytearray, dtype: str, shape: list[int]) -> Any:
    import numpy

    return numpy.frombuffer(data, dtype).reshape(shape)


def call_with_arrays(function: Any, kinds: dict[int, Any], *args: Any) -> Any:
    """`kinds` has the dtype and the rank of each array, by its place among the arguments."""
    import numpy

    given, copied = list(args), {}
    for at, (dtype, rank) in kinds.items():
        array = args[at]
        if type(array) is not numpy.ndarray or (array.dtype, array.ndim) != (dtype, rank):
            raise TypeError(f"expected an ndarray of {dtype} whose ndim is {rank}")
    for at in kinds:
        array, others = args[at], [args[other] for other in kinds if other != at]
        overlaps = any(numpy.shares_memory(array, other) for other in others)
        if overlaps or not array.flags.carray:
            given[at], copied[at] = array.copy(), overlaps
    try:
        return function(*given)
    finally:
        for at, overlaps in copied.items():
            if given[at].tobytes() != args[at].tobytes():
                if overlaps:
                    raise ValueError("an array that overlaps another argument cannot be changed")
                args[at][...] = given[at]
