"""The command: tries one program after another, and shrinks and saves each that fails."""

import argparse
import itertools
import random
import textwrap
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from fuzz import differentiable
from fuzz.generate import generate
from fuzz.shrink import shrink, without_line
from fuzz.trial import OPTIONAL_PASSES, Options, trial

_REFUSALS_FORGIVEN = 4
#: One program in so many is differentiated, which takes several times as long.
_DERIVATIVES_EVERY = 8


def _parser():
    parser = argparse.ArgumentParser(prog="python tests/fuzz", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="saved programs to try, in place of new ones")
    add("--seed", type=int, default=0, help="the number of the first program")
    add("--seconds", type=float, default=60, help="start no program after this long")
    add("--count", type=int, help="stop after this many programs")
    add("--derivatives", action="store_true", help="differentiate every program")
    add("--stress", action="store_true", help="always collect at every allocation")
    add("--skip", nargs="+", choices=OPTIONAL_PASSES, default=(), help="always skip these passes")
    add("--no-shrink", action="store_true", help="save failures as they are")
    add("--out", type=Path, default=Path("build/fuzz"), help="where failures are saved")
    return parser


def _program(seed, is_differentiated):
    is_differentiated |= seed % _DERIVATIVES_EVERY == 1
    return (differentiable.generate if is_differentiated else generate)(seed)


def _options_for(seed):
    """Unless told otherwise, some programs get the stress collector and some lose passes."""
    rng = random.Random(seed)
    skip = [name for name in OPTIONAL_PASSES if rng.random() < 0.4] * (rng.random() < 0.15)
    return Options(rng.random() < 0.4, tuple(skip))


def _past_refusals(source, options, refusals):
    """A refused statement is taken out, so that the rest of the program is still compared."""
    for _ in range(_REFUSALS_FORGIVEN):
        verdict = trial(source, options)
        if verdict.kind != "refused":
            break
        refusals[verdict.summary] += 1
        if (rest := without_line(source, verdict.line)) is None:
            break
        source = rest
    return source, verdict


def _report(source, options, summary, shrinks):
    """The failing program, under a comment that says how it fails and what that depends on."""

    def fails(source, options):
        return trial(source, options).summary == summary

    if fails(source, Options()):
        options = Options()
    if shrinks:
        source = shrink(source, lambda smaller: fails(smaller, options))
    cures = [
        name
        for name in OPTIONAL_PASSES
        if not fails(source, replace(options, skip=(*options.skip, name)))
    ]
    notes = [summary, str(options), f"gone without: {', '.join(cures) or 'no single pass'}"]
    notes.append(trial(source, options).detail)
    return textwrap.indent("\n".join(notes).rstrip(), "# ", lambda _: True) + "\n" + source


def main():
    arguments = _parser().parse_args()
    asked = Options(arguments.stress, tuple(arguments.skip))
    if arguments.files:
        programs = ((path.stem, path.read_text(), asked) for path in arguments.files)
    else:
        programs = (
            (
                f"seed_{seed}",
                _program(seed, arguments.derivatives),
                _options_for(seed) if asked == Options() else asked,
            )
            for seed in itertools.count(arguments.seed)
        )
    verdicts, refusals, faults = Counter(), Counter(), set()
    deadline = time.monotonic() + arguments.seconds
    for name, source, options in itertools.islice(programs, arguments.count):
        source, verdict = _past_refusals(source, options, refusals)
        verdicts[verdict.kind] += 1
        if verdict.kind == "failed":
            print(f"{name}: {verdict.summary}", flush=True)
        if verdict.kind == "failed" and verdict.summary not in faults:
            faults |= {verdict.summary} if verdict.summary.startswith("the compiler") else set()
            report = _report(source, options, verdict.summary, not arguments.no_shrink)
            arguments.out.mkdir(parents=True, exist_ok=True)
            (arguments.out / f"{name}.py").write_text(report)
            print(f"{report}\nsaved as {arguments.out / name}.py", flush=True)
        if time.monotonic() > deadline:
            break
    for reason, count in refusals.most_common(10):
        print(f"{count:5} refused: {reason}")
    print(", ".join(f"{count} {kind}" for kind, count in verdicts.most_common()))
    return int(verdicts["failed"] > 0 or verdicts["agreed"] <= verdicts.total() / 2)
