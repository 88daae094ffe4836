"""Compares one program with CPython, in a process of its own so that a crash is only a verdict."""

import contextlib
import functools
import importlib.util
import io
import os
import pickle
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

from oracle import shown

import unboxed
from fuzz.slopes import Disagreement, Slopes
from fuzz.watch import overflows
from unboxed.passes import pipeline

OPTIONAL_PASSES = tuple(
    dict.fromkeys(p.name for stage in pipeline.STAGES.values() for p in stage if not p.required)
)
_CPU_SECONDS_IN_CPYTHON, _CPU_SECONDS_COMPILED = 2, 60
_SPARE_BYTES = 1 << 29
_COMPILER = re.compile(r"/unboxed/(syntax|frontend|passes|backend|bridge/compiler)")


@dataclass(frozen=True)
class Options:
    stress: bool = False
    skip: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    #: "agreed", "refused", "unusable" (CPython cannot run it within limits) or "failed".
    kind: str
    #: What went wrong, in words that stay the same while the program shrinks.
    summary: str = ""
    detail: str = ""
    #: The line of the program that led to a refusal.
    line: int = 0


def _anything():
    return [0]


@functools.cache
def _warm_up():
    """Each child then starts with the compiler imported and the runtime loaded."""
    unboxed.code(_anything)
    unboxed.jit(_anything)()


def trial(source, options):
    _warm_up()
    with tempfile.TemporaryDirectory(prefix="unboxed-fuzz-") as name:
        folder = Path(name)
        (folder / "program.py").write_text(source)
        with warnings.catch_warnings(action="ignore"):
            child = os.fork()
        if child == 0:
            try:
                _child(folder, options)
            except BaseException:
                if (folder / "errors").exists():
                    os.write(2, traceback.format_exc().encode())
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        if (folder / "verdict").exists():
            return pickle.loads((folder / "verdict").read_bytes())
        if not (folder / "errors").exists():
            return Verdict("unusable")
        code = os.waitstatus_to_exitcode(status)
        how = signal.Signals(-code).name if code < 0 else f"status {code}"
        summary = "does not end" if how == "SIGPROF" else f"crashes with {how}"
        return Verdict("failed", summary, (folder / "errors").read_text()[-2000:])


def _child(folder, options):
    path = folder / "program.py"
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_IN_CPYTHON)
    with _little_memory():
        may_overflow = overflows(path.read_text())
        plain = _load(path, "plain")
        calls = plain.calls()[: len(may_overflow)]
        expected = [_outcome(plain.main, plain, args) for args in calls]
    if not expected:
        return
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_COMPILED)
    os.dup2(os.open(folder / "errors", os.O_WRONLY | os.O_CREAT), 2)
    os.environ["UNBOXED_VERIFY"] = "1"
    os.environ["UNBOXED_GC_STRESS"] = str(int(options.stress))
    os.environ["UNBOXED_CACHE_DIR"] = str(folder / "cache")
    for stage, passes in pipeline.STAGES.items():
        pipeline.STAGES[stage] = tuple(p for p in passes if p.name not in options.skip)
    (folder / "verdict").write_bytes(pickle.dumps(_judge(path, expected, may_overflow)))


@contextlib.contextmanager
def _little_memory():
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _SPARE_BYTES, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def _load(path, name):
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _CompilerFault(Exception):
    pass


def _check_blame(error):
    if isinstance(error, unboxed.CompileError):
        raise error
    frames = traceback.extract_tb(error.__traceback__)
    if any(_COMPILER.search(frame.filename) for frame in frames):
        raise _CompilerFault from error


def _outcome(function, module, args):
    """The result or the exception, then the arguments, the globals and what was printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            result = shown(function(*args))
        except Exception as error:
            _check_blame(error)
            result = type(error).__name__
    state = {name: value for name, value in vars(module).items() if name.startswith("GLOBAL")}
    return result, shown(args), shown(state), printed.getvalue()


def _judge(path, expected, may_overflow):
    module = _load(path, "compiled")
    try:
        if hasattr(module, "SLOPES"):
            return _compare_slopes(Slopes(_load(path, "plain"), module, _check_blame), expected)
        return _compare_calls(module, expected, may_overflow)
    except unboxed.CompileError as refusal:
        spans = [*(step.span for step in refusal.chain), refusal.span]
        lines = [span.line for span in spans if span and span.file == str(path)]
        return Verdict("refused", refusal.reason, str(refusal), lines[-1] if lines else 0)
    except _CompilerFault as fault:
        error = fault.__cause__
        last = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"the compiler raises {type(error).__name__} in {last.name}"
        return Verdict("failed", summary, "".join(traceback.format_exception(error, limit=-5)))


def _compare_slopes(slopes, expected):
    for number in range(len(expected)):
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_COMPILED)
        try:
            slopes.compare(number)
        except Disagreement as disagreement:
            summary, detail = disagreement.args
            return Verdict("failed", summary, f"call {number}\n{detail}")
    return Verdict("agreed")


def _compare_calls(module, expected, may_overflow):
    compiled = unboxed.jit(module.main)
    for args, wanted, excused in zip(module.calls(), expected, may_overflow, strict=False):
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_COMPILED)
        call = f"main{shown(args).removeprefix('tuple')}"
        found = _outcome(compiled, module, args)
        if found[0] == "IntegerOverflow" and excused:
            if wanted[2] != shown({}):
                break  # the globals are out of step from here on
        elif found != wanted:
            summary = "overflows needlessly" if found[0] == "IntegerOverflow" else "differs"
            return Verdict("failed", summary, f"{call}\nCPython:  {wanted}\ncompiled: {found}")
    return Verdict("agreed")
