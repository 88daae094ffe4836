"""The general grammar: its kinds of value, and where its rules are. See `notation.py`."""

from fuzz import expressions, prelude, statements
from fuzz.notation import lines

PRELUDE = prelude.PRELUDE
EXPRESSIONS = expressions.EXPRESSIONS
SIMPLE = statements.SIMPLE
COMPOUND = OUTERMOST = statements.COMPOUND

EDGES = [2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63, 2**62, -(2**62), 2**53 + 1, 2**32, 2**31 - 1]
SMALL = [0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 10, 64, 255, -1, -1, -2, -3, -7]
FLOATS = ["0.0", "-0.0", "0.5", "1.0", "-1.5", "2.25", "0.1", "3.0", "-7.75"]
FLOAT_EDGES = ["1e308", "5e-324", "9007199254740992.0", "-9.223372036854776e18", "1e999"]
TEXTS = ["", "a", "b", "ab", "a b", "12", "-7", "banana", "a longer text", "é", "日本a", "a😀"]

#: How each kind is written with no variables: in arguments, and where an expression must end.
LITERALS = {
    "bool": ["True", "False"],
    "small": ["0", "1", "2", "3", "4", "5"],
    "index": ["0", "0", "1", "-1", "2"],
    "step": ["1", "2", "3", "-1", "-2"],
    "number": ["$int", "$float", "$int", "$float", "$bool"],
    "maybe": ["$int", "None"],
    "anything": ["$int", "$float", "$bool", "None", "$text", "$pair", "$vec", "$cell", "$ints"],
    "pair": ["($int, $int)"],
    "row": ["tuple($ints)"],
    "ints": [f"[{', '.join(['$int'] * size)}]" for size in (1, 3, 6, 6, 9, 9)],
    "floats": [f"[{', '.join(['$float'] * size)}]" for size in (2, 6, 9)],
    "texts": ["[$text, $text, $text]"],
    "things": ["[$anything, $anything, $anything]"],
    "grid": ["[$ints, $ints, $ints]"],
    "table": ["{$small: $int}", "{0: $int, 1: $int, 2: $int, 3: $int, 4: $int, $int: $int}"],
    "groups": ["{'a': $ints, $text: $ints}"],
    "set": ["{$small, $int}"],
    "atlas": ["{$pair: $cell, (0, 0): $cell}"],
    "queue": ["deque($ints)"],
    "tree": ["Leaf($int)", "Fork(Leaf($int), Leaf($int))", "Marked($int, $text)"],
    "tally": ["Tally($int)"],
    "tallies": ["[$tally, $tally, $tally]"],
    "colour": ["Colour.RED", "Colour.GREEN", "Colour.BLUE"],
    "box": ["Box($anything)"],
    "vec": ["Vec($int, $float)"],
    "span": ["Span($int, $int)"],
    "cell": lines("""
        Cell($int)
        Cell($int)
        holding(Cell($int), $ints)
        looped(Cell($int, Cell($int)))
        Cell($int, Cell($int))
        Cell($int, Cell($int))
    """),
    "link": ["$cell", "None"],
    "cells": ["[$cell, $cell]"],
    "shape": ["Base($int)", "Left($int)", "Right($int, $float)"],
    "function": ["abs", "(lambda v: v + $int)"],
    "stream": ["iter($ints)"],
    "range": ["range($small)"],
    "error": ["ValueError", "KeyError", "IndexError", "Trouble"],
    "caught": lines("""
        Exception
        Exception
        LookupError
        IndexError
        ArithmeticError
        Trouble
        (ValueError, TypeError)
        (IndexError, ZeroDivisionError)
    """),
    "operator": ["+", "+", "-", "-", "*"],
    "relation": ["<", "<=", ">", ">=", "==", "!="],
}

#: The kinds that variables can have. Arguments have the same types in every call.
ARGUMENTS = "int float bool text pair ints floats texts grid table groups set vec span".split()
ARGUMENTS += "cell cells queue colour atlas tally tallies".split()
VARIABLES = ARGUMENTS + "number maybe anything row things link shape function stream box".split()
VARIABLES += ["tree"]
ALWAYS = ["int", "bool"]
ALIASES = {
    kind: ["{}"] for kind in "ints floats table cell cells grid groups set queue tally".split()
}
SETTINGS = {}
#: Whether programs are one function, with loops only at the top of it.
IS_FLAT = False
