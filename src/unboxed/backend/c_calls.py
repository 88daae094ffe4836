"""Emits both ends of a C call, under the convention that `layouts.conventions` works out.

On our side each argument is one word: the bits of a scalar, or the address of a record or of a
`long double`. A result of the first kind is a word too, and for one of the second kind the caller
gives an address to write it to.
"""

from __future__ import annotations

from collections.abc import Sequence

from unboxed.backend.data import ModuleData
from unboxed.backend.values import emits
from unboxed.backend.writer import Operands, Writer
from unboxed.ir import ops
from unboxed.ir.nodes import Block, Function, Instr, Value
from unboxed.layouts.c import LONG_DOUBLE, CScalar, CType, c_layout, scalar_on
from unboxed.layouts.conventions import CPrototype, Passing, Piece, convention_of
from unboxed.layouts.engine import Layouts, align_up

__all__ = ["CPrototype", "call", "receiver"]

_WIDEST_PIECE = 16


def call(w: Writer, prototype: CPrototype, address: Value, args: Sequence[Value]) -> Operands:
    """`args` are where a result in memory goes, and then the words. Gives the result's word."""
    convention, returned = convention_of(prototype, w.layouts.target), prototype.result
    room, *words = map(w.one, args)
    passed: list[tuple[Piece, str]] = []
    copy = _buffer(w, returned) if returned and not _is_word(returned) else ""
    if convention.result.indirect:
        passed.append((convention.result.pieces[0], copy))
    for held, passing, word in zip(prototype.arguments, convention.arguments, words, strict=True):
        passed += zip(passing.pieces, _to_pieces(w, held, passing, word), strict=True)
    text = _result_type(convention.result)
    if w.layouts.target.triple.startswith("x86_64"):
        # A variadic callee must be told how many vector registers are in use. Others do not mind.
        text += f" ({', '.join([*(piece.llvm for piece, _ in passed), '...'])})"
    text = f"call {text} {w.one(address)}({_listed(passed)})"
    pieces = () if convention.result.indirect else convention.result.pieces
    values = [w.let(text)] if pieces else []
    if not pieces:
        w.do(text)
    elif len(pieces) > 1:
        whole = f"{_result_type(convention.result)} {values[0]}"
        values = [w.let(f"extractvalue {whole}, {at}") for at in range(len(pieces))]
    if returned is None:
        return ["0"]
    if _is_word(returned):
        return [w.recast(values[0], pieces[0].llvm, "i64")]
    _store_pieces(w, pieces, values, copy)
    _copy(w, returned, w.recast(room, "i64", "ptr"), copy)
    return ["0"]


def receiver(name: str, prototype: CPrototype, layouts: Layouts, body: str) -> str:
    """A module with a C function that only calls `void body(ptr words)`, which it declares.

    The first word is for the result, which is zero unless `body` sets it.
    """
    w = Writer(Function(name, [Block()]), ModuleData(layouts, set()))
    convention, returned = convention_of(prototype, layouts.target), prototype.result
    params: list[tuple[Piece, str]] = []

    def receive(held: CType, passing: Passing) -> str:
        values = [w.fresh() for _ in passing.pieces]
        params.extend(zip(passing.pieces, values, strict=True))
        if _is_word(held):
            return w.recast(values[0], passing.pieces[0].llvm, "i64")
        start = values[0] if passing.indirect else _buffer(w, held)
        _store_pieces(w, () if passing.indirect else passing.pieces, values, start)
        return w.recast(start, "ptr", "i64")

    words = ["0"]
    if returned and not _is_word(returned):
        is_given = convention.result.indirect
        words = [receive(returned, convention.result if is_given else Passing(()))]
        size = c_layout(returned, layouts.target).size
        zeros = [f"ptr {w.recast(words[0], 'i64', 'ptr')}", "i8 0", f"i64 {size}", "i1 false"]
        w.intrinsic("memset", ["ptr", "i64"], "void", zeros)
    words += map(receive, prototype.arguments, convention.arguments)
    w.allocas.append(f"  %words = alloca [{len(words)} x i64]")
    for at, word in enumerate(words):
        w.do(f"store i64 {word}, ptr {w.at('%words', 8 * at)}")
    w.do(f"call void {w.data.function(body, 'void', ['ptr'])}(ptr %words)")
    result = _result_type(convention.result)
    whole = "poison" if result.startswith("{") else ""
    if returned and result != "void":
        values = _to_pieces(w, returned, convention.result, w.let("load i64, ptr %words"))
        for at, (piece, value) in enumerate(zip(convention.result.pieces, values, strict=True)):
            inserted = f"insertvalue {result} {whole}, {piece.llvm} {value}, {at}"
            whole = w.let(inserted) if len(values) > 1 else value
    w.do(f"ret {result} {whole}")
    extension = "".join(p.attributes for p in convention.result.pieces if result != "void")
    head = f"define {extension} {result} @{name}({_listed(params)}) {{"
    return "\n".join([head, *w.allocas, *w.lines, "}", w.data.text()])


def _is_word(held: CType) -> bool:
    return isinstance(held, CScalar) and held.llvm != LONG_DOUBLE


def _result_type(result: Passing) -> str:
    types = [] if result.indirect else [piece.llvm for piece in result.pieces]
    return f"{{{', '.join(types)}}}" if len(types) > 1 else "".join(types) or "void"


def _listed(parameters: Sequence[tuple[Piece, str]]) -> str:
    return ", ".join(f"{piece.llvm} {piece.attributes} {value}" for piece, value in parameters)


def _buffer(w: Writer, held: CType) -> str:
    """Room on the stack. A ctypes object may be less aligned, and may end within a piece."""
    layout, name = c_layout(held, w.layouts.target), w.fresh()
    size, align = align_up(layout.size, _WIDEST_PIECE), max(layout.align, _WIDEST_PIECE)
    w.allocas.append(f"  {name} = alloca [{size} x i8], align {align}")
    return name


def _copy(w: Writer, held: CType, to: str, start: str) -> None:
    size = c_layout(held, w.layouts.target).size
    operands = [f"ptr {to}", f"ptr {start}", f"i64 {size}", "i1 false"]
    w.intrinsic("memcpy", ["ptr", "ptr", "i64"], "void", operands)


def _to_pieces(w: Writer, held: CType, passing: Passing, word: str) -> Operands:
    if _is_word(held):
        return [w.recast(word, "i64", passing.pieces[0].llvm)]
    copy = _buffer(w, held)
    _copy(w, held, copy, w.recast(word, "i64", "ptr"))
    if passing.indirect:
        return [copy]
    return [w.let(f"load {p.llvm}, ptr {w.at(copy, p.offset)}, align 8") for p in passing.pieces]


def _store_pieces(w: Writer, pieces: Sequence[Piece], values: Operands, start: str) -> None:
    for piece, value in zip(pieces, values, strict=False):
        w.do(f"store {piece.llvm} {value}, ptr {w.at(start, piece.offset)}, align 8")


def _long_double(w: Writer) -> str:
    return scalar_on(CScalar(LONG_DOUBLE, LONG_DOUBLE), w.layouts.target)[0]


@emits(ops.LOAD_LONG)
def _load_long(w: Writer, instr: Instr, address: Value, owner: Value) -> Operands:
    llvm = _long_double(w)
    value = w.let(f"load {llvm}, ptr {w.one(address)}, align 1")
    return [value if llvm == "double" else w.let(f"fptrunc {llvm} {value} to double")]


@emits(ops.STORE_LONG)
def _store_long(w: Writer, instr: Instr, address: Value, value: Value, owner: Value) -> None:
    llvm = _long_double(w)
    wide = w.one(value) if llvm == "double" else w.let(f"fpext double {w.one(value)} to {llvm}")
    w.do(f"store {llvm} {wide}, ptr {w.one(address)}, align 1")
