"""The rest of the builtins and of the standard library."""

from properties.notation import Table
from properties.pools import (
    BOOLS,
    FLOATS,
    INTS,
    PLACES,
    SMALL,
    TEXTS,
    WORDS,
    combined,
    either,
    encoded,
    lists,
    values,
)

POOLS = {
    **dict.fromkeys(("xs", "ys"), lists(SMALL, longest=5)),
    **dict.fromkeys("ij", INTS),
    **dict.fromkeys("mn", SMALL),
    **dict.fromkeys("xy", FLOATS),
    **dict.fromkeys(("start", "stop", "step"), either(SMALL, PLACES)),
    "s": TEXTS,
    "t": WORDS,
    "p": BOOLS,
    "many": values(10, 0, 1, 3, 80, 500),
    "bits": values(*range(-1, 64)),
    # With a NaN or an infinity, some of CPython's own draws never end.
    **dict.fromkeys("ab", values(0.5, 0.0, -0.0, 1.0, 2.0, -1.0, 1e-7, 1e-300, 30.0, 1e6)),
    "weights": lists(either(SMALL, FLOATS), longest=5),
    "rng": INTS.into("random.Random({})"),
    "stream": TEXTS.into("io.StringIO({})"),
    "file": encoded(TEXTS).into("io.TextIOWrapper(io.BytesIO({}))"),
    "box": combined("Box({}, {})", INTS, lists(SMALL)),
    "plain": INTS.into("Plain({})"),
    "mapped": values(1, 9).into("mmap.mmap(-1, {})"),
    "raw": WORDS.into("{}.encode('utf-8', 'replace')"),
}

ITERTOOLS = """
    taken(itertools.count(`i x`, j))  # overflows
    taken(itertools.cycle(xs))
    taken(itertools.repeat(t, i))
    list(itertools.accumulate(xs)), list(itertools.accumulate(xs, max, initial=x))
    list(itertools.chain(xs, t, range(n))), list(itertools.chain.from_iterable([xs, [], ys]))
    list(itertools.`combinations combinations_with_replacement permutations`(xs, `n 2`))
    list(itertools.permutations(t))
    list(itertools.product(xs, t))
    list(itertools.product(t, repeat=n))
    list(itertools.compress(s, xs))
    list(itertools.`dropwhile takewhile filterfalse`(lambda item: 6 // item > 1, xs))
    list(itertools.pairwise(s))
    list(itertools.starmap(divmod, zip(xs, ys)))
    list(itertools.zip_longest(xs, t, fillvalue=x))
    source = iter(range(9)); list(itertools.islice(source, start, stop, step)), list(source)
    list(itertools.islice(xs, stop)), list(itertools.islice(xs, start, None))
    [(key, list(group)) for key, group in itertools.groupby(xs)]
    [list(group) for _, group in list(itertools.groupby(xs, key=lambda item: item > 2))]
    one, other = itertools.tee(iter(xs)); next(other, None); list(zip(one, other)), list(one)
    [list(one) for one in itertools.tee(xs, n)]
    list(itertools.batched(s, n))  # 3.12
"""
OPERATOR = """
    operator.`add sub mul truediv floordiv mod and_ or_ xor lt le eq ne ge gt iadd isub imul
              itruediv ifloordiv imod iand ior ixor`(i, j)
    operator.`pow ipow lshift ilshift rshift irshift`(i, n)
    operator.`abs neg pos inv invert index not_ truth`(i)
    operator.`matmul imatmul concat`(i, j)  # raises
    operator.`concat iconcat iadd is_ is_not`(xs, ys)
    operator.`contains countOf indexOf getitem delitem imul`(xs, n)
    operator.setitem(xs, start, i)
    operator.length_hint(xs), operator.call(max, i, x)
    operator.itemgetter(m, n)(xs)
    operator.attrgetter("items", "count.real")(box)
    operator.methodcaller("split", t, maxsplit=n)(s)
    operator.`is_none is_not_none`(i or None)  # 3.14
"""
_DRAWS = """
    {0}.random(), {0}.getrandbits(bits)
    {0}.`randint randrange`(i, j)  # overflows
    {0}.randrange(i)
    {0}.randrange(start, stop, step)  # overflows
    {0}.randbytes(n)
    {0}.`choice shuffle`(xs)
    {0}.`choices sample`(range(many), k=n)
    {0}.choices(xs, `weights cum_weights`=weights, k=n)
    {0}.sample(xs, n, counts=ys)
    {0}.`uniform gauss normalvariate lognormvariate weibullvariate triangular`(x, y)
    {0}.`betavariate gammavariate vonmisesvariate`(a, b)
    {0}.`expovariate paretovariate`(x)
    {0}.triangular(x, y, a)
    {0}.seed(`i a s`); {0}.random()
    state = {0}.getstate(); first = {0}.gauss(); {0}.setstate(state); first, {0}.gauss()
    {0}.binomialvariate(many, a)  # 3.12
"""
RANDOM = _DRAWS.format("rng") + "random.Random(i).random()"
SHARED_RANDOM = "\n".join(
    f"random.seed(n); {line.strip()}" for line in _DRAWS.format("random").strip().split("\n")
)
OBJECTS = """
    callable(i), callable(len), isinstance(i or None, int), issubclass(type(i or x), float)
    hash(i) == hash(i + 0), hash(x) == hash(x + 0.0) or x != x, hash(n) == hash(float(n))
    id(xs) == id(ys), id(box) == id(box), object() is object()
    getattr(plain, "count"), getattr(plain, "other", x), hasattr(plain, "other"), dict(vars(plain))
    setattr(plain, "other", s)
    delattr(plain, "count")
    dataclasses.`asdict astuple is_dataclass`(box)
    dataclasses.replace(box, count=x)
    copy.replace(box, count=x)  # 3.13
    [field.name for field in dataclasses.fields(box)]
    types.SimpleNamespace(a=i, b=s)
    isinstance(i or None, types.NoneType), isinstance(len, types.BuiltinFunctionType)
    isinstance(i, types.GetSetDescriptorType)
    typing.cast(str, i), typing.assert_type(x, float), Count(i)
    typing.assert_never(i)  # raises
    caught(`BaseException KeyError OSError StopIteration SystemExit`(s))
    caught(`KeyError OSError`(i, s))
    KeyError(x).with_traceback(None).args, StopIteration(x).value, SystemExit(i).code
    inside(contextlib.suppress(IndexError), lambda: xs[n] // n)
    made = echo(n); next(made), made.send(m), made.throw(KeyError()), made.close(), list(made)
    functools.reduce(max, xs), functools.reduce(operator.sub, xs, x)
    functools.partial(total, m, start=x)(n)
    sorted(xs, key=functools.cmp_to_key(lambda one, other: other % 3 - one % 3))
    once = functools.`cache lru_cache(2)`(lambda key: ys.append(key)); [once(key) for key in xs]
    functools.wraps(total)(lambda: i)(), functools.update_wrapper(lambda: x, total)()
    made = queue.`Queue LifoQueue PriorityQueue`(n); [*map(made.put_nowait, xs)]; made.get_nowait()
"""
SYSTEM = """
    stream.`read readline`(start)
    stream.`readlines getvalue flush close`()
    stream.write(t)
    stream.writelines([s, t])
    stream.close(); stream.writelines([t] * n)  # raises
    io.StringIO(s, None).read()
    file.readline(), list(file), isinstance(file, io.TextIOBase)
    print(i, s, file=stream, flush=p)
    logging.`debug info warning error critical`("%s and %d", s, i)
    logging.getLogger("a").`debug info warning error critical`(s)
    logging.getLogger("a").isEnabledFor(i)
    warnings.warn(s, Raised)  # raises
    sys.exit(i)  # raises
    sys.setrecursionlimit(min(n, 0) or sys.getrecursionlimit())
    type(time.`time monotonic perf_counter process_time`()) is float
    type(time.`time_ns monotonic_ns perf_counter_ns process_time_ns`()) is int
    time.sleep(min(x, 0.0))
    len(mapped)
"""
CTYPES = """
    made = Pair(i, j); made.small, made.large, bytes(made)
    made = Overlay(i); made.real, ctypes.sizeof(made), ctypes.alignment(Pair)
    ctypes.CField.__name__  # 3.14
    made = Overlay(real=x); made.real
    made = Triple(i, j); made[start], list(made)
    ctypes.`c_int8 c_uint16 c_int32 c_uint64 c_bool c_double`(i).value
    ctypes.c_float(x).value
    made = Pair(i, j); ctypes.pointer(made).contents.large, ctypes.addressof(made) % 8
    ctypes.cast(Triple(i, j), ctypes.POINTER(ctypes.c_uint8))[1]
    made = ctypes.`create_string_buffer c_buffer`(raw, n); made.raw, made.value
    ctypes.string_at(ctypes.create_string_buffer(raw))
    made = Triple(); ctypes.memset(ctypes.byref(made), i, max(n, 0)); list(made)
    made = Triple(); ctypes.memmove(made, Triple(i, j, 1), max(n, 0)); list(made)
"""

TABLES = [
    Table("itertools", ITERTOOLS, POOLS),
    Table("operator", OPERATOR, POOLS, 100),
    Table("random", RANDOM, POOLS),
    Table("random-shared", SHARED_RANDOM, POOLS, 30),
    Table("objects", OBJECTS, POOLS, 100),
    Table("system", SYSTEM, POOLS, 50),
    Table("ctypes", CTYPES, POOLS),
]
