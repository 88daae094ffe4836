"""The `%` formats that CPython compiles as it does an f-string."""

from __future__ import annotations

import ast
import re

_FIELD = re.compile(r"%%|(%[-+ #0]*\d{0,2}(?:\.\d{0,2})?)([sra])|%")


def converted_in_turn(node: ast.BinOp) -> tuple[str, list[tuple[int, ast.expr]]] | None:
    """If each operand becomes text before the next is evaluated: a format for those texts, and
    each operand after the code of its conversion."""
    match node:
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), ast.Tuple([_, _, *_] as operands)):
            letters = [field[2] for field in _FIELD.finditer(text) if field[0] != "%%"]
            is_starred = any(isinstance(operand, ast.Starred) for operand in operands)
            if len(letters) == len(operands) and all(letters) and not is_starred:
                plain = _FIELD.sub(lambda field: f"{field[1]}s" if field[2] else "%%", text)
                return plain, list(zip(map(ord, letters), operands, strict=True))
    return None
