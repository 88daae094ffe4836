"""`unboxed.layout` on ctypes classes, against worked examples, LLVM and a real C compiler."""

import ctypes
import random
import re
import shutil
import subprocess
import warnings
from ctypes import Structure, Union, c_byte, c_int, c_long

import llvmlite.binding as llvm
import pytest

import unboxed
from unboxed.layouts.target import target_for

CLANG = shutil.which("clang-22") or shutil.which("clang")
X86, MSVC = "x86_64-linux-gnu", "x86_64-pc-windows-msvc"
TARGETS = [X86, MSVC, "aarch64-linux-gnu", "i686-linux-gnu"]
TARGETS += ["arm64-apple-darwin", "wasm32-unknown-unknown"]


def record(*fields, base=Structure, name="Record", **options):
    with warnings.catch_warnings(action="ignore"):  # Python 3.14 wants `_layout_` with `_pack_`
        return type(base)(name, (base,), {**options, "_fields_": fields})


S = record(("s0", c_long), ("s1", c_int), name="S")
U = record(("f0", c_int), ("f1", S), base=Union, name="U")


def test_a_path_through_an_array_of_unions():
    found = unboxed.layout(U * 3, X86)
    assert (found.size, found.boxed, found.pointer_offsets) == (48, False, ())
    assert found.offset_of(1, "f1", "s1") == 24
    assert found.path_to(24) == (1, "f1", "s1")
    assert (found.path_to(16), found.path_to(20)) == ((1, "f0"), (1, "f1", "s0"))
    assert found.llvm_type == "[3 x { { i64, i32 } }]"
    assert "and 2 more" in str(found)
    with pytest.raises(IndexError, match="array of 3"):
        found.offset_of(3)


@pytest.mark.parametrize(
    ("fields", "options", "system_v", "microsoft"),
    [
        ([("a", c_byte, 4), ("b", c_int, 4)], {}, (4, 4), (8, 32)),
        ([("a", c_byte, 4), ("b", c_int, 4)], {"_pack_": 1}, (1, 4), (5, 8)),
        ([("a", c_byte), ("b", c_int, 20), ("c", c_int, 20)], {}, (8, 8), (12, 32)),
    ],
)
def test_the_two_rules_for_bit_fields(fields, options, system_v, microsoft):
    for triple, expected in ((X86, system_v), (MSVC, microsoft)):
        found = unboxed.layout(record(*fields, **options), triple)
        assert (found.size, found.bit_offset_of("b")) == expected


def test_anonymous_and_inherited_fields_are_found_by_name():
    outer = record(("kind", c_byte), ("u", U), _anonymous_=("u",))
    child = unboxed.layout(record(("extra", c_byte), base=outer, _anonymous_=()), X86)
    assert [child.offset_of(*path) for path in (["kind"], ["f1", "s1"], ["extra"])] == [0, 16, 24]


def test_an_incomplete_structure_is_refused():
    class Later(Structure):
        pass

    with pytest.raises(unboxed.CompileError, match="no `_fields_`"):
        unboxed.layout(Later)


INTEGERS = {
    ctypes.c_int8: "signed char",
    ctypes.c_uint8: "unsigned char",
    ctypes.c_int16: "short",
    ctypes.c_uint32: "unsigned",
    ctypes.c_int32: "int",
    ctypes.c_int64: "long long",
}
OTHERS = {
    ctypes.c_bool: "_Bool",
    ctypes.c_float: "float",
    ctypes.c_double: "double",
    ctypes.c_longdouble: "long double",
    ctypes.c_void_p: "void *",
}


def random_records(rng, count):
    """ctypes classes, and the same declarations in C."""
    names, text = INTEGERS | OTHERS, ""
    records = []
    for number in range(count):
        fields, lines = [], ""
        for at in range(rng.randint(1, 6)):
            if rng.random() < 0.45:
                held = rng.choice(list(INTEGERS))
                fields.append((f"f{at}", held, rng.randint(1, 8 * ctypes.sizeof(held))))
                lines += f"{names[held]} f{at} : {fields[-1][2]}; "
                continue
            held = rng.choice([*INTEGERS, *OTHERS, *records[-4:]])
            length = rng.choice([None, None, None, 1, 3])
            fields.append((f"f{at}", held * length if length else held))
            lines += f"{names[held]} f{at}{f'[{length}]' if length else ''}; "
        base, pack = rng.choice([Structure, Structure, Union]), rng.choice([0, 0, 0, 1, 2, 4, 8])
        align = rng.choice([0] * 8 + [2, 32])
        options = {name: n for name, n in (("_pack_", pack), ("_align_", align)) if n}
        try:
            records.append(record(*fields, base=base, name=f"R{number}", **options))
        except ValueError:  # some versions of ctypes reject some unions of bit-fields
            continue
        names[records[-1]] = name = f"{'union' if base is Union else 'struct'} R{number}"
        attribute = f"__attribute__((aligned({align})))" if align else ""
        text += f"#pragma pack({pack or ''})\n{name} {{ {lines}}} {attribute};\n"
        text += f"int size{number} = sizeof({name});\n"
    return records, text


def clang_layouts(text, triple):
    """The size, the alignment and the fields' offsets of each record, in bits."""
    words = [CLANG, "-target", triple, "-fsyntax-only", "-xc", "-"]
    words += ["-Xclang", "-fdump-record-layouts-simple"]
    dump = subprocess.run(words, input=text, capture_output=True, text=True, check=True).stdout
    pattern = r"Type: \w+ (R\d+).*? Size:(\d+).*?Alignment:(\d+).*?FieldOffsets: \[(.*?)\]"
    return {
        name: (int(size), int(align), [int(offset) for offset in offsets.split(",")])
        for name, size, align, offsets in re.findall(pattern, dump, re.DOTALL)
    }


@pytest.mark.skipif(not CLANG, reason="needs clang")
@pytest.mark.parametrize("triple", TARGETS)
def test_random_records_agree_with_clang(triple):
    records, text = random_records(random.Random(triple), 150)
    expected = clang_layouts(text, triple)
    for cls in records:
        found = unboxed.layout(cls, triple)
        offsets = [found.bit_offset_of(field[0]) for field in cls._fields_]
        assert (8 * found.size, 8 * found.align, offsets) == expected[cls.__name__], found


@pytest.mark.parametrize("triple", TARGETS)
def test_the_llvm_type_has_the_same_size(triple):
    data = llvm.create_target_data(target_for(triple).data_layout)
    for cls in random_records(random.Random(triple), 30)[0]:
        found = unboxed.layout(cls, triple)
        module = llvm.parse_assembly(f"@it = external global {found.llvm_type}")
        assert data.get_abi_size(module.get_global_variable("it").global_value_type) == found.size
