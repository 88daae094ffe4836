"""Small parts of the standard library, modelled or compiled from their own source."""

import queue
import threading
import time
from fractions import Fraction

import pytest
from oracle import agree, refusal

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


def wait_for(queue, log):
    for _ in range(400):
        if queue:
            return "seen"
        log.append(1)
        time.sleep(0.005)
    return "never"


def test_other_threads_and_a_sleeping_call_see_each_others_changes():
    compiled, queue, log = unboxed.jit(wait_for), [0], [0]
    compiled(queue, log)
    queue.clear()
    threading.Timer(0.02, lambda: (log.append(2), queue.append(1))).start()
    assert compiled(queue, log) == "seen"
    assert 2 in log


def test_an_os_error_never_has_the_wrong_class():
    with pytest.raises(NotImplementedError, match="subclass of OSError"):
        unboxed.jit(lambda: OSError(2, "gone"))()
    assert "file name" in refusal(lambda: OSError(2, "gone", "a.txt")).reason
