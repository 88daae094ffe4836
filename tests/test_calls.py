"""The `jit` function object: its guards, its variants, and the ways that it can be called."""

import copy
import functools
import inspect
import pickle
import signal
import sys
import threading
import weakref

import pytest

import unboxed
from unboxed.bridge import compiler, shared

THIS = sys.modules[__name__]


@pytest.fixture
def compilations(monkeypatch):
    """The calls that have been compiled. The cache is off."""
    calls, build = [], compiler.Compilation.object_code
    shared.runtime("likeness")  # so that neither it nor the core is counted
    monkeypatch.setenv("UNBOXED_CACHE_DIR", "")
    monkeypatch.setattr(
        compiler.Compilation, "object_code", lambda self: calls.append(None) or build(self)
    )
    return calls


def add(a, b=10, /, *, scale=1):
    """Adds."""
    return (a + b) * scale


SCALE = 2
TABLE = [1, 2]


def helper(x):
    return x + 1


class Shape:
    sides = 3

    def size(self):
        return self.sides


def uses_names(x):
    return helper(x) * SCALE + TABLE[-1] + Shape().size() + abs(x)


def test_every_rebinding_is_seen_and_data_recompiles_once(compilations, monkeypatch):
    compiled = unboxed.jit(uses_names)
    for scale in range(2, 30):
        monkeypatch.setattr(THIS, "SCALE", scale)
        monkeypatch.setattr(THIS, "TABLE", [scale])
        assert compiled(-5) == compiled(-5) == uses_names(-5)
    assert len(compilations) == 2
    for holder, name, value in (
        (THIS, "abs", helper),
        (Shape, "sides", 4),
        (Shape, "size", lambda self: 100),
        (helper, "__code__", (lambda x: x * 7).__code__),
        (add, "__defaults__", (1,)),
    ):
        monkeypatch.setattr(holder, name, value, raising=False)
        assert compiled(-5) == uses_names(-5)


def calls_helper(x):
    return helper(x)


def test_stale_variants_are_unloaded(compilations, monkeypatch):
    compiled, watchers, original = unboxed.jit(calls_helper), [], helper
    for _ in range(8):
        monkeypatch.setattr(THIS, "helper", type(original)(original.__code__, globals()))
        assert compiled(1) == 2
        watchers.append(weakref.ref(compiled._variants.all[0]))
    assert len(compiled._variants.all) == 5
    assert watchers[0]() is None


def apply(function, x):
    return function(x), function


def scaler(k):
    return lambda x: x * k


def compose(f, g):
    return lambda x: f(g(x))


def test_fresh_closures_share_one_variant(compilations):
    compiled = unboxed.jit(apply)
    for k in range(20):
        function = compose(scaler(k), scaler(k + 1))
        assert compiled(function, 3) == (3 * k * (k + 1), function)
    assert len(compilations) == 2
    for k in range(20):
        assert unboxed.jit(scaler(k))(5) == 5 * k
    assert len(compilations) == 4


def counter():
    count = 0

    def bump():
        nonlocal count
        count += 1

    return bump, lambda: count


def bump_and_read(bump, read):
    bump()
    return read()


TRIPLE = scaler(3)


def is_triple(function):
    return function is TRIPLE


def test_fresh_closures_keep_shared_cells_and_identity():
    compiled = unboxed.jit(bump_and_read)
    for _ in range(2):
        pair = counter()
        assert [compiled(*pair), compiled(*pair), pair[1]()] == [1, 2, 2]
    compiled = unboxed.jit(is_triple)
    assert [compiled(f) for f in (scaler(3), scaler(3), TRIPLE)] == [False, False, True]


@unboxed.jit
def decorated(a, b):
    return a - b


class Account:
    def __init__(self):
        self.balance = 0

    @unboxed.jit
    def pay(self, amount):
        self.balance += self.fee(amount)
        return self

    def plain(self):
        return self.balance

    @unboxed.jit
    @staticmethod
    def fee(amount):
        return amount - 1

    @classmethod
    @unboxed.jit
    def name(cls):
        return cls.__name__


def test_methods():
    account = Account()
    assert account.pay(5).pay(amount=3) is account
    assert (unboxed.jit(account.plain)(), Account.fee(2), account.name()) == (6, 1, "Account")


def test_it_looks_like_the_function(monkeypatch):
    compiled = unboxed.jit(add)
    assert inspect.signature(compiled) == inspect.signature(add)
    assert (compiled.__name__, compiled.__doc__) == ("add", "Adds.")
    assert (compiled(1), compiled(1, 2, scale=2), compiled(1, **{"sc" + "ale": 3})) == (11, 6, 33)
    with pytest.raises(TypeError):
        compiled(a=1)
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert pickle.loads(pickle.dumps(compiled))(1) == copy.deepcopy(compiled)(1) == 11
    monkeypatch.setitem(add.__kwdefaults__, "scale", 2)
    assert compiled(1) == 22
    monkeypatch.undo()
    functools.update_wrapper(compiled, decorated)
    assert compiled(1) == 11


@pytest.mark.parametrize("thing", [len, 3, int, functools.partial(add, 1)])
def test_what_cannot_be_compiled_is_refused_at_once(thing):
    with pytest.raises(unboxed.CompileError):
        unboxed.jit(thing)


def depth(items, n):
    items.append(n)
    return 0 if n == 0 else 1 + depth(items, n - 1)


def test_threads_compile_once_and_have_their_own_stack_limits(compilations):
    compiled, results = unboxed.jit(depth), []

    def work():
        for _ in range(50):
            items = [0]
            results.append(compiled(items, 20) == 20 and len(items) == 22)
        try:
            compiled([0], -1)
        except RecursionError:
            results.append(True)

    size = threading.stack_size(1 << 20)
    try:
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
    finally:
        threading.stack_size(size)
    for thread in threads:
        thread.join()
    assert results == [True] * 204 and len(compilations) == 1


def spin(progress, forever):
    while forever:
        progress[0] = progress[0] % 1000 + 1


def test_a_signal_stops_a_loop_and_its_handler_may_call_compiled_code():
    compiled, progress = unboxed.jit(spin), [0]
    compiled(progress, False)

    def handler(*_):
        compiled([5], False)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            compiled(progress, True)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert progress[0] > 0
