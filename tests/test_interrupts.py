"""Ctrl-C stops any loop promptly. The programs send it themselves, and count the work after it."""

import ctypes
import os
import re
import signal
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from oracle import agree

import unboxed

libc = ctypes.CDLL("libc.so.6")
press = libc["raise"]
press.argtypes, libc.usleep.argtypes = (ctypes.c_int,), (ctypes.c_int,)
CTRL_C = int(signal.SIGINT)
SIZE = 1 << 20


def repeat(turn, data, turns):
    total = 0
    press(CTRL_C)
    for _ in range(100_000):
        total += turn(data)
        turns[0] += 1
    return total


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.thorough)


def shift(items):
    items.insert(0, items.pop())
    return 0


def double(array):
    array *= 2.0
    return 0


text, numbers = (lambda: "ab" * SIZE), (lambda: [*range(SIZE // 4)] * 4)


@pytest.mark.parametrize(
    ("turn", "make"),
    [
        (lambda text: text.find("abb") + len(text.replace("a", "c")), text),
        slow(lambda text: "c" in text, text),
        slow(lambda text: text.count("b") + text.isalpha(), text),
        slow(lambda texts: texts[0] == texts[1], lambda: (text(), text() + "")),
        slow(lambda items: -1 in items, numbers),
        slow(lambda items: len(items[:]) + len(items * 2), numbers),
        slow(shift, numbers),
        slow(lambda items: len(set(items)), numbers),
        slow(double, lambda: np.zeros(SIZE)),
        slow(lambda array: int(array.argmax()), lambda: np.zeros(SIZE)),
        slow(lambda array: len(np.sort(array)), lambda: np.zeros(1000)),
        slow(lambda text: bool(re.match("a", text)), lambda: "ab"),
        slow(lambda wait: libc.usleep(wait), lambda: 1),
    ],
)
def test_a_loop_of_long_turns_stops_within_a_few(turn, make):
    turns = np.zeros(1, int)
    with pytest.raises(KeyboardInterrupt):
        unboxed.jit(repeat)(turn, make(), turns)
    assert turns[0] <= 8


def once(operation, data, finished):
    press(CTRL_C)
    result = operation(data)
    finished[0] = 1
    return result


def squares(x):
    for _ in range(1 << 26):
        x = x * x % 2.0
    return x


def in_parallel(n):
    return sum(at * at % 7 for at in unboxed.prange(n))


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def vast():
    return np.broadcast_to(np.ones(1), (1 << 30,))


@pytest.mark.parametrize(
    ("operation", "make"),
    [
        slow(lambda n: sum(at % 3 for at in range(n)), lambda: 1 << 32),
        slow(fibonacci, lambda: 45),
        slow(in_parallel, lambda: 1 << 30),
        slow(lambda items: sorted(items, key=abs), numbers),
        slow(lambda items: sorted([[item] for item in items][:0] + [items] * 999), numbers),
        slow(lambda text: text.replace("a", "cc"), text),
        slow(lambda text: text.split("a"), text),
        slow(lambda array: array.sum(), vast),
        slow(lambda array: (np.sin(array) * array).sum(), vast),
        slow(lambda array: array + 1.0, lambda: np.ones(SIZE)),
        slow(lambda array: array.sum(axis=1), lambda: np.ones((SIZE, 2))),
    ],
)
def test_one_long_operation_does_not_finish(operation, make):
    finished = np.zeros(1, int)
    with pytest.raises(KeyboardInterrupt):
        unboxed.jit(once)(operation, make(), finished)
    assert not finished[0]


def spins(n):
    while n:
        n = n * 5 % 1_000_003


def allocates(n):
    kept = {}
    while n:
        kept[n % 50_000], n = [str(n)] * 3, n + 1


def after_pressing(operation, n):
    press(CTRL_C if n else 0)
    operation(n)


@pytest.mark.thorough
@pytest.mark.parametrize("nogil", [False, True])
@pytest.mark.parametrize("operation", [spins, allocates, fibonacci])
def test_a_call_stops_within_a_tenth_of_a_second(operation, nogil):
    """Of the thread's own time, which a busy machine does not stretch."""
    compiled = unboxed.jit(after_pressing, nogil=nogil)
    compiled(operation, 0)
    start = time.thread_time()
    with pytest.raises(KeyboardInterrupt):
        compiled(operation, 80)
    assert time.thread_time() - start < 0.1


def put(table, at):
    table[at] = at


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("make", "add"),
    [
        (dict, put),
        (set, lambda members, at: members.add(at)),
        (list, lambda items, at: items.append(at)),
        (deque, lambda items, at: items.append(at)),
    ],
)
def test_a_container_that_is_stopped_while_it_grows_is_as_it_was(make, add):
    @unboxed.jit
    def fill():
        items = make()
        for at in range(SIZE):
            add(items, at)
        try:
            press(CTRL_C)
            add(items, SIZE)
        except KeyboardInterrupt:
            return len(items), sum(items), SIZE - 1 in items

    assert fill() == (SIZE, sum(range(SIZE)), True)


@pytest.mark.thorough
def test_a_gradient_stops():
    slope = unboxed.grad(lambda x, turns: squares(x) if turns else x)
    slope(0.5, 0)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
    with pytest.raises(KeyboardInterrupt):
        slope(0.5, 1)
    signal.signal(signal.SIGVTALRM, before)


def test_a_sort_that_is_stopped_loses_no_item():
    @unboxed.jit
    def sort(items, factor):
        press(CTRL_C if factor == 1 else 0)
        items.sort(key=lambda item: item * factor)

    items = [at * 7919 % 50_000 for at in range(50_000)]
    for factor, error in ((1, KeyboardInterrupt), (1 << 62, unboxed.IntegerOverflow)):
        with pytest.raises(error):
            sort(items, factor)
        assert sorted(items) == [*range(50_000)] != items


@pytest.mark.thorough
def test_a_loop_on_another_thread_does_not_keep_the_main_one_from_it():
    libc.kill.argtypes, process, raised = (ctypes.c_int, ctypes.c_int), os.getpid(), []

    @unboxed.jit
    def spin(turns):
        while turns[0] >= 0:
            turns[0] += 1
            if turns[0] == 1 << 20:
                libc.kill(process, CTRL_C)

    def work():
        started.wait()
        with pytest.raises(KeyboardInterrupt):
            spin(turns)
        raised.append(turns[0])

    spin([-1])
    turns, started, worker = [0], threading.Event(), threading.Thread(target=work)
    worker.start()
    with pytest.raises(KeyboardInterrupt):
        started.set()
        while True:
            pass
    worker.join()
    assert raised[0] >= 1 << 20


@pytest.mark.thorough
def test_array_code_that_is_translated_before_a_parallel_loop_is_met():
    agree(lambda array, n: (array * 2.0, in_parallel(n)), (np.ones(3), 9))


@pytest.mark.thorough
def test_an_array_that_is_walked_in_blocks_gives_numpys_result():
    def mixed(a, b):
        a[::-1, 1:] += b[1:]
        return (a * b).tobytes(), a.sum(axis=0).tobytes(), a.sum(axis=1).tobytes()

    draw = np.random.default_rng(0).random
    shapes = (3, 70_001), (70_001, 3), (1, 140_000)
    agree(mixed, *((draw(shape[::-1]).T, draw(shape[1])) for shape in shapes))


@pytest.mark.thorough
def test_it_is_not_lost_behind_an_exception():
    @unboxed.jit
    def fail(number):
        press(number)
        raise ValueError

    def while_handling():
        try:
            raise KeyError
        except KeyError:
            fail(CTRL_C)

    for action in (lambda: fail(CTRL_C), while_handling):
        with pytest.raises(KeyboardInterrupt) as caught:
            action()
        assert type(caught.value.__context__) is ValueError


class Pair(NamedTuple):
    low: int
    high: int


@dataclass(frozen=True)
class Key:
    number: int


@pytest.mark.thorough
@pytest.mark.parametrize("gives", [None, Pair(1, 2)])
def test_it_does_not_stop_the_changes_from_going_back(gives):
    def change(pairs, table, number, gives):
        pairs.reverse()
        table[Key(1)] = [Key(2), {Key(3): 4}]
        press(number)
        return gives

    (pairs, table), expected = (([Pair(n, n) for n in range(9)], {}) for _ in range(2))
    change(*expected, 0, gives)
    with pytest.raises(KeyboardInterrupt):
        unboxed.jit(change)(pairs, table, CTRL_C, gives)
    assert (pairs, table) == expected
