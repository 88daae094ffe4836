"""NumPy. The tests try each table on a few kinds of array, and a long run on many."""

from properties.arrays import PACKED, STRIDED, arrays, scalars
from properties.notation import Table
from properties.pools import (
    BOOLS,
    FLOATS,
    INTS,
    PLACES,
    SIZES,
    SMALL,
    Pool,
    between,
    either,
    values,
)

_DTYPES = ("f8", "f4", "i8", "i1", "u1", "u8", "?")


def _pools(dtype, rank, layouts=STRIDED, **options):
    """`a` and `b` are of the kind being tried. `v` and `w` have one axis, and `x` and `y` none."""
    whole = {**options, "contents": ["whole"]}
    return {
        **dict.fromkeys("ab", arrays(dtype, rank, layouts, **options)),
        **dict.fromkeys("vw", arrays(dtype, 1, layouts, **options)),
        **dict.fromkeys("xy", scalars(dtype)),
        **dict.fromkeys(("axis", "other"), between(-rank - 1, rank)),
        **dict.fromkeys("mn", SMALL),
        **dict.fromkeys("ijk", either(SMALL, PLACES)),
        **dict.fromkeys("ft", FLOATS),
        "z": arrays(dtype, 0),
        "mask": arrays("?", rank, layouts, **whole),
        "flags": arrays("?", 1, layouts, **whole),
        "at": arrays("i8", 1, layouts, **whole),
        "counts": arrays("i8", 1, layouts, contents=["counts"]),
        "whole": either(SMALL, INTS),
        "size": SIZES,
        "p": BOOLS,
    }


UFUNCS = """
    np.`abs sign negative positive square reciprocal conj floor ceil trunc invert logical_not isnan
        isinf isfinite`(x)
    np.`add subtract multiply divide floor_divide mod fmod gcd lcm left_shift right_shift
        bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor equal not_equal less
        less_equal greater greater_equal maximum minimum fmax fmin`(x, y)
    np.`power float_power`(x, y)  # close
"""
REAL_UFUNCS = """
    np.`sqrt rint fabs signbit radians degrees deg2rad rad2deg`(x)
    np.`copysign heaviside`(x, y)
    np.`exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh
        arcsinh arccosh arctanh`(x)  # close
    np.`hypot arctan2 logaddexp`(x, y)  # close
    np.round(x, i)
    x.as_integer_ratio(), x.is_integer()
"""
SCALARS = """
    x `+ - * / // % < == & << >>` `y whole f p`
    `whole f` `- / // % >=` x
    x ** `y n`  # close
    divmod(x, y)
    `- ~ abs int float bool repr str`(x)
    x.item()
    x.astype(np.`int8 uint16 int32 uint32 int64 uint64 float32 bool`)
    type(x)(`whole f`)
    room = np.zeros(1, x.dtype); room[0] = `whole f np.int64(whole) np.float64(f)`; room[0]
    x.shape, x.ndim, x.size, x.itemsize, x.nbytes, x.T, x.real, x.imag, x.copy(), x.conjugate()
    x.dtype.char, x.dtype.kind, x.dtype.name, x.dtype.names, x.dtype.str, x.dtype.itemsize
    x.dtype.type(y), np.isscalar(x), np.iscomplexobj(x), np.real(x), x.tolist()
"""
FACTS = """
    np.`bool byte short intc long longlong ubyte ushort uintc ulong ulonglong single double`(whole)
    np.int64(whole).numerator, np.int8(n).denominator, np.float64(f).view(np.int64)
    np.float64(f).`hex is_integer`()
    np.float64.fromhex(f.hex())
    np.float64.from_number(f)  # 3.14
    np.finfo(np.float32).tiny, np.finfo(float).resolution, np.iinfo("i2").min, np.iinfo(int).max
    np.can_cast("i8", "f4"), np.issubdtype(x.dtype, np.floating), np.dtype("u2") == np.uint16
    np.promote_types("i1", "u1").name, np.result_type(x, n).name
    inside(np.errstate(all="ignore"), lambda: x / y)
    made = np.zeros(n, BODY); made[i] = f, whole; made, made["at"], made[i].item(), made[i].dtype
    np.ones((2, size % 3), BODY)["count"][::-1]
    made = np.ones(2, BODY); made[i].copy()["count"], made[i].tolist(), isinstance(made[0], np.void)
"""
# Here `x` is a scalar, and `z` is an array with no axes.
WITHOUT_AXES = """
    `x z`.`sum prod max min any all mean var std argmax argmin argsort cumsum cumprod ravel squeeze
           nonzero diagonal trace round conjugate`()
    `x z`.`sum max mean argmax cumsum squeeze argsort take repeat clip`(axis)
    `x z`.swapaxes(axis, other)
    np.`transpose squeeze flip ravel copy sort zeros_like ascontiguousarray asfortranarray argwhere
        atleast_2d round median average ptp real`(`x z f`)
    np.`reshape tile broadcast_to`(`x z f`, `() n`)
    np.`roll expand_dims take diff`(`x z f`, axis)
    np.`dot outer inner append isclose`(`x z f`, y)
    np.where(p, `x z f`, y)
"""
CREATION = """
    np.`zeros ones`((size, n), x.dtype)
    np.zeros((m, n), order="F").T
    np.empty((m, n, 2)).shape, np.empty_like(a).shape
    np.full((m, n), `f whole`, x.dtype)
    np.`zeros_like ones_like copy array asarray asanyarray ascontiguousarray asfortranarray`(a)
    np.full_like(a, whole)
    np.array([v, w])
    np.array([[x, f], [n, p]])
    np.fromiter(v, x.dtype, n)
    np.arange(m, n * 3, i)
    np.arange(m * 0.3, n, `0.7 -0.25`)
    np.arange(m * n).reshape(m, n)
    np.linspace(f, t, n, p)
    np.linspace(m, f, n, retstep=True)
    np.eye(m, n, i), np.identity(n, x.dtype)
    np.fromfunction(lambda row, column: row - column, (m, n))
"""
VIEWS = """
    a[`i i:j:k ::k,None ...,i:j None,...,i () ...`]
    a[i, j]
    a.T, a.real, a.view(), a.shape, a.ndim, a.size, a.nbytes, a.itemsize, a.dtype == x.dtype
    a.flags.c_contiguous, a.flags.f_contiguous, a.flags.writeable, np.shape(a), np.ndim(a)
    a.ctypes.data == a.T.ctypes.data
    np.size(a, axis)
    a.mT
    a.`ravel flatten copy squeeze conj tolist item tobytes transpose`()
    a.`ravel flatten`("F")
    a.item(i)
    a.flat[i], list(a.flat)
    a.reshape(`-1 (m,n) (n,-1,m)`)
    np.reshape(a + a, (n, -1))[1:]
    a.astype(x.dtype)[::-1].T
    np.reshape(a, (m, -1), order="F")
    np.`ravel transpose matrix_transpose linalg.matrix_transpose flip fliplr flipud atleast_1d
        atleast_2d atleast_3d`(a)
    np.`swapaxes moveaxis`(a, axis, other)
    np.`expand_dims squeeze flip`(a, axis)
    np.broadcast_to(a, (n, *a.shape))
    np.rot90(a, i)
    np.`split array_split`(a, n, axis)
    np.`hsplit vsplit`(a, [i, j])
    np.lib.stride_tricks.sliding_window_view(a, n, axis)
    np.ix_(at, flags)
    list(np.ndenumerate(a)), list(np.ndindex(a.shape))
    `len bool repr`(a)
    `float int`(a[i, j, ...])
"""
MATRICES = """
    np.`diagonal diag trace`(a, i)
    np.diag(v, n)
    np.fill_diagonal(a, whole)
"""
INDEXING = """
    a[`mask at flags ...,at at,counts`]
    `a v`[mask.astype(int)]
    a[i:j:k] = `whole b[i:j:k] a[::-1][i:j:k]`
    a[`mask at`] = x
    a[at] = b[at]
    a.fill(f)
    np.take(a, at)
    np.`nonzero argwhere flatnonzero count_nonzero`(a)
    np.where(mask, a, whole)
    np.unravel_index(i, (m, n))
    np.copyto(a, b)
"""
ELEMENTWISE = """
    a `+ // <` b
    a * v - whole
    a += `b v a.T`; a
    np.subtract(a, b[::-1], out=b)
    np.maximum(a, b)
    np.clip(a, x, y)
    a.clip(whole, None)
    a.astype(np.`int32 uint8`)
    np.`isclose allclose array_equal`(a, b)
    x in a
    np.vectorize(lambda item: item > n)(a)  # overflows
"""
REAL_ELEMENTWISE = """
    np.exp(a)  # close
    a ** f  # close
    np.`round around`(a, n)
"""
REDUCTIONS = """
    np.`sum max argmin mean var`(a)
    np.`sum prod min argmax any all mean std cumsum ptp count_nonzero`(a, axis)
    np.amax(a, axis, keepdims=True, initial=x), np.amin(v, initial=x)
    np.cumprod(a)
    np.average(a, axis, b)
    np.add.`reduce accumulate`(a, axis)
    np.subtract.outer(v, w)
    np.linalg.norm(a, n, axis)  # close
    np.apply_along_axis(lambda row: row[::-1], axis, a)
"""
JOINING = """
    np.`concatenate stack`((a, b), axis)
    np.`vstack hstack dstack column_stack`((a, b))
    np.append(a, x)
    np.roll(a, i)
    np.`roll repeat diff`(a, n, axis)
    np.tile(a, (m, n))
    np.meshgrid(v, w)
    np.`sort argsort`(a, axis)
    a.sort(axis)
    np.sort(v).searchsorted(x)
    np.argsort(v, kind="stable")
    np.searchsorted(np.sort(v), `x w`, "right")
"""
OPTIONS = """
    np.array(`a [f,t]`, ndmin=3)
    np.array(a, order="F", ndmin=3)
    np.zeros_like(a, shape=(m, n))
    a.astype(np.int8, "C"), a.copy("K"), a.astype(x.dtype, copy=False)
    np.full((m, n), v)
    np.arange(m, whole % 300, dtype=np.int8)
    np.linspace(m, n * 3, size % 2**61, dtype=`int np.float32 float`)
    np.ones((m, n)).view(np.int32)
    np.round(at.reshape(-1, 1) * counts, n), np.round(at[::-1])
    np.`sum mean var`(a, (axis, other), keepdims=True)
    np.std(a, axis, ddof=n)
    np.sum(a, axis, np.float32, initial=whole)
    np.linalg.norm(a, `1 np.inf "fro"`)  # close
    np.concatenate([a] * n, axis)
    np.concatenate((a, v), None), np.sort(a, None)
    np.isclose(a, whole, f, t, equal_nan=True)
    np.where(mask)
    np.take(a, `at i`, axis)
    np.roll(a, (m, n), (0, 1)), np.repeat(v, counts)
    np.meshgrid(v, at, w, indexing="ij")
    np.`fmax fmin`(v, w)
"""
# Arguments of a rarer class, on a narrow dtype, where a scalar need not fit.
ARGUMENTS = """
    np.`split array_split`(a, n / 2)
    np.rot90(a, n / 2), np.flip(a, (0, -1))
    np.stack(deque([v, w])), np.max(deque([m, n]))
    np.concatenate((v, `f whole`), axis=None)
    np.moveaxis(a[None], [axis, other], [m, 0]).shape
    np.expand_dims(a, (axis, n)), np.size(a, other)
    np.squeeze(a[:1, None], (axis, other))
    np.prod(v, initial=None), np.add.accumulate(v, None)
    np.clip(v, `f np.int64(n) None`, whole)
    np.clip(flags, p, None, out=flags)
    np.clip(v, n)  # raises
    np.fill_diagonal(a, `np.int64(whole) v`)
    a.flat[i] = whole
    a[`mask at`] = np.int64(whole)
    a[a > n] = np.float64(f)
    a[i, flags] = v[None, :1]
    a[`p i,np.bool_(p)`]
    z[z > 0] = x
"""
# These have small whole numbers, so that the order of the sums cannot show.
PRODUCTS = """
    np.`dot matmul`(a, b) + 0
    a @ v + 0, a.dot(v) + 0
    np.`inner vdot outer cross`(a, b) + 0
    np.linalg.norm(a)
"""
IN_NUMPY = """
    np.`median nanmax nanmin nanmean nanmedian nanprod nanstd nansum nanvar nanargmax nanargmin
        nancumsum nancumprod unique nan_to_num fix isneginf isposinf sinc unwrap gradient trapezoid
        corrcoef cov diagflat ediff1d tril triu lexsort histogram histogram_bin_edges
        diag_indices_from tril_indices_from triu_indices_from frexp fft.fftshift`(a)
    np.`array_equiv isin intersect1d union1d setdiff1d setxor1d kron tensordot`(a, b)
    np.`convolve correlate digitize histogram2d polyadd polysub polymul polyval`(v, w)
    np.`partition argpartition pad delete`(a, n)
    np.`percentile nanpercentile quantile nanquantile`(a, n / 4)
    np.`polyder polyint vander resize`(v, n)
    np.`bartlett blackman hamming hanning tri diag_indices tril_indices triu_indices fft.fftfreq`(n)
    np.`geomspace logspace`(f, t, n)
    np.kaiser(n, f), np.indices((m, n)), np.bincount(counts), np.unpackbits(np.packbits(flags))
    np.histogram(a, v)
    own = np.sort(v); np.histogram(a, own[1:])[1], np.polyder(own, n), own
    np.nan_to_num(a, copy=False)
    np.interp(a, v, w)
    np.insert(v, i, x)
    np.polyfit(np.arange(len(at)), at, 1)
    np.compress(flags, a, axis), a.compress(flags)
    a.argpartition(n), counts.choose([v, w, v])
    a.put(at, v)
    np.extract(mask, a), np.select([mask], [a])
    np.choose(counts, [v, w, v])
    np.take_along_axis(v, at, 0)
    np.ravel_multi_index((counts, at), (3, n))
    np.unravel_index(counts, (m, n))
    np.einsum("ij,kj", a, b)
    np.r_[v, x], np.mgrid[m:n, 0:2]
    np.put(a, at, v)
    np.putmask(a, mask, v)
    a.partition(n, axis)
    np.add.at(v, at, x)
    np.add.reduceat(v, at)
"""
LINEAR_ALGEBRA = """
    np.linalg.`cholesky cond det eig eigh eigvals eigvalsh inv matrix_norm matrix_rank pinv qr
               slogdet svd svdvals vector_norm`(a)
    np.linalg.`solve lstsq tensorsolve`(a, v)
    np.linalg.matrix_power(a, n)
    np.linalg.multi_dot([a, b, a])
"""
_DRAWS = """
    {0}.`chisquare exponential geometric pareto poisson rayleigh standard_gamma standard_t weibull
         zipf`(f)
    {0}.`beta gamma laplace logistic lognormal normal uniform vonmises`(f, t, n)
    {0}.`binomial negative_binomial`(n, f)
    {0}.`random standard_cauchy standard_exponential standard_normal`((m, n))
    {0}.`choice permutation shuffle dirichlet`(v)
    {0}.triangular(f, t, n + 9.0)
    {0}.multinomial(n, [0.25, 0.75])
    {0}.multivariate_normal([f, t], [[1.0, 0.0], [0.0, 1.0]])
"""
_OLD_DRAWS = """
    {0}.`rand randn random_sample`(n)
    {0}.randint(m, n, 2)
"""
# NumPy reuses a temporary of 256 KiB or more, which shows in the order of the result.
TEMPORARIES = """
    (a * 2) `+ - / <` b
    b `+ - *` (a * 2)
    (a - 1) * (b - 1) + a
    np.`copy asfortranarray`(a) + b
    kept = a * 2; kept + b, [kept][0] + b
    a.astype("f4") + b
    doubled(a) + b
    a.T[:2] @ (b * 2) + 0, a.T + b.T, (a * 2) ** 2 % (b + 9)
    ((a.T * 2) @ b)[0] + 0, (a * 0) ** (b * b)
"""
GENERATORS = """
    rng.integers(m, n, 2), np.random.default_rng(n).random(), np.random.RandomState(n).rand()
    old.seed(n); old.rand(m), old.randn(), old.random_sample(), old.randint(m, n)
"""
_DRAWING = _pools("f8", 1, contents=["counts"], longest=9) | {
    **dict.fromkeys("ft", values(0.5, 0.0, -1.0, 1.0, 2.5, float("nan"))),
    "rng": between(0, 9).into("np.random.default_rng({})"),
    "old": between(0, 9).into("np.random.RandomState({})"),
}
_LARGE = Pool(
    f"laid('f8', (200, {columns}), {layout!r}, 'whole', 0)"
    for columns in (163, 164)
    for layout in ("fortran", "c")
)
_SEEDED = (_DRAWS + _OLD_DRAWS).format("np.random.seed(n + 2); np.random")


def _on_arrays(name, text, tested, dtypes=_DTYPES, ranks=(0, 1, 2, 3), calls=100, **options):
    """A long run has each dtype at rank 2, and each rank both with gaps and without."""
    kinds = [(dtype, 2, "strided") for dtype in dtypes]
    kinds += [(dtypes[0], rank, "strided") for rank in ranks]
    kinds += [(dtypes[0], rank, "packed") for rank in ranks if rank]
    for dtype, rank, layout in dict.fromkeys(kinds):
        kind = f"{dtype}-{rank}d-{layout}"
        pools = _pools(dtype, rank, PACKED if layout == "packed" else STRIDED, **options)
        tier = "long" if kind != tested else "default" if name == "joining" else "thorough"
        yield Table(f"np-{name}-{kind}", text, pools, calls, tier, must_succeed=kind == tested)


def _on_scalars(name, text, tested, others):
    for dtype in (*tested, *others):
        tier = "thorough" if dtype in tested else "long"
        yield Table(f"np-{name}-{dtype}", text, _pools(dtype, 0), 150, tier, must_succeed=False)


TABLES = [
    *_on_scalars("ufuncs", UFUNCS, ["f8", "i1", "u8"], ["f4", "i8", "u1"]),
    *_on_scalars("real-ufuncs", REAL_UFUNCS, ["f8"], ["f4"]),
    *_on_scalars("scalars", SCALARS, ["f4", "u1"], ["f8", "i8", "i1", "u8", "?"]),
    *_on_scalars("without-axes", WITHOUT_AXES, ["f8"], ["i1"]),
    Table("np-facts", FACTS, _pools("f8", 0), 100),
    *_on_arrays("creation", CREATION, "f8-2d-strided", ["f8", "u1"], [3]),
    *_on_arrays("views", VIEWS, "f8-2d-strided", ["f8"], longest=17),
    *_on_arrays("matrices", MATRICES, "i8-2d-strided", ["i8", "f4"], [2], longest=17),
    *_on_arrays("indexing", INDEXING, "f8-2d-strided", ["f8", "u1", "?"]),
    *_on_arrays("elementwise", ELEMENTWISE, "f8-2d-strided"),
    *_on_arrays("real-elementwise", REAL_ELEMENTWISE, "f8-1d-packed", ["f8", "f4"], [1]),
    *_on_arrays("reductions", REDUCTIONS, "f8-2d-strided"),
    *_on_arrays("joining", JOINING, "f8-2d-strided", ["f8", "i1"]),
    *_on_arrays("options", OPTIONS, "f8-2d-strided", ["f8"], [2], longest=70),
    *_on_arrays("arguments", ARGUMENTS, "i1-2d-strided", ["i1", "f4"], [2], longest=9),
    *_on_arrays("products", PRODUCTS, "f8-2d-strided", contents=["whole"], longest=70),
    *_on_arrays("routines", IN_NUMPY, "f8-2d-strided", ["f8", "i8"], [2], 40, longest=17),
    *_on_arrays(
        "linalg", LINEAR_ALGEBRA, "f8-2d-strided", ["f8"], [2], contents=["whole"], longest=9
    ),
    Table("np-temporaries", TEMPORARIES, dict.fromkeys("ab", _LARGE), 10),
    Table("np-random", _DRAWS.format("rng") + GENERATORS, _DRAWING, 30),
    Table("np-random-shared", _SEEDED, _DRAWING, 30),
]
