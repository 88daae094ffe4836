"""Runs trials in a child process, so that a crash or a hang is one more verdict.

One child serves many programs. That keeps the compiler warm, and tests that programs do not
disturb each other.
"""

import faulthandler
import functools
import gc
import multiprocessing
import os
import resource
import shutil
import signal
import tempfile
import time
import traceback
import warnings
from dataclasses import replace
from pathlib import Path

import unboxed
from fuzz.trial import Verdict, judge
from unboxed.bridge import runtime_compiler, shared

_PROGRAMS_FOR_A_CHILD = 150
#: A miscompiled loop must not take the machine's memory.
_MOST_BYTES = 6 << 30
#: More than most machines have cores, so that threads are interrupted anywhere.
_THREADS = 3


def _anything():
    return [0]


@functools.cache
def warm_up():
    """Each child then starts with the compiler imported and the runtime loaded."""
    for part in (shared.CORE, *sorted(set(runtime_compiler.runtime_parts().values()))):
        shared.runtime(part)
    unboxed.code(_anything, stage="ir")


class Worker:
    """`prepare` runs in each new child. Use it in a `with` statement."""

    def __init__(self, prepare=lambda: None):
        self._prepare, self._child, self._trials = prepare, None, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self._child:
            os.kill(self._child, signal.SIGKILL)
            self._bury()

    def trial(self, source, options):
        self._trials += 1
        if self._trials % _PROGRAMS_FOR_A_CHILD == 0:
            self.stop()
        if not self._child:
            self._start()
        has_compiled = False
        try:
            self._pipe.send((source, options))
            while (verdict := self._pipe.recv()) is None:
                has_compiled = True
            return verdict
        except (EOFError, ConnectionError):
            errors = (self._folder / "errors").read_text(errors="replace")
        reason, fatal, stack = errors.rpartition("Fatal Python error")
        said = reason[-500:] + fatal + stack[:2000] if fatal else errors[-2000:]
        code = self._bury()
        how = signal.Signals(-code).name if code < 0 else f"status {code}"
        if how == "SIGPROF":
            return Verdict("failed", "does not end") if has_compiled else Verdict("unusable")
        return Verdict("failed", f"crashes with {how}", said)

    def _start(self):
        warm_up()
        self._folder = Path(tempfile.mkdtemp(prefix="unboxed-fuzz-"))
        self._pipe, theirs = multiprocessing.Pipe()
        with warnings.catch_warnings(action="ignore"):
            self._child = os.fork()
        if self._child == 0:
            try:
                self._pipe.close()
                self._serve(theirs)
            except (EOFError, ConnectionError, KeyboardInterrupt):  # the parent has gone
                shutil.rmtree(self._folder)
            except BaseException:
                os.write(2, traceback.format_exc().encode())
            finally:
                os._exit(1)
        theirs.close()

    def _bury(self):
        child, self._child = self._child, None
        status = os.waitpid(child, 0)[1]
        self._pipe.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        return os.waitstatus_to_exitcode(status)

    def _serve(self, pipe):
        os.dup2(os.open(self._folder / "errors", os.O_WRONLY | os.O_CREAT), 2)
        faulthandler.enable(2)
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        unboxed.set_num_threads(_THREADS)
        self._prepare()
        gc.disable()
        while True:
            gc.freeze()  # what earlier programs left is never looked at again
            source, options = pipe.recv()
            start = time.process_time()
            verdict = judge(source, options, self._folder, lambda: pipe.send(None))
            if options.verify:  # this unloads the code, but takes a sixth of a trial's time
                gc.collect()
            pipe.send(replace(verdict, seconds=time.process_time() - start))
