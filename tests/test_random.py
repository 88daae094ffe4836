"""Generators of `random` as objects, and its limits."""

import random

import pytest
from oracle import refusal

import unboxed


class Die:
    def __init__(self, seed):
        self.generator = random.Random(seed)

    def roll(self):
        return self.generator.randint(1, 6)


def test_generator_objects():
    def run(die, seed):
        random.seed(seed)
        own = random.Random("text")
        state = own.getstate()
        first = own.gauss(), die.roll(), Die(seed).roll(), random.random(), own.randbytes(5)
        own.setstate(state)
        return first, own.gauss(), die.generator, own, own is die.generator

    found = []
    for version in (unboxed.jit(run), run):
        die = Die(5)
        first, again, given, own, same = version(die, 7)
        assert given is die.generator
        found.append((first, again, same, given.getstate(), own.getstate(), random.getstate()))
    assert found[0] == found[1]


def test_too_many_bits_end_the_call():
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(lambda: random.getrandbits(200))()


def test_other_generators_are_refused():
    assert "not supported" in str(refusal(lambda rng: rng.random(), random.SystemRandom()))
