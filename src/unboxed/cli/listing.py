"""`unboxed ir`: a function at any point on its way to machine code."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from unboxed.bridge.compiler import compile_call, compiling
from unboxed.bridge.function import options_of, plain_function
from unboxed.bridge.program import Call
from unboxed.cli import script
from unboxed.cli.examples import NoExample, arguments_for
from unboxed.cli.program import OPTIONAL, POINTS, module_after
from unboxed.cli.script import Script, UsageError
from unboxed.ir.printer import print_module
from unboxed.layouts.target import target_for
from unboxed.types.fields import functions_in


def listing(
    place: str,
    words: list[str],
    form: str,
    after: str | None,
    skip: Sequence[str],
    triple: str | None,
    cpu: str | None,
) -> str | bytes:
    if after and form != "ir":
        raise UsageError("--after shows our own IR, so it cannot go with another --stage")
    if after and after not in POINTS:
        raise UsageError(f"--after takes one of {', '.join(POINTS)}, not {after!r}")
    if wrong := [name for name in skip if name not in OPTIONAL]:
        raise UsageError(f"--skip takes one of {', '.join(OPTIONAL)}, not {wrong[0]!r}")
    if form == "ptx" or (triple or "").startswith("nvptx"):
        if form not in ("ptx", "asm") or skip:
            raise UsageError("for a GPU there is only --stage ptx, which takes no --skip")
        return _ptx(place, words, cpu or "sm_90")
    target = target_for(triple, cpu)
    target.machine()  # refuses an unknown target before any of the user's code can be blamed
    file, name = script.split_place(place, "FUNCTION")
    loaded = script.load(file)
    function, arguments = chosen_function(loaded, name, words)
    options = options_of(loaded.find(name))
    with compiling(function):
        if form == "ir":
            module = module_after(function, arguments, target, after or "loops", skip, options)
            return print_module(module)
        call = Call(function, tuple(values[0] for values in arguments), {}, options)
        compilation = compile_call(call, target=target)
        compilation.optimise(skip)
        if form == "object":
            return compilation.object_code().image
        return compilation.native().text() if form == "llvm" else compilation.native().assembly()


def _ptx(place: str, words: list[str], arch: str) -> str:
    """A kernel's first argument is its index, which has the form that the launch's size has."""
    from unboxed import cuda
    from unboxed.cuda.protocol import ARCHITECTURES

    if arch not in ARCHITECTURES:
        raise UsageError(f"for PTX, --cpu takes one of {', '.join(ARCHITECTURES)}, not {arch!r}")
    file, name = script.split_place(place, "FUNCTION")
    function, arguments = chosen_function(script.load(file), name, words)
    if not arguments:
        raise UsageError(f"`{name}` is not a kernel, as it takes no index")
    return cuda.ptx(function, *(values[0] for values in arguments), arch=arch)


def chosen_function(
    loaded: Script, name: str, words: list[str]
) -> tuple[FunctionType, list[list[Any]]]:
    """A function that the command line names, and the arguments to compile it for."""
    found = loaded.find(name)
    function = plain_function(next(functions_in(getattr(found, "__func__", found)), found))
    if words:
        return function, [[loaded.evaluate(word)] for word in words]
    holder, _, method = name.rpartition(".")
    owner = loaded.find(holder) if holder else None
    if not isinstance(owner, type) or isinstance(vars(owner).get(method), staticmethod):
        owner = None
    try:
        return function, arguments_for(function, loaded, owner)
    except NoExample as problem:
        raise UsageError(
            f"cannot tell what `{name}` takes: {problem}. Put an example of each argument after "
            f"it, as in: {loaded.path}:{name} 10 '[1.5, 2.5]'"
        ) from None
