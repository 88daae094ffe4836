"""The command: tries one program after another, and shrinks and saves each that fails."""

import argparse
import contextlib
import functools
import hashlib
import multiprocessing
import re
import textwrap
import time
from dataclasses import replace
from pathlib import Path

from fuzz import planting
from fuzz.ledger import Ledger
from fuzz.plants import PLANTS
from fuzz.programs import KINDS, Program, draw
from fuzz.shrink import shrink, without_line
from fuzz.trial import OPTIONAL_PASSES, Options
from fuzz.watch import parts_of
from fuzz.worker import Worker, warm_up

_REFUSALS_FORGIVEN = 4
_PROGRESS_EVERY = 500
#: What was drawn for a program has a number in its name, unlike what comes from a prelude.
_OWN_DEFINITION = re.compile(r"^(def main|(def|class) \w+\d)\b.*\n(\n* .*\n)*", re.MULTILINE)

#: Each job is a fork, with a copy of this that starts a child of its own.
_worker = Worker()


def _parser():
    parser = argparse.ArgumentParser(prog="python tests/fuzz", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="saved programs to try, in place of new ones")
    add("--seed", type=int, default=0, help="the number of the first program")
    add("--kind", nargs="+", choices=KINDS, default=tuple(KINDS), help="draw only these kinds")
    add("--seconds", type=float, help="stop after this long; with no other limit, a minute")
    add("--count", type=int, help="stop after this many programs")
    add("--in-a-row", type=int, help="stop once this many programs in a row have agreed")
    add("--jobs", type=int, default=1, help="how many programs to try at once")
    add("--resume", action="store_true", help="carry on from the record in the --out folder")
    add("--stress", action="store_true", help="always collect at every allocation")
    add("--skip", nargs="+", choices=OPTIONAL_PASSES, default=(), help="always skip these passes")
    add("--plants", nargs="?", const="", metavar="TEXT", help="look for planted faults instead")
    add("--no-shrink", action="store_true", help="save failures as they are")
    add("--out", type=Path, default=Path("build/fuzz"), help="where the record and failures go")
    return parser


def _past_refusals(worker, program):
    """A refused statement is taken out, so that the rest of the program is still compared."""
    refusals = []
    while (verdict := worker.trial(program.source, program.options)).kind == "refused":
        refusals.append(verdict.summary)
        rest = without_line(program.source, verdict.line)
        if rest is None or len(refusals) == _REFUSALS_FORGIVEN:
            break
        program = program._replace(source=rest)
    return program, verdict, refusals


def _saved(path):
    """A saved failure names its options in a comment."""
    source = path.read_text()
    named = re.search(r"^# (Options\(.*\))$", source, re.MULTILINE)
    return Program(path.stem, "saved", source, eval(named[1]) if named else Options())


def _attempt(arguments, number):
    program = _saved(arguments.files[number]) if arguments.files else draw(number, arguments.kind)
    options = program.options
    options = replace(
        options, stress=options.stress or arguments.stress, skip=(*options.skip, *arguments.skip)
    )
    program, verdict, refusals = _past_refusals(_worker, program._replace(options=options))
    if not options.llvm and "LLVM ERROR" in verdict.detail:
        # At level 0, which the product never asks for, LLVM cannot select some code with masks.
        program = program._replace(options=replace(options, llvm=True))
        program, verdict, refusals = _past_refusals(_worker, program)
    return number, program, verdict, refusals


def _entry(number, program, verdict, refusals):
    code, options = parts_of(program.source)[0], program.options
    settings = {
        "the stress collector": options.stress,
        "passes skipped": options.skip,
        "LLVM optimising": options.llvm,
        "the verifier": options.verify,
        "the cache": options.cache,
    }
    return {
        "number": number,
        "name": program.name,
        "kind": program.kind,
        "verdict": verdict.kind,
        "summary": verdict.summary,
        "refusals": refusals,
        "calls": verdict.calls,
        "seconds": round(verdict.seconds, 2),
        "lines": sum(found[0].count("\n") for found in _OWN_DEFINITION.finditer(code)),
        "digest": hashlib.blake2b(code.encode(), digest_size=8).hexdigest(),
        "settings": [name for name, is_set in settings.items() if is_set],
    }


def _explained(worker, program, verdict):
    """The smallest program that fails so, with its verdict and the passes that are to blame."""

    def fails(source, options):
        return worker.trial(source, options).summary == verdict.summary

    source = program.source
    plainest = (Options(llvm=False), replace(program.options, llvm=False), program.options)
    options = next((options for options in plainest if fails(source, options)), None)
    if options is None:
        return program, verdict, "It does not fail again by itself."
    source = shrink(source, lambda smaller: fails(smaller, options))
    cures = [
        name
        for name in OPTIONAL_PASSES
        if not fails(source, replace(options, skip=(*options.skip, name)))
    ]
    note = f"gone without: {', '.join(cures) or 'no single pass'}"
    return program._replace(source=source, options=options), worker.trial(source, options), note


def _save(folder, program, verdict, note=""):
    notes = "\n".join(filter(None, [verdict.summary, str(program.options), note, verdict.detail]))
    path = folder / f"{program.name}.py"
    code = re.sub(r"\A(#.*\n)*", "", program.source)
    path.write_text(textwrap.indent(notes.rstrip(), "# ", lambda _: True) + "\n" + code)
    return path


def _run(arguments, ledger, results):
    has_limit = arguments.count or arguments.in_a_row or arguments.files
    deadline = time.monotonic() + (arguments.seconds or (float("inf") if has_limit else 60))
    for number, program, verdict, refusals in results:
        ledger.add(_entry(number, program, verdict, refusals))
        if verdict.kind == "failed":
            print(f"{_save(arguments.out, program, verdict)}: {verdict.summary}", flush=True)
            if not arguments.no_shrink:
                with Worker() as worker:
                    path = _save(arguments.out, *_explained(worker, program, verdict))
                print(path.read_text(), flush=True)
        if len(ledger.entries) % _PROGRESS_EVERY == 0:
            print(f"{len(ledger.entries)} programs, {ledger.run} in a row", flush=True)
        if time.monotonic() > deadline or ledger.run >= (arguments.in_a_row or float("inf")):
            return


def _look_for_plants(arguments):
    plants = {
        name: plant
        for name, plant in PLANTS.items()
        if arguments.plants in f"{name} {plant.module}" and plant.kind in arguments.kind
    }
    seeds = range(arguments.seed, arguments.seed + (arguments.count or planting.MOST_PROGRAMS))
    return int(not planting.report(plants, seeds))


def main(words=None):
    arguments = _parser().parse_args(words)
    if arguments.plants is not None:
        return _look_for_plants(arguments)
    ledger = Ledger(arguments.out / "record.jsonl", arguments.resume)
    done = len(ledger.entries)
    first = ledger.entries[-1]["number"] + 1 if done else arguments.seed
    numbers = range(first, first + (arguments.count or 10**9) - done)
    numbers = range(len(arguments.files)) if arguments.files else numbers
    warm_up()
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        stack.enter_context(_worker)
        each = map
        if arguments.jobs > 1:
            each = stack.enter_context(
                multiprocessing.get_context("fork").Pool(arguments.jobs)
            ).imap
        _run(arguments, ledger, each(functools.partial(_attempt, arguments), numbers))
    print(ledger.summary())
    verdicts = ledger.verdicts()
    return int(verdicts["failed"] > 0 or verdicts["agreed"] <= verdicts.total() / 2)
