"""Python's other threads, where a compiled call waits for one or lets one run."""

import contextlib
import ctypes
import functools
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from processes import python

import unboxed
from unboxed.runtime import census

libc = ctypes.CDLL("libc.so.6")
libc.read.argtypes = libc.write.argtypes = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)


def ask(log, out, back):
    for turn in range(3):
        log.append(turn)
        libc.write(out, b"?", 1)
        libc.read(back, ctypes.create_string_buffer(1), 1)
    return len(log)


def test_c_may_wait_for_a_thread_which_sees_and_changes_the_calls_data():
    def answer():
        for _ in range(3):
            os.read(questions[0], 1)
            log.append(-len(log))
            os.write(answers[1], b"!")

    log, questions, answers = [9], os.pipe(), os.pipe()
    with ThreadPoolExecutor() as pool:
        pool.submit(answer)
        assert unboxed.jit(ask)(log, questions[1], answers[0]) == 7
    assert log == [9, 0, -2, 1, -4, 2, -6]
    for end in (*questions, *answers):
        os.close(end)


def test_which_functions_may_wait():
    def may_wait(function):
        return census.may_wait(ctypes.cast(function, ctypes.c_void_p).value)

    waiting = "read sem_wait pthread_join pthread_cond_wait pthread_mutex_lock usleep poll recv"
    assert all(may_wait(libc[name]) for name in waiting.split())
    assert not any(may_wait(libc[name]) for name in ("abs", "strlen", "qsort", "clock_gettime"))


WORKER = """
#include <pthread.h>
static void (*kept)(long);
void keep(void *callback) { kept = callback; }
static void *run(void *n) { kept((long)n); return 0; }
void fire(long n) {
    pthread_t other;
    pthread_create(&other, 0, run, (void *)n); pthread_join(other, 0);
}
"""
CALLED_BACK = """
import ctypes, sys, unboxed

library = ctypes.CDLL(sys.argv[1])
library.fire.argtypes, library.fire.restype = (ctypes.c_long,), None

@unboxed.jit
def use(log):
    log.append(1)
    library.fire(2)
    return len(log)

log = [0]
library.keep(callback := ctypes.CFUNCTYPE(None, ctypes.c_long)(lambda n: log.append(n + len(log))))
print(use(log), log)
"""


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_c_may_wait_for_an_earlier_callback_on_a_thread_of_its_own(tmp_path):
    words = ["cc", "-shared", "-fPIC", "-pthread", "-xc", "-", "-o", tmp_path / "worker.so"]
    subprocess.run(words, input=WORKER, text=True, check=True)
    (script := tmp_path / "called_back.py").write_text(CALLED_BACK)
    for _ in ("cold", "warm"):
        assert python(script, tmp_path / "worker.so") == "3 [0, 1, 4]\n"


SPINNER = "void spin(volatile int *flag) { *flag = 1; while (*flag != 2); }"
SPINNING = """
import ctypes, faulthandler, sys, threading, time, unboxed

spin, flag = ctypes.CDLL(sys.argv[1]).spin, ctypes.c_int()
spin.argtypes, spin.restype = (ctypes.POINTER(ctypes.c_int),), None

def answer():
    while not flag.value:
        time.sleep(0.01)
    flag.value = 2

faulthandler.dump_traceback_later(120, exit=True)
threading.Thread(target=answer, daemon=True).start()
print(unboxed.jit(lambda flag: spin(ctypes.byref(flag)) or flag.value)(flag))
"""


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_c_may_spin_until_a_thread_sets_a_flag(tmp_path):
    words = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "spinner.so"]
    subprocess.run(words, input=SPINNER, text=True, check=True)
    (script := tmp_path / "spinning.py").write_text(SPINNING)
    assert python(script, tmp_path / "spinner.so") == "2\n"


class Tally:
    def __init__(self):
        self.count, self.log, self.table, self.unused = 1000, [0], {"a": 0.5}, 0


def record(tally):
    tally.count += 1
    tally.log.append(1)
    tally.table["a"] += 1.0
    print(end="?", flush=True)


CHANGES = {
    "attribute": "tally.count += 1; tally.count += 1",
    "list": "tally.log.append(2)",
    "dict": "tally.table['a'] *= 2; tally.table['a'] *= 2",
    "nothing that the call uses": "tally.unused = 1",
}
compiled_record = unboxed.jit(record)


@pytest.mark.parametrize("change", CHANGES)
def test_what_another_thread_changes_during_a_print_is_not_lost(change):
    def meanwhile():
        os.read(reader, 1)
        exec(CHANGES[change], {"tally": tally})
        while os.read(reader, 1 << 16):
            pass

    tally, expected, (reader, writer) = Tally(), Tally(), os.pipe()
    exec(CHANGES[change], {"tally": expected})
    (other := threading.Thread(target=meanwhile)).start()
    # So much is waiting in the stream that the `print` ends only once the other thread has read.
    with open(writer, "w", buffering=1 << 20) as stream, contextlib.redirect_stdout(stream):
        stream.write("x" * (1 << 19))
        if expected.unused:
            compiled_record(tally)
            record(expected)
        else:
            with pytest.raises(RuntimeError, match="another thread changed"):
                compiled_record(tally)
    other.join()
    os.close(reader)
    assert vars(tally) == vars(expected)


def collatz(n):
    steps = [n]
    while steps[-1] != 1:
        steps.append(steps[-1] * 3 + 1 if steps[-1] % 2 else steps[-1] // 2)
    return len(steps)


@unboxed.python
def hand_over(n: int) -> int:
    os.sched_yield()
    return n


@pytest.mark.thorough
def test_many_threads_compile_and_call_at_once():
    def describe(values, n):
        values.append(values[0])
        return f"{values}{collatz(hand_over(n))}{1 // (n % 7)}"

    def outcomes(function, first):
        start.wait()
        found = []
        for n in range(1, 200):
            with contextlib.suppress(ZeroDivisionError):
                found.append(function([first], n))
        return found

    firsts, shared, start = [1, 2.5, "a", (1, 2)] * 3, unboxed.jit(describe), threading.Barrier(12)
    with ThreadPoolExecutor(12) as pool:
        expected = [*pool.map(outcomes, [describe] * 12, firsts)]
        assert [
            *pool.map(outcomes, [shared] * 10 + [unboxed.jit(describe)] * 2, firsts)
        ] == expected


@pytest.mark.thorough
def test_a_call_does_not_take_its_own_changes_for_those_of_an_idle_thread():
    @unboxed.jit
    class Link:
        def link(self, other):
            self.next = other

    @functools.lru_cache(maxsize=3)
    def halvings(n):
        return 0 if n == 1 else 1 + halvings(n // 2)

    count = unboxed.jit(lambda n: halvings(n))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        first, second = Link(), Link()
        first.link(second)
        assert first.next is second
        assert [count(n) for n in (8, 2, 4, 9, 4, 8)] == [3, 1, 2, 3, 2, 3]
