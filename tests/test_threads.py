"""Compiled code among other threads and processes: `nogil`, signals, `fork` and exit."""

import array
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import outcome
from test_build import HERE, build, needs, output_of

import unboxed
from unboxed import cuda, prange


@pytest.fixture(autouse=True)
def three_threads():
    unboxed.set_num_threads(3)
    yield
    unboxed.set_num_threads(None)


def test_the_number_of_threads(monkeypatch):
    assert unboxed.get_num_threads() == 3
    unboxed.set_num_threads(None)
    monkeypatch.delenv("UNBOXED_NUM_THREADS", raising=False)
    assert unboxed.get_num_threads() == len(os.sched_getaffinity(0))
    monkeypatch.setenv("UNBOXED_NUM_THREADS", "5")
    assert unboxed.get_num_threads() == 5
    with pytest.raises(ValueError, match="from 1 to"):
        unboxed.set_num_threads(0)
    assert prange(9, 0, -2) == range(9, 0, -2)


def wait_for(flags, at):
    """Returns only if another thread sets the flag. The recursion keeps it from being hoisted."""
    while not peek(flags, at, 1):
        flags[at + 1] += 1


def peek(flags, at, depth):
    flags[len(flags) - 1] = depth
    return peek(flags, at, depth - 1) if depth else flags[at]


def test_turns_run_at_once_and_idle_threads_take_over():
    @unboxed.jit
    def meet(flags):
        for i in prange(100):
            if i == 0:
                while not cuda.atomic_add(flags, 0, 0):
                    pass
            if i == 1:  # which starts in the same thread's run
                cuda.atomic_add(flags, 0, 1)

    meet(np.zeros(3, int))


def spin(n):
    total = 0
    for i in prange(n):
        x = 1
        while x > 0:
            x = x % 5 + 1 if i >= n // 2 else 0
        total += i
    return total


@pytest.mark.parametrize("nogil", [False, True])
def test_ctrl_c_stops_every_thread(nogil):
    compiled = unboxed.jit(spin, nogil=nogil)
    assert compiled(0) == 0
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for n in (1, 2, 500):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            with pytest.raises(KeyboardInterrupt):
                compiled(n)
    finally:
        signal.signal(signal.SIGALRM, before)


def words(n):
    return sum(len([str(k) for k in range(i % 50)]) for i in prange(n))


@pytest.mark.thorough
def test_python_threads_call_at_once():
    compiled, sizes = unboxed.jit(words, nogil=True), list(range(0, 4000, 100))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compiled, sizes)) == list(map(words, sizes))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own():
    compiled = unboxed.jit(words, nogil=True)
    expected = compiled(900)
    if (child := os.fork()) == 0:
        os._exit(int(compiled(900) != expected or len(os.listdir("/proc/self/task")) != 3))
    assert os.waitpid(child, 0)[1] == 0
    assert compiled(900) == expected


@pytest.mark.thorough
def test_the_interpreter_exits_while_loops_are_running(tmp_path):
    (script := tmp_path / "leaving.py").write_text(
        "import threading, unboxed\n"
        "@unboxed.jit(nogil=True)\n"
        "def work(n):\n"
        "    return sum(len([i] * (i % 9)) for i in unboxed.prange(n))\n"
        "print(work(9))\n"
        "threading.Thread(target=work, args=(10**15,), daemon=True).start()\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "36\n", "")


def test_nogil_lets_other_threads_run_and_keeps_their_changes():
    @unboxed.jit(nogil=True)
    def waiting(flags, items, numbers):
        mine = items[:]
        mine.append(f"{len(numbers) / 3}")
        wait_for(flags, 0)
        return mine

    def meanwhile():
        while not flags[1]:
            time.sleep(0.001)
        items.append("theirs")
        try:
            numbers.append(2)
        except BufferError:
            items.append("pinned")
        flags[0] = 1

    flags, items, numbers = np.zeros(3, int), ["old"], array.array("i", [1])
    (other := threading.Thread(target=meanwhile)).start()
    assert waiting(flags, items, numbers) == ["old", str(1 / 3)]
    other.join()
    assert items == ["old", "theirs", "pinned"]
    numbers.append(2)


@unboxed.python
def doubled(x: int) -> int:
    return 2 * x


@pytest.mark.thorough
def test_nogil_code_can_fail_print_and_call_python():
    def endless(n):
        return endless(n + 1) + 1

    def varied(values, how):
        text = ""
        for at in range(40_000):
            text += values[1] if at % 9000 else f"{at / 7} {float(values[0])}"
        if how == 0:
            print(text[:20], doubled(len(values)))
        try:
            return endless(0) if how == 1 else len(text) // (how - 2)
        except RecursionError:
            return values

    compiled = unboxed.jit(varied, nogil=True)
    for args in [*((["1e-300", "b"], how) for how in range(4)), (["x"], 0)]:
        assert outcome(compiled, args, {}) == outcome(varied, args, {})


COUNT = 0


class Box:
    def __init__(self):
        self.value = 0


def appends(items, box, data):
    items.append(1)  # here


def stores(items, box, data):
    for one in [box]:
        one.value += 1  # here


def counts(items, box, data):
    global COUNT
    COUNT += 1  # here


def scribbles(items, box, data):
    data[0] = 1  # here


@pytest.mark.parametrize("function", [appends, stores, counts, scribbles])
def test_nogil_code_may_not_change_a_copy(function):
    with pytest.raises(unboxed.CompileError, match="`nogil` function cannot change") as caught:
        unboxed.jit(function, nogil=True)([0], Box(), bytearray(1))
    assert caught.value.span.text.endswith("# here")


@pytest.mark.thorough
@needs("cc")
def test_a_built_library_has_threads_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    assert build(HERE / "parallel.py", "-o", "parallel.o") == 0
    output_of("cc", "-I.", HERE / "parallel.c", "parallel.o", "-lm", "-pthread")
    expected = f"{runpy.run_path(HERE / 'parallel.py')['digits'](3000, 7)} ZeroDivisionError"
    for stress in "01":
        lines = output_of("./a.out", UNBOXED_NUM_THREADS="3", UNBOXED_GC_STRESS=stress)
        assert lines == [expected] * 2


@unboxed.python
def size_in_python(items: list[int]) -> int:
    return len(items)


def test_nogil_code_cannot_share_its_own_objects_with_python():
    with pytest.raises(unboxed.CompileError, match="cannot pass Python a container"):
        unboxed.jit(lambda n: size_in_python([n]), nogil=True)(1)
    with pytest.raises(unboxed.CompileError, match="cannot return a generator"):
        unboxed.jit(lambda n: (k for k in range(n)), nogil=True)(1)
