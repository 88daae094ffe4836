"""Forward and reverse mode, on a function of a tuple of primals that gives a result and more.

The function is given copies of the primals, so a primal is a variable of its own even where a
constant is the same object, and is never changed.
"""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library import marks, sweeps
from unboxed.derivatives.library.copies import end_watch, mark_shared, new_watch
from unboxed.derivatives.library.floats import (
    Cursor,
    count_floats,
    endless,
    mapped_arguments,
    new_buffer,
    read,
    same,
    sort,
    write,
)
from unboxed.derivatives.library.tangents import flatten
from unboxed.derivatives.library.tapes import new_tape, size_of_tape
from unboxed.frontend.registry import Known
from unboxed.layouts.heap import DATA_AT
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import length, offset
from unboxed.runtime.reflection import for_each_member, pack, type_of
from unboxed.types.machine import Address


def _source(value: float, cursor: Any, at: int) -> Any:
    return marks.source(value, cursor.buffer, at)


def _sink(value: float, cursor: Any, at: int) -> Any:
    marks.sink(value, cursor.buffer, at)
    return value


def _body_of(function: Any, primals: Any, inputs: Any, lanes: int, watch: Any) -> Any:
    """What is differentiated. It gives the buffer for its result's tangents too."""

    def body() -> Any:
        cursor = Cursor(inputs, lanes)
        copies = mapped_arguments(primals, _source, cursor)
        values, found = pack(primals, copies), pack(cursor.seen, cursor.owners)
        marks.watching(mark_shared, values, function, found, watch, False, False)
        result, aux = function(copies)
        outputs = new_buffer(count_floats((result,)), lanes)
        mapped_arguments((result,), _sink, Cursor(outputs, lanes), False)
        return result, aux, outputs

    return body


def sweep(
    function: Any, primals: Any, inputs: Any, tape: Any, lanes: Known, once: Known = None
) -> Any:
    """What the body gives, and its type. It is recorded, unless `once` is None."""
    watch = new_watch()
    body = _body_of(function, primals, inputs, lanes, watch)
    try:
        if once is None:
            return sweeps.run_forward(tape, body, lanes), type_of(body)
        return sweeps.record(tape, body, lanes, once), type_of(body)
    finally:
        end_watch(watch)


def cotangents_of(values: Any, buffer: Any) -> Any:
    return mapped_arguments(values, read, Cursor(buffer, conjugates=True))


def clear(buffer: Any) -> None:
    cursor = Cursor(buffer)
    for at in range(cursor.room):
        write(0.0, cursor, at)


def push_forward(function: Any, primals: Any, tangents: Any) -> Any:
    inputs = new_buffer(count_floats(primals))
    flatten(primals, tangents, Cursor(inputs))
    (result, aux, outputs), _ = sweep(function, primals, inputs, new_tape(0), 1)
    return result, mapped_arguments((result,), read, Cursor(outputs))[0], aux


def _check_scalar(result: Any) -> None:
    if sort(result) == "array" and result.ndim:
        raise TypeError("a gradient needs a function that gives one float, not an array")
    if sort(result) != "float" and sort(result) != "array" and type(result) is not int:
        raise TypeError("a gradient needs a function that gives one float")


def gradient(function: Any, primals: Any) -> Any:
    inputs, tape = new_buffer(count_floats(primals)), new_tape()
    (result, aux, outputs), body_type = sweep(function, primals, inputs, tape, 1, True)
    for_each_member(_check_scalar, result)
    if length(outputs):  # or else it gave an int, which no small change alters
        write(1.0, Cursor(outputs), 0)
        sweeps.replay(tape, body_type, 1, True)
    return result, cotangents_of(primals, inputs), aux


def start_pullback(function: Any, primals: Any) -> Any:
    """Gives the result, the aux, private copies of the primals and the result, and the tape."""
    inputs, tape = new_buffer(count_floats(primals)), new_tape()
    kept = mapped_arguments(primals, same, endless())
    (result, aux, outputs), body_type = sweep(function, primals, inputs, tape, 1, False)
    recorded = tape, body_type, inputs, outputs
    return result, aux, kept, mapped_arguments((result,), same, endless())[0], recorded


def walk_back(recorded: Any) -> None:
    tape, body_type, inputs, _ = recorded
    clear(inputs)
    sweeps.replay(tape, body_type, 1, False)


def pullback_of(primals: Any, result: Any, recorded: Any) -> Any:
    def pullback(cotangent: Any) -> Any:
        flatten((result,), (cotangent,), Cursor(recorded[3], conjugates=True))
        walk_back(recorded)
        return cotangents_of(primals, recorded[2])

    return pullback


def replays(recorded: Any) -> Any:
    """The native half of a `Pullback`."""
    tape, _, inputs, outputs = recorded
    while True:
        yield _span_of(inputs), _span_of(outputs), size_of_tape(tape)
        walk_back(recorded)


def _span_of(buffer: Any) -> Any:
    return bitcast(offset(buffer, DATA_AT), int), length(buffer)


def _buffer_for(values: Any, size: int) -> Any:
    if 8 * count_floats(values) != size:
        raise TypeError(
            "a pullback cannot tell which ints stand for floats here; write them as floats"
        )
    return new_buffer(size // 8)


def put(like: Any, tangent: Any, span: Any) -> None:
    """Fill a buffer that belongs to another call."""
    buffer = _buffer_for((like,), span[1])
    flatten((like,), (tangent,), Cursor(buffer, conjugates=True))
    c.memcpy(bitcast(span[0], Address), offset(buffer, DATA_AT), span[1])


def fetch(like: Any, span: Any) -> Any:
    buffer = _buffer_for(like, span[1])
    c.memcpy(offset(buffer, DATA_AT), bitcast(span[0], Address), span[1])
    return cotangents_of(like, buffer)


def unit_directions(buffer: Any, first: int, lanes: Known) -> None:
    """Make each lane the direction of one float, from the one numbered `first`."""
    clear(buffer)
    for lane in range(lanes):
        cursor = Cursor(buffer, lanes, lane)
        if first + lane < cursor.room:
            write(1.0, cursor, first + lane)
