"""What each seed stands for: a kind of program, its source, and how it is compiled."""

import random
from functools import partial
from typing import NamedTuple

from fuzz import (
    arrays,
    cdata,
    differentiable,
    grammar,
    heap,
    kernels,
    launches,
    parallel,
    tables,
    traps,
    vectors,
)
from fuzz.boundary import Crossing
from fuzz.generate import generate
from fuzz.trial import OPTIONAL_PASSES, Options

#: Each kind, with its share of the programs and what draws one from a seed.
KINDS = {
    "general": (33, partial(generate, grammar)),
    "loops": (22, partial(generate, kernels)),
    "heap": (7, partial(generate, heap)),
    "tables": (4, partial(generate, tables)),
    "traps": (8, partial(generate, traps)),
    "boundary": (10, partial(generate, grammar, writer=Crossing)),
    "arrays": (4, partial(generate, arrays)),
    "c": (7, partial(generate, cdata)),
    "vectors": (5, partial(generate, vectors)),
    "threads": (4, partial(generate, parallel)),
    "launches": (2, partial(generate, launches)),
    "derivatives": (2, differentiable.generate),
}


class Program(NamedTuple):
    name: str
    kind: str
    source: str
    options: Options


def draw(seed, kinds=tuple(KINDS)):
    rng = random.Random(f"options {seed}")
    [kind] = rng.choices(kinds, [KINDS[kind][0] for kind in kinds])
    skip = [name for name in OPTIONAL_PASSES if rng.random() < 0.4] * (rng.random() < 0.15)
    options = Options(
        stress=rng.random() < 0.5,
        skip=tuple(skip),
        llvm=rng.random() < 0.25,  # which doubles the time of a trial
        verify=rng.random() < 0.15,
        cache=rng.random() < 0.04,
    )
    return Program(f"{kind}_{seed}", kind, KINDS[kind][1](seed), options)
