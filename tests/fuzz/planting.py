"""Plants faults in a running process, with no change to any file, and looks for them."""

import contextlib
import gc
import importlib
import linecache
import os
from dataclasses import replace
from functools import partial
from types import FunctionType

from fuzz.programs import draw
from fuzz.trial import llvm_at_level_zero
from fuzz.worker import Worker
from unboxed.bridge import shared
from unboxed.host import nested_code

MOST_PROGRAMS = 2000
#: Compiled code holds the addresses of the runtime that it was linked with.
_replaced_runtimes = []


def _versions(plant):
    """Its file, with the right text and the wrong one."""
    path = importlib.import_module(f"unboxed.{plant.module}").__file__
    text = "".join(linecache.getlines(path))
    if text.count(plant.right) != 1:
        raise LookupError(f"{path} must hold {plant.right!r} once: bring plants.py up to date")
    return path, text, text.replace(plant.right, plant.wrong)


def _apply(plants):
    """CPython runs the passes from their code, and we compile the library from its cached lines."""
    gc.unfreeze()
    functions = [found for found in gc.get_objects() if type(found) is FunctionType]
    for plant in plants:
        path, *texts = _versions(plant)
        linecache.cache[path] = 0, None, texts[1].splitlines(keepends=True), path
        before, after = (nested_code(compile(text, path, "exec")) for text in texts)
        codes = dict(zip(before, after, strict=True))
        for function in functions:
            if function.__code__.co_filename == path:
                function.__code__ = codes.get(function.__code__, function.__code__)
    if any(plant.module.startswith("runtime.") for plant in plants):
        _replaced_runtimes.append(dict(shared._loaded))
        shared._loaded.clear()
        os.environ["UNBOXED_CACHE_DIR"] = ""
        with llvm_at_level_zero():
            shared.runtime()


def _with(plants):
    for plant in plants:
        _versions(plant)  # which imports its module
    return Worker(partial(_apply, plants))


def _quickly(program):
    """Neither LLVM nor the verifier is to blame, and without them the search takes half as long."""
    return program.source, replace(program.options, llvm=False, verify=False, cache=False)


def find(plants, seeds):
    """Yield each plant's name, with the first seed that shows it and the verdict on that program.

    The plants are for one kind of program. All are planted at once, and singly only to see which
    one made a program fail.
    """
    plants, seeds = dict(plants), iter(seeds)
    [kind] = {plant.kind for plant in plants.values()}
    with contextlib.ExitStack() as stack:
        sound = stack.enter_context(Worker())
        alone = {name: stack.enter_context(_with([plant])) for name, plant in plants.items()}
        while plants:
            together = alone[next(iter(plants))] if len(plants) == 1 else _with([*plants.values()])
            stack.enter_context(together)
            found = {}
            while not found:
                if (seed := next(seeds, None)) is None:
                    return
                program = _quickly(draw(seed, (kind,)))
                if together.trial(*program).kind != "failed":
                    continue
                if sound.trial(*program).kind == "agreed":
                    verdicts = {name: alone[name].trial(*program) for name in plants}
                    found = {name: v for name, v in verdicts.items() if v.kind == "failed"}
            together.stop()
            for name, verdict in found.items():
                del plants[name]
                alone[name].stop()
                yield name, seed, verdict


def report(plants, seeds):
    """Print how many programs each plant takes to find. Gives whether all were found."""
    print(
        "| planted fault | in | kind of program | programs | how it shows |\n" + "| --- " * 5 + "|"
    )
    missed = dict(plants)
    for kind in dict.fromkeys(plant.kind for plant in plants.values()):
        ours = {name: plant for name, plant in plants.items() if plant.kind == kind}
        for name, seed, verdict in find(ours, seeds):
            row = name, missed.pop(name).module, kind, str(seed - seeds[0] + 1), verdict.summary
            print(f"| {' | '.join(row)} |", flush=True)
    for name, plant in missed.items():
        print(f"| {name} | {plant.module} | {plant.kind} | over {len(seeds)} | not found |")
    return not missed
