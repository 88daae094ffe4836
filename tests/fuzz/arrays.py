"""A third grammar, of whole-array NumPy: expressions that fuse, views, masks and reductions.

See `notation.py`. The arrays of one call mostly have one size, and often share memory. Functions
whose last places may differ are left out, so that every result must be exact.
"""

from fuzz import grammar
from fuzz.notation import lines, paragraphs

PRELUDE = grammar.PRELUDE

_NOISE = "np.random.default_rng($seed).normal(0, $spread, {})"

LITERALS = {
    **{kind: grammar.LITERALS[kind] for kind in ("bool", "small", "relation")},
    "seed": [str(seed) for seed in range(99)],
    "spread": ["0.5", "3", "1000"],
    "index": ["0", "1", "-1", "3"],
    "axis": ["0", "1", "-1"],
    "arithmetic": ["+", "-", "*"],
    "bitwise": ["&", "|", "^"],
    "total": ["sum", "sum", "sum", "mean", "max", "min", "prod", "var"],
    "part": ["1:", ":-1", "::-1", ":", "::2"],
    "reals": [_NOISE.format("2 * $size") + ".astype($real_type)$view"],
    "wholes": [_NOISE.format("2 * $size") + ".astype(int).astype($whole_type)$view"],
    "flags": [f"({_NOISE.format('$size')} > 0)"],
    "table": [_NOISE.format("($rows, $size)") + ".astype($real_type$layout"],
}
#: These are chosen once for a program, so that all of its calls have the same types.
SETTINGS = {
    "size": ["1", "5", "9", "140", "1100"],
    "rows": ["1", "3", "17"],
    "whole_type": ["'int64'", "'int64'", "'int32'", "'uint8'", "'int16'"],
    "real_type": ["'float64'", "'float64'", "'float32'"],
    "view": [".reshape(2, -1)[0]", ".reshape(2, -1)[1]", "[::2]", "[::-2]"],
    "layout": [")", ")", ", order='F')", ")[::-1]", ")[:, ::-1]"],
}
ALIASES = {kind: ["{}", "{}[:]", "{}[::-1]"] for kind in ("reals", "wholes", "flags", "table")}

ARGUMENTS = "int float bool reals wholes flags table".split()
VARIABLES = ARGUMENTS
ALWAYS = ["int", "bool", "float", "reals", "flags"]
IS_FLAT = True

EXPRESSIONS = {
    "int": ["$small", "int(np.count_nonzero($flags))", "int($wholes.sum())"],
    "bool": ["bool($flags.any())", "bool($flags.all())"],
    "index": ["$small", "1"],
    "float": lines("""
        float($reals.$total())
        float($reals[$flags].$total())
        float($table.$total())
        float($wholes.mean())
        float(@reals[$index])
    """),
    "reals": lines("""
        ($reals $arithmetic $reals)
        ($reals $arithmetic $reals)
        ($reals $arithmetic $float)
        ($float $arithmetic $reals)
        ($reals $arithmetic $wholes)
        ($reals * $flags)
        ($reals / $reals)
        ($reals % 3)
        ($reals ** 2)
        (-$reals)
        (abs($reals) ** 0.5)
        ($reals - $reals.$total())
        ($reals + $reals[$flags].sum())
        np.floor($reals)
        np.maximum($reals, $reals)
        np.where($flags, $reals, $float)
        np.clip($reals, -1, $float)
        np.add($reals, 1, @reals)
        $reals[::-1]
        $reals.cumsum()
        $table.$total(axis=0)
        @table[$index]
    """),
    "wholes": lines("""
        ($wholes $arithmetic $wholes)
        ($wholes $arithmetic $small)
        ($wholes $bitwise $wholes)
        ($wholes // $wholes)
        ($wholes % 7)
        ($wholes >> 1)
        ($wholes + $flags)
        np.minimum($wholes, $int)
        np.where($flags, $wholes, 1)
        $flags.astype(int)
    """),
    "flags": lines("""
        ($reals $relation $reals)
        ($reals $relation $float)
        ($wholes $relation $int)
        ($flags $bitwise $flags)
        (~$flags)
        np.isnan($reals)
        ($table > 0).any(axis=0)
    """),
    "table": lines("""
        ($table $arithmetic $table)
        ($table $arithmetic $reals)
        ($table $arithmetic $float)
        ($table - $table.$total(axis=$axis, keepdims=True))
        ($table / $table[:, :1])
        np.where($table > 0, $table, $reals)
        abs($table)
        $table[::-1]
        ($table.T * 2).T
    """),
}

SIMPLE = lines("""
    @reals[:] = $reals
    @reals[1:] = @reals[:-1] $arithmetic $reals[1:]
    @reals[$part] = $reals[$part] * 2
    @reals $arithmetic= $reals
    @reals[::-1] $arithmetic= $reals
    @reals[$flags] = $float
    @reals[$flags] += 1
    @wholes[:] = $wholes
    @wholes $arithmetic= $wholes
    @flags $bitwise= $flags
    @table[$index] = $reals
    @table[...] = $table
    @table $arithmetic= $table
    @table[$table > 0] = $float
    print($float)
    print($float)
    print($reals.tolist())
    print($reals[$flags].tolist())
    print($wholes.tolist())
    print($table.$total(axis=$axis).tolist())
    print($table[$table > 0].sum())
    print(($table * 2).flags.c_contiguous)
""")

COMPOUND = paragraphs("""
if $bool: BLOCK

for ?int1 in range(2): LOOP
""")

OUTERMOST = [*COMPOUND, *SIMPLE]
