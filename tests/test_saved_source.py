"""Source as people save it compiles the same, and their names and strings stay data."""

import dataclasses
import importlib
import os
import runpy
import shutil
import subprocess
import traceback
import zipfile

import pytest
from oracle import agree, refusal
from processes import python

import unboxed
from unboxed.bridge import compiler

PROGRAM = '''\
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from nowhere import Absent

def kept(function):
    return function

twice, thrice = (lambda x: 2 * x), (lambda x: 3 * x)

class Größe:
    länge: "Absent"
    @staticmethod
    @(
        kept
    )
    def für(maß: "Absent | None") -> "list[Absent]":
        @kept
        def innen(x: "Absent"): return x + \\
            1
        text: "Absent" = """é
"""
        return [innen(maß), twice(maß), thrice(maß), text, (lambda: "à", lambda: "ü")[1]()]

def refused():
    return "é" + eval("1")
'''
FORMS = {
    "plain": PROGRAM.encode(),
    "crlf": PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "mark": PROGRAM.encode("utf-8-sig"),
    "coding": ("#!/bin/python\n# -*- coding: latin-1 -*-\n" + PROGRAM).encode("latin-1"),
    "tabs": PROGRAM.replace("    ", "\t").encode(),
    "breaks": ("# \u2028 \x85 \x1c\n\f\n" + PROGRAM).rstrip().encode(),
    "decomposed": PROGRAM.replace("ö", "o\u0308").encode(),
}


def check(names):
    agree(names["Größe"].für, (2,))
    span = refusal(names["refused"]).span
    assert span.text[span.start : span.end] == 'eval("1")'


@pytest.mark.parametrize("form", FORMS)
def test_a_file(form, tmp_path):
    path = tmp_path / "mein Ordner é 数" / "größe.py"
    path.parent.mkdir()
    path.write_bytes(FORMS[form])
    check(runpy.run_path(str(path)))


@pytest.mark.parametrize("form", ["crlf", "mark", "coding", "breaks"])
def test_a_zipped_package(form, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr(f"zipped_{form}/__init__.py", "")
        archive.writestr(f"zipped_{form}/inner.py", FORMS[form])
    monkeypatch.syspath_prepend(tmp_path / "all.zip")
    check(vars(importlib.import_module(f"zipped_{form}.inner")))


def test_a_relative_path_after_a_change_of_folder(tmp_path):
    program = "import os, unboxed\nf = unboxed.jit(lambda: 42)\nos.chdir('/')\nprint(f())\n"
    (tmp_path / "moves.py").write_text(program)
    assert python("moves.py", cwd=tmp_path) == "42\n"


AWKWARD = '"\\22 \0\n} @x = global i8 0 ; %s {0} */ <b> \ud800 \U0001f600'
NAMES = f"""
import enum
from dataclasses import dataclass

Kind = enum.Enum({AWKWARD[:4]!r} + "}} ;", {{'a"b\\n': 1, "ptr": 2}})

@dataclass(frozen=True)
class define:
    label: str
    int: int
    lambda_: float = 0.5

def unboxed_enter(void, context):
    return define(void, context)

def malloc(frames):
    if frames < 0:
        raise ValueError({AWKWARD!r})
    return malloc(frames - 1) + 1 if frames else 0

malloc.__qualname__ = define.__qualname__ = {AWKWARD.replace(chr(0xD800), "")!r}

def main(n):
    made = unboxed_enter({AWKWARD!r}, malloc(n))
    return made, repr(made), f"{{made.label!r}}%d", Kind(1).name, str(Kind.ptr), {{made.label: n}}
"""


@pytest.mark.parametrize("has_lines", [False, True])
def test_names_strings_and_paths_stay_data(tmp_path, monkeypatch, has_lines):
    path = tmp_path / os.fsdecode(b'a "quoted" \\22 }\n\xff %s.py')
    path.write_text(NAMES, encoding="utf-8")
    monkeypatch.setenv("UNBOXED_CACHE_DIR", "")
    monkeypatch.setattr(compiler, "wants_lines", lambda: has_lines)
    fast = unboxed.jit(main := runpy.run_path(str(path))["main"])
    assert fast(3) == main(3)
    with pytest.raises(ValueError) as caught:
        fast(-1)
    assert caught.value.args == (AWKWARD,)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].filename == str(path)


def test_names_stay_data_in_html():
    cls = dataclasses.make_dataclass("Plain", [("x", int)], frozen=True)
    cls.__name__ = cls.__qualname__ = '<script a="b">'
    page = unboxed.layout(tuple[cls, cls])._repr_html_()
    assert "&lt;script" in page and "<script" not in page


EXPORTED = r'''
import enum
from dataclasses import dataclass

Kind = enum.Enum("Kind", [MEMBER])

@dataclass(frozen=True)
class Record:
    int: int
    NULL: float

def pick(register: Record, kind: Kind) -> int:
    """*/ not C /* ??/ \0 \ud800 \r#error \\"""
    return register.int
'''


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_names_and_docstrings_stay_data_in_a_header(tmp_path):
    def build(member):
        (tmp_path / "odd.py").write_text(EXPORTED.replace("MEMBER", repr(member)))
        python("-m", "unboxed", "build", "odd.py", cwd=tmp_path)

    build("plain")
    subprocess.run(["cc", "-Wall", "-Werror", "-fsyntax-only", tmp_path / "odd.h"], check=True)
    with pytest.raises(AssertionError, match="the C name"):
        build("a 0\n#error")
