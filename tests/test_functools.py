"""`reduce`, `partial`, `cmp_to_key` and the caches."""

import functools
import operator
import random
from functools import cache, cmp_to_key, lru_cache, partial, reduce

import pytest
from oracle import agree

import unboxed


def scaled(value, factor=1, shift=0):
    return value * factor + shift


DOUBLE = partial(scaled, factor=2)


def test_reduce_and_partial():
    def run(items):
        shifted = partial(scaled, 10, shift=len(items))
        called = shifted(), shifted(3, shift=0.5), list(map(DOUBLE, items))
        return called, reduce(lambda a, b: a / 2 + b, items, 0), reduce(operator.mul, items)

    agree(run, ([1, 2, 3],), ([4],), ([],))


def test_cmp_to_key():
    def run(words):
        key = cmp_to_key(lambda a, b: (a + b < b + a) - (a + b > b + a))
        return sorted(words, key=key), min(words, key=key)

    agree(run, (["3", "30", "34", "5", "9"],))


def test_nested_caches():
    def run(n, limit):
        calls = []

        @cache
        def paths(rows, columns):
            return paths(rows - 1, columns) + paths(rows, columns - 1) if rows and columns else 1

        @lru_cache(maxsize=limit)
        def fib(k):
            calls.append(k)
            return k if k < 2 else fib(k - 2) + fib(k - 1)

        return paths(n, n), fib(n), calls, tuple(paths.cache_info()), tuple(fib.cache_info())

    agree(run, (12, 2), (12, 0), (12, 3), (30, 128))


def test_keys_are_those_of_cpython():
    def run():
        loose, strict = cache(scaled), lru_cache(maxsize=None, typed=True)(scaled)
        found = [loose(1), loose(1.0), loose(True), loose(value=1)]
        loose.cache_clear()
        return found, loose(True), strict(1.0), strict(True), loose.__name__

    agree(run)


def shared_cache(limit):
    calls = []

    @lru_cache(maxsize=limit)
    def steps(n):
        calls.append(n)
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    def run(n):
        return steps(n) // (n % 7)

    return run, steps, calls


@pytest.mark.parametrize("limit", [None, 12])
def test_python_and_compiled_code_share_one_cache(limit):
    (run, steps, calls), (plain, plain_steps, plain_calls) = (
        shared_cache(limit),
        shared_cache(limit),
    )
    compiled, rng = unboxed.jit(run), random.Random(0)
    for n in rng.choices(range(1, 22), k=60):
        either = rng.choice((compiled, compiled, run))
        if n % 7:
            assert either(n) == plain(n)
        else:
            for function in (either, plain):
                with pytest.raises(ZeroDivisionError):
                    function(n)
        assert (calls, steps.cache_info()) == (plain_calls, plain_steps.cache_info())


@unboxed.jit
@cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def test_a_cached_function_as_the_entry_point():
    assert fibonacci(90) == 2880067194370816120
    assert fibonacci.__wrapped__.cache_info().currsize == 91


class Staircase:
    def __init__(self, stride):
        self.stride = stride

    @functools.cache  # noqa: B019
    def ways(self, n):
        return int(n == 0) if n <= 0 else self.ways(n - 1) + self.ways(n - self.stride)


def test_cached_methods():
    agree(lambda n: Staircase(2).ways(n) + Staircase(3).ways(n), (40,), (50,))
