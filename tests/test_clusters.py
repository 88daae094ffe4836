"""Pools of workers: that they agree with CPython, compile once, and never wait for the dead."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref

import pytest
from oracle import ROOT
from processes import SCRIPTS, environment, python

import unboxed
from unboxed.backend import linker
from unboxed.bridge import compiler
from unboxed.bridge.cache import store

NEEDS = {"joblib": "joblib", "dask": "distributed"}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["fork", "spawn", "futures", "joblib", "dask"])
def test_a_pool_agrees_with_cpython(kind):
    pytest.importorskip(NEEDS.get(kind, "multiprocessing"))
    assert python(SCRIPTS / "pools.py", kind) == "agreed\n"


@pytest.mark.thorough
def test_the_example_draws_the_same_picture_when_a_worker_is_lost(tmp_path):
    pytest.importorskip("distributed")
    paths = os.pathsep.join([str(ROOT / "src"), str(ROOT / "examples")])
    printed = python(SCRIPTS / "lost_worker.py", tmp_path / "stopped", PYTHONPATH=paths)
    assert (tmp_path / "stopped").exists() and "100% Completed" in printed


WORKER = """
import sys, unboxed
from unboxed.backend import linker
from unboxed.bridge import compiler
from unboxed.bridge.cache import store

store.LONGEST_WAIT = 1e9
build, sleep = compiler.build, store.time.sleep

def report_build(*args):
    print("compiling", flush=True)
    sys.stdin.readline()
    return build(*args)

def report_wait(seconds):
    print("waiting", flush=True)
    store.time.sleep = sleep

compiler.build, store.time.sleep = report_build, report_wait
print(unboxed.jit(lambda: 6 * 7)())
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_worker_waits_for_one_that_is_compiling_while_it_lives(tmp_path, is_killed):
    def start():
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        command = [sys.executable, tmp_path / "worker.py"]
        return subprocess.Popen(command, text=True, env=environment(), **pipes)

    unboxed.jit(lambda: None)()  # puts the shared runtime in the cache
    (tmp_path / "worker.py").write_text(WORKER)
    with start() as first:
        assert first.stdout.readline() == "compiling\n"
        with start() as second:
            assert second.stdout.readline() == "waiting\n"
            if is_killed:
                first.kill()
            first.communicate("\n", timeout=120)
            printed, _ = second.communicate("\n", timeout=120)
    assert printed == ("compiling\n42\n" if is_killed else "42\n")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_compiles_can_compile(monkeypatch):
    build, started = compiler.build, threading.Event()
    monkeypatch.setattr(compiler, "build", lambda *args: started.set() or build(*args))
    monkeypatch.setenv("UNBOXED_CACHE_DIR", "")
    thread = threading.Thread(target=unboxed.jit(lambda: sum(range(9))))
    thread.start()
    started.wait()
    if not (child := os.fork()):
        threading.Timer(120, os._exit, [1]).start()
        try:
            os._exit(unboxed.jit(lambda: 42)())
        finally:
            os._exit(2)
    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42


def test_a_worker_compiles_for_its_own_processor_and_once_even_with_no_disk(tmp_path, monkeypatch):
    def task():
        return pickle.loads(data)(2)

    data, builds, build = pickle.dumps(unboxed.jit(lambda x: x * 21)), [], compiler.build
    assert task() == 42
    monkeypatch.setattr(compiler, "build", lambda *args: builds.append(1) or build(*args))
    assert (task(), len(builds)) == (42, 0)
    monkeypatch.setattr(store, "toolchain", lambda: "another processor")
    assert (task(), task(), len(builds)) == (42, 42, 1)
    (tmp_path / "file").touch()
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path / "file/cache"))
    assert (task(), task(), len(builds)) == (42, 42, 2)


@pytest.mark.thorough
def test_a_stream_of_tasks_leaves_nothing_behind_in_the_linker(monkeypatch):
    def task(x):
        return [x]

    task.__code__ = task.__code__.replace(co_qualname="task")  # as if it were in `__main__`
    monkeypatch.setattr(linker, "_LIBRARIES_FOR_AN_ENGINE", 1)
    data, engines = pickle.dumps(unboxed.jit(task)), []
    for _ in range(12):
        assert pickle.loads(data)(1) == [1]
        engines.append(weakref.ref(linker._engines[-1]))
        gc.collect()
    assert sum(engine() is not None for engine in engines) <= 3
