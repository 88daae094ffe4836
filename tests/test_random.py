"""`random` gives CPython's sequence, and leaves its state as CPython would."""

import random
from random import randint

import pytest
from oracle import outcome, refusal

import unboxed


def same_sequence(function, *calls):
    compiled = unboxed.jit(function)
    for seed, args in enumerate(calls):
        found = []
        for version in (compiled, function):
            random.seed(seed)
            found.append((outcome(version, args, {}), random.getstate()))
        assert found[0] == found[1], args


def test_numbers():
    def run(low, high, step):
        floats = [random.random() for _ in range(700)]
        bits = [random.getrandbits(k) for k in range(64)]
        drawn = [(randint(low, high), random.randrange(low, high, step)) for _ in range(30)]
        return floats, bits, drawn, random.randrange(low, high), random.randrange(high)

    same_sequence(run, (1, 6, 1), (-(2**62), 2**62 + 5, 7), (0, 2**33, 3), (3, 3, 1), (-9, -2, 2))


def test_sequences():
    def run(size, k):
        items = list(range(size))
        random.shuffle(items)
        picked = random.choice(items), random.choices("abc", k=k), random.sample(items, k)
        weighted = random.choices(items, items, k=k), random.sample(items, k, counts=items)
        return picked, weighted

    same_sequence(run, (10, 4), (100, 3), (80, 20), (500, 30), (3, 4), (0, 0), (1, 1))


def test_distributions():
    def run(a, b):
        return [
            (
                random.gauss(a, b),
                random.uniform(a, b),
                random.triangular(a, b),
                random.lognormvariate(a, b),
                random.expovariate(a),
                random.betavariate(a, b),
                random.vonmisesvariate(a, b),
                random.paretovariate(a) + random.weibullvariate(a, b),
            )
            for _ in range(51)
        ]

    same_sequence(run, (0.5, 2.0), (1.0, 1.0), (0.0, 1.0))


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
