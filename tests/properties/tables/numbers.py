"""`int`, `float` and `complex`, with `math`, `cmath` and `statistics`, to the last bit."""

from properties.notation import Table
from properties.pools import (
    BOOLS,
    COMPLEXES,
    FLOATS,
    INTS,
    ORDERED,
    SMALL,
    between,
    either,
    lists,
    values,
)


def _near_tie(rng, theme):
    """Now and then, libm's `pow` rounds a square the other way."""
    return next((x for x in (rng.random() for _ in range(500)) if x**2 != x * x), 0.5)


NUMBERS = either(SMALL, FLOATS, BOOLS, INTS)
POOLS = {
    **dict.fromkeys(("i", "j", "k", "modulus"), INTS),
    **dict.fromkeys("xyt", FLOATS),
    **dict.fromkeys("zw", COMPLEXES),
    **dict.fromkeys("pq", BOOLS),
    **dict.fromkeys("mn", between(-22, 68)),
    **dict.fromkeys(("xs", "ys"), lists(FLOATS, [1e16, 1.0, 1e-100], [1e100, 1.0, -1e100], [-0.0])),
    **dict.fromkeys(("mixed", "others"), lists(NUMBERS, [0.1] * 10, [1, 2, 4])),
    "ints": lists(either(SMALL, INTS)),
    "zs": lists(either(COMPLEXES, FLOATS, SMALL)),
    "data": lists(either(SMALL, ORDERED)),
    "near_tie": values(0.5, make=_near_tie),
    "size": between(-1, 9),
    "order": values("big", "little", "other"),
    "square": values(0, make=lambda rng, _: rng.randrange(3037000500) ** 2 + rng.randint(-1, 1)),
}

OPERATORS = """
    `i x` `+ - * / // % < <= == != > >=` `j y`
    `divmod min max`(`i x`, `j y`)
    i `& | ^` j
    i `<< >> **` n
    x ** `y n`
    `- + abs bool int float round`(`i x`)
    ~i, i // 7, i % 7, i // 8, i % 8, i // -3, i % -3, i // 1, divmod(i, 10)
    i ** 3
    pow(i, j, k)
    round(`i x`, n)
    round(x, ndigits=2)
    i.`bit_length bit_count as_integer_ratio conjugate`()
    i.real, i.imag, i.numerator, i.denominator, x.real, x.imag
    x.`is_integer as_integer_ratio conjugate`()
    i.is_integer()  # 3.12
    sum(mixed), sum(mixed, 0.1), sum(iter(mixed), True)  # overflows
"""
# These are exact although a part of them may leave 64 bits.
WIDE = """
    i * j `% // &` k
    (i `+ -` j) `% //` k
    i * j >> (k & 127)
    (i << (j & 63)) % k
    i * j & 0xFFFFFFFF, i * j < k - i, i + j == k, i * i >= j * k
    (i * j + k) % modulus
    (i * (j >> 32) - k * k) // modulus
    (i * j * k + (i << 70) - j) & 0xFFFFFFFFFF
    ((i >> 30) * (j >> 20) * (k >> 20)) % modulus
    (i + (j & 255) * (k or 0.5) - 1) % modulus
"""
CONSTANT_POWERS = """
    `x near_tie` ** `2 3.0 8 -1 -2`
    abs(x) ** `0.5 -1.5`
    math.pow(x, 2.5)
"""
BOOLEANS = """
    p `+ - * / // % ** << >> & | ^ < ==` `q n`
    x `+ / ** <` p
    `- + ~ abs int float round repr hex`(p)
    p.`bit_length bit_count as_integer_ratio conjugate to_bytes`()
    p.real, p.imag, p.numerator, p.denominator, round(p, -1), divmod(n, p), max(p, n)
    math.`sqrt floor ceil trunc isqrt factorial gcd`(p)
"""
MATH = """
    math.`sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc gamma lgamma exp exp2
          expm1 log log2 log10 log1p sqrt cbrt fabs degrees radians ulp floor ceil trunc isfinite
          isinf isnan modf frexp`(x)
    math.`pow atan2 copysign fmod remainder nextafter hypot log isclose`(x, y)
    math.isclose(x, y, rel_tol=t, abs_tol=0.5)
    math.`gcd lcm`(i, j)
    math.`comb perm`(m, n)
    math.`comb perm`(i, size)
    math.`factorial perm`(n)
    math.`isqrt log log2 log10 sqrt floor gamma isnan`(i)
    math.isqrt(square)
    math.ldexp(x, `i n`)
    math.gcd(i, 12, 18), math.gcd(), math.lcm(i, 7, 0), math.lcm()  # overflows
    math.`fsum prod`(xs)
    math.prod(ints, start=2)  # overflows
    math.hypot(*xs)
    math.dist(xs, ys)
    math.dist((x, y, 1), (t, 2, n))
    math.sqrt(None)  # raises
    math.`gcd factorial isqrt`(x)  # raises
    math.sumprod(mixed, others)  # 3.12 overflows
    math.nextafter(x, y, steps=n)  # 3.12
    math.fma(x, y, t)  # 3.13
"""
COMPLEX = """
    z `+ - * / ** ==` `w x n`
    x `+ - * / ** !=` z
    z ** 2, z * 1j
    `- + abs bool repr complex`(z)
    z.conjugate(), z.real, z.imag, f"{z:.2f}"
    complex(`x z`, `y w`)
    `float complex`.from_number(x)  # 3.14
    sum(zs), sum(zs, 0.1j)
    {1: "one", 2j: "two"}.get(z)
    z < w  # raises
    float(z)  # raises
    cmath.`sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh phase
           polar isnan isinf isfinite`(z)
    cmath.`sqrt log`(x)
    cmath.`log isclose`(z, w)
    cmath.isclose(z, w, rel_tol=x)
    cmath.rect(x, y)
"""
STATISTICS = """
    statistics.`mean fmean`(`mixed ints xs`)
    statistics.fmean(iter(xs), ys)
    statistics.`median median_low median_high mode multimode`(data)
    statistics.`variance pvariance stdev pstdev geometric_mean harmonic_mean`(data)
    statistics.`variance pstdev`(data, x)
"""

TABLES = [
    Table("operators", OPERATORS, POOLS, 600, "default"),
    Table("exact", WIDE + CONSTANT_POWERS, POOLS, 1500, "default"),
    Table("booleans", BOOLEANS, POOLS),
    Table("math", MATH, POOLS, 600, "default"),
    Table("complex", COMPLEX, POOLS, 600),
    Table("statistics", STATISTICS, POOLS, 600),
]
