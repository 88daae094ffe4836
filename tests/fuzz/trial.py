"""Compares one program with CPython, in this process. `worker.py` makes a crash only a verdict."""

import contextlib
import ctypes  # noqa: F401 (the compiler loads its library for the modules that are imported)
import functools
import io
import itertools
import os
import re
import resource
import signal
import sys
import traceback
import types
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import llvmlite.binding as llvm

import unboxed
from fuzz.pictures import Album
from fuzz.slopes import Disagreement, Slopes
from fuzz.watch import overflows, parts_of
from unboxed.host import Mismatch
from unboxed.passes import pipeline

OPTIONAL_PASSES = tuple(
    dict.fromkeys(p.name for stage in pipeline.STAGES.values() for p in stage if not p.required)
)
_CPU_SECONDS_IN_CPYTHON, _CPU_SECONDS_COMPILED = 2, 30
_SPARE_BYTES = 1 << 29
_COMPILER = re.compile(r"/unboxed/(syntax|frontend|passes|backend|bridge/compiler)")
#: How the messages start of the clear errors whose class CPython uses too.
_LIMITS = ("a name that is compiled in was rebound", "keys were removed and added during iteration")
#: Before 3.11.4, CPython assigns the targets of `a, a = x, y` in the wrong order.
_REPEATED_TARGET = re.compile(r"^ *(\w+, )*(\w+), (\w+, )*\2\b[\w, ]* = ", re.MULTILINE)
_numbers = itertools.count()


@dataclass(frozen=True)
class Options:
    #: Collect at every allocation.
    stress: bool = False
    #: Our optional passes to leave out.
    skip: tuple[str, ...] = ()
    #: Whether LLVM optimises.
    llvm: bool = True
    #: Verify the IR after every pass, and that the program can be unloaded.
    verify: bool = True
    #: Run the program a second time, with its code from the cache.
    cache: bool = False


@dataclass(frozen=True)
class Verdict:
    #: "agreed", "refused", "unusable" (CPython cannot run it within limits) or "failed".
    kind: str
    #: What went wrong, in words that stay the same while the program shrinks.
    summary: str = ""
    detail: str = ""
    #: The line of the program that led to a refusal.
    line: int = 0
    #: How many calls were compared.
    calls: int = field(default=0, compare=False)
    #: The CPU time of the trial, which is nearly all the compiler's.
    seconds: float = field(default=0.0, compare=False)


class _Program:
    """The compiler reads only the definitions, which saves it from parsing all the arguments."""

    def __init__(self, source, folder):
        self.source, self.path = source, folder / f"program_{next(_numbers)}.py"
        definitions, self._calls = parts_of(source)
        self.path.write_text(definitions)
        self._definitions = compile(definitions, self.path, "exec")

    def load(self, name):
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(self.path)
        exec(self._definitions, vars(module))
        exec(self._calls, vars(module))
        return module


def judge(source, options, folder, before_compiling):
    if sys.version_info < (3, 11, 4) and _REPEATED_TARGET.search(source):
        return Verdict("unusable")
    program = _Program(source, folder)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_IN_CPYTHON)
    try:
        with _little_memory(), _environment(UNBOXED_DISABLE="1"):
            may_overflow = overflows(source)
            plain = program.load("plain")
            calls = plain.calls()[: len(may_overflow)]
            expected = [_outcome(plain.main, plain, args) for args in calls]
    except Exception:  # the shrinker has broken it
        expected = []
    if not expected:
        return Verdict("unusable")
    before_compiling()
    with _compiling_with(options, folder):
        verdict = _compare(program, expected, may_overflow)
        if options.cache and verdict.kind == "agreed":
            verdict = _compare(program, expected, may_overflow)
    return verdict


@contextlib.contextmanager
def _environment(**settings):
    before = {name: os.environ.get(name, "") for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.update(before)


@contextlib.contextmanager
def _little_memory():
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _SPARE_BYTES, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@contextlib.contextmanager
def _compiling_with(options, folder):
    stages = {
        stage: tuple(step for step in passes if step.name not in options.skip)
        for stage, passes in pipeline.STAGES.items()
    }
    with (
        mock.patch.dict(pipeline.STAGES, stages),
        contextlib.nullcontext() if options.llvm else llvm_at_level_zero(),
        _environment(
            UNBOXED_VERIFY="1" * options.verify,
            UNBOXED_GC_STRESS="1" * options.stress,
            UNBOXED_CACHE_DIR=str(folder / "cache") * options.cache,
        ),
    ):
        yield


@contextlib.contextmanager
def llvm_at_level_zero():
    tuning, machine = llvm.create_pipeline_tuning_options, llvm.Target.create_target_machine

    def slow_machine(target, cpu, features, _, *rest):
        return machine(target, cpu, features, 0, *rest)

    with (
        mock.patch.object(llvm, "create_pipeline_tuning_options", lambda *_, **__: tuning(0)),
        mock.patch.object(llvm.Target, "create_target_machine", slow_machine),
    ):
        yield


class _CompilerFault(Exception):
    pass


class _RefusedLate(Exception):
    """One of the clear errors that end a call which CPython would have finished."""


def _check_blame(error):
    """Raise, unless the exception is the program's own."""
    if isinstance(error, unboxed.CompileError):
        raise error
    if isinstance(error, NotImplementedError | Mismatch) or str(error).startswith(_LIMITS):
        raise _RefusedLate(error)
    frames = traceback.walk_tb(error.__traceback__)
    if any(_COMPILER.search(frame.f_code.co_filename) for frame, _ in frames):
        raise _CompilerFault from error


def _outcome(function, module, args):
    """The result or the exception, then the arguments, the globals and what was printed."""

    def state():
        return tuple(item for item in vars(module).items() if item[0].startswith("GLOBAL"))

    album = Album()
    album.picture(args, state())
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            result = function(*args)
        except Exception as error:
            _check_blame(error)
            result = f"raises {type(error).__name__}"
    return *album.picture(result, args, state()), printed.getvalue()


def _compare(program, expected, may_overflow):
    allow_time = functools.partial(signal.setitimer, signal.ITIMER_PROF, _CPU_SECONDS_COMPILED)
    allow_time()
    try:
        module = program.load("compiled")
        if hasattr(module, "SLOPES"):
            slopes = Slopes(program.load("plain"), module, _check_blame)
            return _compare_slopes(slopes, len(expected), allow_time)
        return _compare_calls(module, expected, may_overflow, allow_time)
    except unboxed.CompileError as refusal:
        if refusal.reason.startswith("the compiler failed"):
            return Verdict("failed", "the compiler fails", str(refusal))
        spans = [*(step.span for step in refusal.chain), refusal.span]
        lines = [span.line for span in spans if span and span.file == str(program.path)]
        return Verdict("refused", refusal.reason, str(refusal), lines[-1] if lines else 0)
    except _RefusedLate as error:
        return Verdict("refused", f"while running: {error}")
    except _CompilerFault as fault:
        error = fault.__cause__
        last = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"the compiler raises {type(error).__name__} in {last.name}"
        return Verdict("failed", summary, "".join(traceback.format_exception(error, limit=-5)))


def _compare_slopes(slopes, count, allow_time):
    for number in range(count):
        allow_time()
        try:
            slopes.compare(number)
        except Disagreement as disagreement:
            summary, detail = disagreement.args
            return Verdict("failed", summary, f"call {number}\n{detail}")
    return Verdict("agreed", calls=count)


def _compare_calls(module, expected, may_overflow, allow_time):
    """A program that says `STAYS_IN_PYTHON` has put `jit` where it wants it."""
    main = module.main if hasattr(module, "STAYS_IN_PYTHON") else unboxed.jit(module.main)
    compared = 0
    for number, (args, wanted) in enumerate(zip(module.calls(), expected, strict=False)):
        allow_time()
        found = _outcome(main, module, args)
        overflowed = found[0] == repr("raises IntegerOverflow")
        if found == wanted:
            compared += 1
        elif not (overflowed and may_overflow[number]):
            summary = "overflows needlessly" if overflowed else "differs"
            call = f"call {number}: {Album().picture(module.calls()[number])[0]}"
            return Verdict("failed", summary, f"{call}\nCPython:  {wanted}\ncompiled: {found}")
        elif wanted[2] != "tuple()":
            break  # the globals are out of step from here on
    return Verdict("agreed" if compared else "unusable", calls=compared)
