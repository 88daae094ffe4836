"""`unboxed.layout`: worked examples, and invariants on random types checked against LLVM."""

import abc
import dataclasses
import enum
import functools
import operator
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, Optional, Protocol, TypeVar

import llvmlite.binding as llvm
import numpy as np
import pytest
from oracle import agree

import unboxed
from unboxed.layouts.target import target_for

X86 = "x86_64-linux-gnu"
TARGETS = [X86, "aarch64-linux-gnu", "i686-linux-gnu", "wasm32-unknown-unknown"]
TARGETS += ["x86_64-pc-windows-msvc", "arm64-apple-darwin"]


def layout(annotation):
    return unboxed.layout(annotation, X86)


@dataclass(frozen=True)
class In:
    a: float
    s: str


@dataclass
class Out:
    n: np.int8
    i: In
    u: np.uint8 | np.int16 | None
    o: In | None
    v: list[int]


def test_an_inline_value_holds_a_pointer():
    found = layout(In)
    assert (found.size, found.align, found.boxed, found.pointer_offsets) == (16, 8, False, (8,))
    assert found.llvm_type == found.llvm_struct == "{ double, ptr }"


def test_pointer_offsets_pass_through_inline_values_and_unions():
    found = layout(Out)
    assert [found.offset_of(name) for name in "niuov"] == [0, 8, 24, 32, 48]
    assert (found.size, found.boxed, found.llvm_type) == (56, True, "ptr")
    assert found.llvm_struct == "{ i8, { double, ptr }, { i16, i8 }, { double, ptr }, ptr }"
    assert found.pointer_offsets == (16, 40, 48)
    assert [found.path_to(at) for at in found.pointer_offsets] == [("i", "s"), ("o", "s"), ("v",)]
    assert found.offset_of("u", "<tag>") == 26
    assert found.offset_of("u", np.int16) == found.offset_of("u", "uint8") == 24


def test_the_diagram():
    assert str(layout(Out)) == DIAGRAM


DIAGRAM = """\
Out: a pointer to 56 bytes, aligned to 8 (x86_64-linux-gnu)
offset  size  bytes                         field        type
     0     1  #...........................  n            int8
     1     7  ----........................  (padding)
     8    16  ....========................  i            In
     8     8  ....####....................    a          float
    16     8  ........****................    s          str                   pointer, not null
    24     4  ............==..............  u            int16 | uint8 | None
    24     2  ............#...............    int16      int16
    24     1  ............#...............    uint8      uint8
    26     1  .............#..............    <tag>      i8
    27     1  .............-..............    (padding)
    28     4  ..............--............  (padding)
    32    16  ................========....  o            In | None
    32     8  ................####........    a          float
    40     8  ....................****....    s          str                   pointer
    48     8  ........................****  v            list[int]             pointer, not null
In the order i, o, v, u, n it would take 48 bytes."""


class Empty:
    x: str


class Half:
    y: str
    x: str

    def __init__(self, y):
        self.y = y


def test_whether_a_field_may_be_unset_is_a_fact_about_its_parent():
    assert (layout(Empty).maybe_unset, layout(Empty).pointer_offsets) == (("x",), (0,))
    half = layout(Half)
    assert (half.offset_of("y"), half.offset_of("x"), half.maybe_unset) == (0, 8, ("x",))
    assert half.place_at("y").notes == ("pointer, not null",)


def test_a_set_field_loads_as_nonnull_and_an_unset_one_raises():
    def read(y, fill):
        halves = [Half(y), Half(y + y)]
        if fill:
            halves[1].x = "filled"
        return halves[len(y) % 2].y + halves[1].x

    agree(read, ("a", True), ("a", False))
    assert "!nonnull" in unboxed.code(read, "a", True)


class Tree(NamedTuple):
    floats: list[float]
    name: str


@dataclass(frozen=True)
class Mesh:
    tree: Tree


def test_strings_and_containers_are_opaque():
    assert layout(Mesh).pointer_offsets == (0, 8)
    for annotation in (str, bytes, list[int], dict[str, In], tuple[int, ...], set):
        found = layout(annotation)
        assert (found.boxed, found.opaque, found.pointer_offsets) == (True, True, ())
        assert found.llvm_type == "ptr"


class Unannotated:
    kind: ClassVar[str] = "plain"

    def __init__(self, size: int, anything):
        self.count, self.total = 0, 0
        self.scale = size / 2
        self.items = [0] * size
        self.next = None
        self.anything = anything
        self.doomed = In(1.0, "")
        if size:
            self.sometimes = "yes"

    def add(self, amount: float):
        self.count += 1
        self.total += amount
        self.next = Unannotated(1, None)
        self.late: bool = True
        del self.doomed


def test_fields_come_from_a_class_s_own_methods():
    found = layout(Unannotated)
    assert {part.step: part.type for part in found.places.parts} == {
        "count": "int",
        "total": "float | int",
        "scale": "float",
        "items": "list",
        "next": "Unannotated | None",
        "anything": "object",
        "doomed": "In",
        "sometimes": "str",
        "late": "bool",
    }
    assert found.maybe_unset == ("doomed", "sometimes", "late")


@dataclass(slots=True)
class Lazy:
    seed: dataclasses.InitVar[int]
    ready: int = 0
    cache: float = dataclasses.field(init=False)


class Slotted:
    __slots__ = ("a", "b")

    def __init__(self):
        self.a = 1.0


def test_declared_fields_that_nothing_assigns():
    assert layout(Lazy).maybe_unset == ("cache",)
    assert [part.step for part in layout(Lazy).places.parts] == ["ready", "cache"]
    assert layout(Slotted).maybe_unset == ("b",)


@dataclass(frozen=True)
class Link:
    value: int
    rest: Optional["Link"]


T = TypeVar("T")


@dataclass(frozen=True)
class Pair(Generic[T]):
    first: T
    second: T


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


def test_recursive_generic_and_scalar_types():
    assert (layout(Link).boxed, layout(Link).pointer_offsets) == (True, (8,))
    assert layout(Link | None).llvm_type == "ptr"
    assert layout(Pair[np.float32]).llvm_type == "{ float, float }"
    assert layout(tuple[bool, int]).offset_of(1) == 8
    assert [layout(held).llvm_type for held in (bool, int, float)] == ["i1", "i64", "double"]
    assert layout(None).size == layout(tuple[()]).size == 0
    assert not layout(Colour).boxed and layout(Colour).size <= 8
    assert unboxed.layout(In, "i686-linux-gnu").size == 12


class Shape(Protocol):
    def area(self) -> float: ...


class Base(abc.ABC):
    @abc.abstractmethod
    def run(self): ...


def test_open_types_share_one_layout():
    found = [layout(held) for held in (Shape, Base, Callable[[int], int])]
    assert len({(each.size, each.pointer_offsets, each.llvm_type) for each in found}) == 1
    assert not found[0].boxed and found[0].path_to(0) == ("<type>",)


@dataclass
class Misspelt:
    x: "Missing"  # noqa: F821


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: layout(3), TypeError, "not a value of type int"),
        (lambda: unboxed.layout(int, 64), TypeError, "LLVM triple"),
        (lambda: unboxed.layout(int, "abacus"), unboxed.CompileError, "no target 'abacus'"),
        (lambda: layout(Misspelt), unboxed.CompileError, "`Misspelt.x` is 'Missing'"),
        (lambda: layout(memoryview), unboxed.CompileError, "written in C"),
        (lambda: layout(Out).offset_of("z"), KeyError, "has only n, i, u, o, v"),
        (lambda: layout(Out).offset_of("v", 0), KeyError, "Out.v is a pointer"),
        (lambda: layout(Out).path_to(1), ValueError, "padding"),
        (lambda: layout(Out).path_to(56), ValueError, "outside the 56 bytes"),
    ],
)
def test_bad_input(action, error, words):
    with pytest.raises(error, match=words):
        action()


LEAVES = [int, float, bool, str, None, np.int8, np.uint16, np.float32, list[int], Link, Shape]


def random_annotation(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(LEAVES)
    parts = [random_annotation(rng, depth - 1) for _ in range(rng.randint(1, 4))]
    form = rng.choice(["tuple", "union", "frozen", "frozen", "mutable"])
    if form == "tuple":
        return tuple[tuple(parts)]
    if form == "union":
        return functools.reduce(operator.or_, parts, rng.choice([bool, Optional[str]]))  # noqa: UP045
    fields = [(f"f{at}", part) for at, part in enumerate(parts)]
    return dataclasses.make_dataclass(f"C{rng.getrandbits(32)}", fields, frozen=form == "frozen")


def llvm_pointers(data, held, base):
    """The offsets at which LLVM puts the pointers of a type."""
    if held.is_pointer:
        return {base}
    members = held.elements if held.is_struct else ()
    return {
        offset
        for at, member in enumerate(members)
        for offset in llvm_pointers(data, member, base + data.get_element_offset(held, at))
    }


@pytest.mark.parametrize("triple", TARGETS)
def test_random_types_agree_with_llvm(triple):
    rng = random.Random(triple)
    data = llvm.create_target_data(target_for(triple).data_layout)
    for _ in range(25):
        found = unboxed.layout(random_annotation(rng, 3), triple)
        if found.opaque:
            continue
        module = llvm.parse_assembly(f"@it = external global {found.llvm_struct}")
        held = module.get_global_variable("it").global_value_type
        assert (found.size, found.align) == (data.get_abi_size(held), data.get_abi_alignment(held))
        assert set(found.pointer_offsets) <= llvm_pointers(data, held, 0)
        assert len(set(found.pointer_offsets)) == len(found.pointer_offsets)
        for offset in found.pointer_offsets:
            place = found.place_at(*found.path_to(offset))
            assert place.offset == offset
            assert any(note.startswith("pointer") for note in place.notes), found
            # No member of any union keeps plain bits where the collector looks.
            sharing = [other for _, other in found.places.covering(offset)]
            assert all("pointer" in " ".join(other.notes) for other in sharing), found
