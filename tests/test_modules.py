"""Small parts of the standard library, modelled or compiled from their own source."""

import queue
import time
from fractions import Fraction

import pytest
from oracle import agree

import unboxed


def test_queues_and_clocks():
    def use(size):
        start = time.perf_counter()
        taken = []
        for line in (queue.Queue(size), queue.LifoQueue(size), queue.PriorityQueue(size)):
            for item in (2, 1, 3):
                line.put_nowait(item)
            taken.append((line.get(), line.qsize(), line.full(), line.empty()))
        return taken, time.perf_counter() >= start

    agree(use, (0,), (3,), (2,))
    with pytest.raises(RuntimeError, match="wait for ever"):
        unboxed.jit(lambda: queue.LifoQueue().get())()


def test_fractions():
    def use(top, bottom):
        value = Fraction(top, bottom) * 2 - Fraction(1, 3)
        return value, str(value), value < 1, float(value)

    agree(use, (2, -10), (1, 0))
