"""`__cause__` and `__context__`, and generators that Python drives."""

import gc
import subprocess
import sys
import threading
from collections.abc import Generator
from dataclasses import dataclass

import pytest
from oracle import agree

import unboxed


class Own(Exception):
    pass


class Closing:
    def __enter__(self):
        return self

    def __exit__(self, cls, error, traceback):
        if error is not None:
            raise Own("closing")


def quietly(table):
    try:
        return table[1]
    except KeyError:
        raise ValueError("inner") from None


def chained(how):
    table, nothing = {0: 0}, [0][:0]
    try:
        nothing[0]
    except IndexError as first:
        if how == 0:
            raise Own(how)  # noqa: B904
        if how == 1:
            raise ValueError("hidden") from None
        if how == 2:
            raise ValueError(f"shown {how}") from first
        if how == 3:
            return 1 // (how - 3)
        if how == 4:
            return quietly(table)
        if how == 5:
            try:
                raise Own(how)
            except Own as second:
                return second.__context__ is first, second.__cause__, first.__context__
        if how == 6:
            try:
                raise Own(how)
            except Own:
                raise first  # noqa: B904
        if how == 7:
            with Closing():
                table[how]
        if how == 8:
            try:
                table[how]
            finally:
                int("x")
        if how == 9:
            raise Own from TypeError
        raise


def links(function, *args):
    def shown(error):
        if error is None:
            return None
        cause, context = error.__cause__, error.__context__
        return (
            type(error),
            shown(cause),
            shown(context),
            error.__suppress_context__,
            cause is context,
        )

    try:
        return function(*args)
    except Exception as error:
        return shown(error)


def test_exceptions_are_linked_as_in_cpython():
    compiled = unboxed.jit(chained)
    for how in (0, 1, 2, 3, 4, 6, 7, 8, 9, 10):
        assert links(compiled, how) == links(chained, how), how
    try:
        raise OSError
    except OSError:
        for how in (0, 1, 4, 10):
            assert links(compiled, how) == links(chained, how), how


def descend(depth):
    try:
        return descend(depth - 1) if depth else 1 // depth
    except ZeroDivisionError:
        raise ZeroDivisionError("again")  # noqa: B904


def test_a_long_chain_reaches_python():
    with pytest.raises(ZeroDivisionError) as caught:
        unboxed.jit(descend)(300)
    error, count = caught.value, 0
    while error := error.__context__:
        count += 1
    assert count == 301


def test_compiled_code_reads_the_links():
    agree(chained, (5,))


@dataclass(frozen=True)
class Point:
    x: float


def averager(log):
    total, count = 0, 0
    try:
        while True:
            try:
                value = yield total / count if count else None
            except Own:
                total, count = 0, 0
            else:
                total, count = total + (value or 0), count + 1
    finally:
        log[0] = count


def delegating(log):
    yield from plain_averager()


def plain_averager():
    total = 0
    while total < 9:
        total += yield total
    return total


def mover() -> Generator[float, Point, None]:
    x = 0.0
    while True:
        x += (yield x).x


def test_python_sends_throws_and_closes():
    def drive(function):
        log = memoryview(bytearray(1))
        generator = function(log)
        seen = [next(generator), generator.send(1), generator.send(2.5), next(generator)]
        seen += [generator.throw(Own()), generator.send(True), generator.close()]
        return seen, log[0]

    assert drive(unboxed.jit(averager)) == drive(averager)
    outer = unboxed.jit(delegating)(None)
    assert [next(outer), outer.send(4), outer.send(0.5)] == [0, 4, 4.5]
    with pytest.raises(StopIteration):
        outer.send(5)
    moving = unboxed.jit(mover)()
    assert [next(moving), moving.send(Point(2.0))] == [0.0, 2.0]
    with pytest.raises(TypeError, match="`list` in the value sent to `mover`"):
        moving.send([])


def rows(count):
    for at in range(count):
        yield [str(at)] * 3


@pytest.mark.thorough
def test_a_generator_outlives_its_function_and_changes_threads():
    compiled = unboxed.jit(rows)
    generators, seen = [compiled(50) for _ in range(4)], []
    del compiled
    gc.collect()
    threads = [threading.Thread(target=seen.extend, args=[one]) for one in generators]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == sorted([*rows(50)] * 4)


@pytest.mark.thorough
def test_python_may_exit_with_generators_half_way(tmp_path):
    script = tmp_path / "held.py"
    script.write_text(
        "import sys, unboxed\n"
        "@unboxed.jit\n"
        "def rows():\n"
        "    while True:\n"
        "        yield [1]\n"
        "sys.held, ring = rows(), [rows()]\n"
        "ring.append(ring)\n"
        "next(sys.held), next(ring[0])\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def behind(error):
    names = []
    while error is not None:
        names.append(type(error).__name__)
        error = error.__context__
    return names


def in_callee(kept):
    try:
        if kept is not None:
            raise kept
        return [1 // len([])]
    except Exception as error:
        return behind(error)


def nested_handlers(how):
    try:
        raise Own(how)
    except Own as outer:
        try:
            int("x")
        except ValueError as middle:
            if how < 2:
                return in_callee(middle.__context__ if how else None), behind(middle), behind(outer)
            try:
                try:
                    [][how]
                except IndexError:
                    raise middle  # noqa: B904
            except ValueError as again:
                found = behind(again)
    return found, in_callee(None), []


def test_a_context_is_there_wherever_it_is_read():
    agree(nested_handlers, (0,), (1,), (2,))
    try:
        raise OSError
    except OSError:
        agree(nested_handlers, (0,), (2,))


@unboxed.python
def relink(error: Own, how: int) -> None:
    if how == 1:
        error.__cause__, error.__context__ = LookupError("cause"), OSError("context")
    if how == 2:
        error.__cause__, error.__suppress_context__ = None, False


def test_python_may_change_the_links_of_an_exception_or_leave_them_unset():
    def show(has_cause, how):
        try:
            if has_cause:
                raise Own() from KeyError("first")
            raise Own()
        except Own as error:
            relink(error, how)
            return repr(error.__cause__), repr(error.__context__), error.__suppress_context__, error

    agree(show, *((has_cause, how) for has_cause in (False, True) for how in range(3)))
