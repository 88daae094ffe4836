"""A grammar of `unboxed.simd`, whose oracle is its own uncompiled form. See `notation.py`.

Each program has one width, one lane type for ints and one for floats.
"""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

PRELUDE = """
import numpy as np
from unboxed import simd
"""

_WHOLE = [f"'{sign}int{bits}'" for bits in (8, 16, 32, 64) for sign in ("", "", "u")]
SETTINGS = {
    "width": ["1", "3", "4", "4", "8", "8", "13", "16", "33"],
    "whole": _WHOLE,
    "other": _WHOLE,
    "real": ["'float32'", "'float64'"],
}

_RUN = "np.array([$int, $int, $int, $int, $int, $int, $int] * 10)"
_REAL_RUN = "np.array([$float, $float, $float, $float, $float] * 14)"
LITERALS = {
    **{k: grammar.LITERALS[k] for k in ("bool", "small", "operator", "relation")},
    "start": ["0", "1", "5", "37", "60", "-40"],
    "bitwise": ["&", "|", "^"],
    "fold": ["sum", "prod", "min", "max"],
    "counts": [f"{_RUN}.astype($whole)"],
    "array": [f"{_REAL_RUN}.astype($real)"],
    "wholes": ["(simd.arange($width) * $int + $int).astype($whole)"],
    "reals": ["(simd.arange($width).astype($real) * $float + $float)"],
    "mask": ["(simd.arange($width) % 3 $relation $small)"],
    "places": ["simd.arange($width)"],
}
ARGUMENTS = "int float bool counts array wholes reals mask".split()
VARIABLES = ARGUMENTS
ALWAYS = ["int", "bool", "wholes", "mask", "counts"]
ALIASES = {kind: ["{}", "{}[1:]"] for kind in ("counts", "array")}
IS_FLAT = True

EXPRESSIONS = {
    "int": ["int($wholes[@int % $width])", "$wholes.$fold()", "$mask.first()", "$mask.sum()"],
    "float": ["$reals[@int]", "$reals.$fold()"],
    "bool": ["$mask.any()", "$mask.all()", "(@int $relation $small)"],
    "start": ["@int", "(@int % 40)", "(@int % 80 - 10)"],
    "places": lines("""
        (simd.arange($width) * $small + $start)
        ($start - simd.arange($width))
        ($wholes.astype('int64') % 71)
        $wholes.astype('int64')
    """),
    "wholes": lines("""
        simd.load(@counts, $start, $width)
        simd.load(@counts, $start, mask=$mask, fill=$wholes)
        simd.gather(@counts, $places)
        simd.gather(@counts, $places, $mask)
        simd.expand(@counts, $start, $mask, $small)
        simd.load(simd.pointer(@counts, space=1), $small, mask=$mask)
        simd.gather(simd.pointer(@counts), $wholes.astype('int64') % 60, $mask)
        simd.splat($int, $width, $whole)
        ($wholes $operator $wholes)
        ($wholes $operator $int)
        ($wholes $bitwise $wholes)
        ($wholes // ($wholes | 1))
        ($wholes % $wholes)
        ($wholes << $wholes)
        ($wholes >> $wholes)
        ($wholes >> $small)
        (~$wholes)
        abs($wholes)
        simd.minimum($wholes, $wholes)
        simd.maximum($wholes, $small)
        simd.select($mask, $wholes, $wholes)
        simd.shuffle($wholes, $places % $width)
        simd.shuffle($wholes, $places, $wholes)
        $wholes.replace(@int, $small)
        $wholes.astype($other).astype($whole)
        ($wholes.view('uint8') + 129).view($whole)
        $reals.astype($whole)
        $mask.astype($whole)
    """),
    "reals": lines("""
        simd.load(@array, $start, $width)
        simd.load(@array, $start, mask=$mask, fill=$float)
        simd.gather(@array, $places, $mask)
        ($reals $operator $reals)
        ($float $operator $reals)
        ($reals / $reals)
        (-$reals)
        abs($reals)
        simd.sqrt($reals)
        simd.floor($reals)
        simd.fma($reals, $reals, $reals)
        simd.minimum($reals, $reals)
        simd.maximum($reals, $reals)
        simd.select($mask, $reals, $float)
        $wholes.astype($real)
    """),
    "mask": lines("""
        ($wholes $relation $wholes)
        ($wholes $relation $small)
        ($reals $relation $reals)
        (simd.arange($width) + $start < len(@counts))
        ($mask $bitwise $mask)
        (~$mask)
    """),
}

SIMPLE = lines("""
    !wholes = $wholes
    !wholes $operator= $wholes
    !reals = $reals
    !mask = $mask
    !int = $int
    !float = $float
    simd.store(@counts, $start, $wholes)
    simd.store(@counts, $start, $wholes, $mask)
    simd.store(@array, $start, $reals, $mask)
    simd.scatter(@counts, $places, $wholes)
    simd.scatter(@array, $places, $reals, $mask)
    simd.scatter(simd.pointer(@counts, space=3), $places % 60, $wholes, $mask)
    !int = simd.compress(@counts, $start, $wholes, $mask)
    !int = simd.compress(simd.pointer(@array, space=1), $small, $reals, $mask)
""")

COMPOUND = paragraphs("""
if $bool: BLOCK

for ?int1 in range(2): LOOP

for ?int1 in range(0, 70, max($width, 13)):
    ?mask2 = simd.arange($width) + ?int1 < 69
    simd.store(@counts, ?int1, simd.load(@counts, ?int1, mask=?mask2) $operator $$wholes, ?mask2)
""")

OUTERMOST = [*COMPOUND, *SIMPLE]
