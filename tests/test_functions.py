import contextlib
import functools

import pytest
from oracle import agree

import unboxed


def counted(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        wrapper.calls += 1
        return function(*args, **keywords)

    wrapper.calls = 0
    return wrapper


def spied(function):
    def wrapper(*args, **keywords):
        return len(args), len(keywords), function(*args, **keywords)

    return wrapper


@counted
def scaled(value, by=2, *, plus=0):
    return value * by + plus


def first_and_rest(first, second=5, *rest):
    return first, second, rest


def options(a, b=2, **others):
    return a, b, others


def test_decorators():
    def use(n):
        before = scaled.calls
        results = scaled(n), scaled(n, plus=1), spied(scaled)(n, by=3)
        return results, scaled.calls - before, scaled.__name__

    agree(use, (4,))


def test_spread_arguments():
    calls = [(list(range(1, count + 1)),) for count in (1, 0, 2, 3, 4)]
    agree(lambda items: (first_and_rest(*items), first_and_rest(0, *items, 9)), *calls)
    agree(lambda items: options(*items), *calls)
    agree(lambda items: options(1, 2, *items), *calls[:2])
    agree(lambda rows: [*zip(*rows, strict=True)], ([[1, 2], [3, 4]],), ([[1], [2, 3]],), ([],))


def test_keywords_from_a_dict():
    tables = {"a": 1}, {"b": 1, "a": 3, "z": 4}, {"b": 1}
    agree(lambda table: (options(**table), "{a}".format(**table)), *((table,) for table in tables))
    agree(lambda table: scaled(3, **table), ({"by": 5},), ({"value": 1},), ({"z": 1},))


def test_closures_see_later_assignments():
    def use(n):
        escaped = list(lambda: n for _ in range(2))
        lazy = list((n * x for x in row) for row in [[1], [2]])
        table = {0: lambda: late, (late := 1): lambda: 2}
        n += 10
        return [f() for f in escaped], [list(row) for row in lazy], table[0]()

    def shadowed(n):
        def inner():
            def list(items):
                return items

            k = n
            lazy = list(k for _ in range(1))
            k += 1
            return [*lazy]

        return inner()

    agree(use, (1,))
    agree(shadowed, (1,))


def averager(log):
    total = count = 0
    while True:
        try:
            value = yield total / count if count else 0.0
        except ValueError as error:
            log.append(str(error))
            continue
        except GeneratorExit:
            log.append("closed")
            raise
        if value is None:
            return count
        total, count = total + value, count + 1


def delegating(log):
    count = yield from averager(log)
    yield -count


def test_send_throw_and_close():
    def use(ending):
        log = []
        source = delegating(log)
        seen = [next(source), source.send(4), source.throw(ValueError("bad")), source.send(2)]
        if ending == 0:
            seen.append(next(source))
        elif ending == 1:
            source.close()
        else:
            source.throw(KeyError)
        return seen, log, next(source, "done")

    agree(use, (0,), (1,), (2,))


@contextlib.contextmanager
def logged(log, name):
    log.append(name)
    try:
        yield len(log)
    except KeyError:
        log.append("swallowed")
    finally:
        log.append("left")


def test_context_managers():
    def use(log, n):
        with contextlib.suppress(ZeroDivisionError), contextlib.nullcontext(5) as five:
            log.append(str(five // n))
        with logged(log, "a") as depth, logged(log, name="b"):
            if n == 1:
                return depth
            log.append({0: "zero"}[n] if n < 3 else log[99])
        return -depth

    agree(use, ([], 0), ([], 1), ([], 2), ([], 3))


def test_walking_a_union_of_sequences():
    def use(which):
        items = {1: 2, 3: 4} if which == 0 else [5] if which == 1 else ()
        iterator = iter({6: 7}) if which else iter([8])
        pairs = [pair for pair in enumerate(zip(items, range(9), strict=False))]
        return [item for item in items], next(iterator), pairs, sum(item for item in items)

    agree(use, (0,), (1,), (2,))


def test_closures_that_hold_closures_of_the_same_function():
    def factorial(n, then):
        return then(1) if n == 0 else factorial(n - 1, lambda rest: then(n * rest))

    def use(n):
        chained = abs
        for step in range(n):
            chained = lambda x, inner=chained, step=step: inner(x) + step  # noqa: E731
        return chained(-1), factorial(n, lambda result: result)

    agree(use, (0,), (6,))


def test_wraps_and_sentinels_inside_compiled_code():
    def use(items):
        def remembered(function):
            cache, missing = {}, object()

            @functools.wraps(function)
            def wrapper(*args):
                if cache.get(args, missing) is missing:
                    cache[args] = function(*args)
                return cache[args]

            return wrapper

        @remembered
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        return fibonacci.__name__, [fibonacci(n) for n in iter(items.pop, 0)]

    agree(use, ([0, 80, 5],))


def test_constants_beyond_64_bits():
    def use(n):
        tests = n < 2**64, -(10**30) < n, n == 10**20
        if n == 7:
            return 10**20
        return (
            tests,
            n / 10**20,
            1.5 * 2**70 + n,
            n % 2**64,
            n & 0xFFFFFFFFFFFFFFFF,
            2**64 // (n + 4),
        )

    agree(use, (5,), (12,))
    for n in (7, -1):
        with pytest.raises(unboxed.IntegerOverflow):
            unboxed.jit(use)(n)


class Private:
    def run(self, items):
        def __double(value):
            return 2 * value

        found = any((last := __double(item)) > 2 for item in items)
        return found, last


def test_names_that_belong_to_another_scope():
    def use(items):
        inner = iter([iter(items), iter([])])
        return Private().run(items), list(map(next, inner))

    agree(use, ([1, 2, 3],), ([],))
    assert "last" not in globals()


def test_enumerate_and_zip_carry_on_after_an_error():
    def use(divisors):
        rows = enumerate(zip(map(lambda d: 6 // d, divisors), "abc", strict=False), 1)
        seen = [isinstance(rows, enumerate)]
        while True:
            try:
                seen.append(next(rows))
            except ZeroDivisionError:
                seen.append(None)
            except StopIteration:
                return seen

    agree(use, ([1, 0, 3],))


def exception_name_after_break(n):
    error = "before"
    for i in range(n):
        try:
            raise KeyError(i)
        except KeyError as error:  # noqa: F841
            break
    return str(error)


def test_an_exception_name_is_unbound_however_its_block_ends():
    agree(exception_name_after_break, (0,), (1,))


class Flaky:
    def __getitem__(self, index):
        return 6 // index


def carry_on_after_error():
    items = iter(Flaky())
    try:
        return next(items)
    except ZeroDivisionError:
        return next(items, "ended")


def test_an_iterator_that_cannot_carry_on_after_an_error_does_not_just_end():
    with pytest.raises(NotImplementedError, match="once it has raised"):
        unboxed.jit(carry_on_after_error)()
