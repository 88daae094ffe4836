"""Joins a program and its runtime into one object file, and packs that as a library."""

from __future__ import annotations

import os
import shlex
import shutil
import struct
import subprocess
import sysconfig
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from unboxed.backend.data import quoted
from unboxed.backend.linker import OBJECT_PREFIX
from unboxed.errors import CompileError
from unboxed.layouts.target import Target
from unboxed.standalone.independence import is_exception_class
from unboxed.standalone.processors import choosers, copy_name

_CLASS_PREFIX = "unboxed.class."

#: Optimised LLVM text, and the classes that it imports.
Part = tuple[str, list[Any]]


def exception_classes(imported: Iterable[Any]) -> list[type]:
    """The only Python objects that a built library names are these, and it needs their bases."""
    return list(dict.fromkeys(base for cls in imported for base in _bases(cls)))


def object_file(
    runtime: Part,
    copies: Sequence[Part],
    classes: list[type],
    names: Mapping[str, str],
    target: Target,
) -> bytes:
    """There is a copy of the program for one processor, or for each of `processors.LEVELS`.

    The functions in `names` take their public names, and all else is private, so one program can
    hold many built libraries.
    """
    context = llvm.create_context()
    whole, *modules = (_parsed(part, classes, context) for part in (runtime, *copies))
    texts = [_class_records(classes)]
    if len(copies) > 1:
        texts.append(choosers({n: modules[0].get_function(n).global_value_type for n in names}))
        for level, module in enumerate(modules):
            for function in module.functions:
                if not function.is_declaration and function.linkage is llvm.Linkage.external:
                    function.name = copy_name(function.name, level)
    head = f"target datalayout = {quoted(target.data_layout)}\n"
    for other in (*modules, *(llvm.parse_assembly(head + text, context) for text in texts)):
        whole.link_in(other)
    for value in (*whole.functions, *whole.global_variables):
        if value.is_declaration:
            assert not value.name.startswith(("Py", "_Py", "unboxed")), f"{value.name} is undefined"
        elif value.name not in names and value.linkage is llvm.Linkage.external:
            value.linkage = llvm.Linkage.internal
    for private, public in names.items():
        function = whole.get_function(private)
        function.name = public
        if function.name != public:
            raise CompileError(
                f"`{public}` is a function of the C library", "use another `--name`."
            )
    whole.verify()
    return bytes(target.machine().emit_object(whole))


def _parsed(part: Part, classes: list[type], context: llvm.ContextRef) -> llvm.ModuleRef:
    text, objects = part
    module = llvm.parse_assembly(text, context)
    for variable in module.global_variables:
        if variable.name.startswith(OBJECT_PREFIX):
            cls = objects[int(variable.name.removeprefix(OBJECT_PREFIX))]
            variable.name = f"{_CLASS_PREFIX}{classes.index(cls)}"
    return module


def _bases(cls: type) -> list[type]:
    return list(filter(is_exception_class, cls.__mro__))


def _class_records(classes: list[type]) -> str:
    lines = []
    for at, cls in enumerate(classes):
        name = cls.__name__.encode() + b"\0"
        words = [
            f"@name.{at}",
            *(f"@{_CLASS_PREFIX}{classes.index(b)}" for b in _bases(cls)),
            "null",
        ]
        lines.append(f"@name.{at} = private constant [{len(name)} x i8] c{quoted(name)}")
        body = ", ".join(f"ptr {word}" for word in words)
        lines.append(f"@{_CLASS_PREFIX}{at} = constant [{len(words)} x ptr] [{body}]")
    return "\n".join(lines)


def archive(image: bytes, symbols: Collection[str]) -> bytes:
    """A static library of one object file, with the index that a linker needs."""

    def member(name: str, data: bytes) -> bytes:
        head = f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n"
        return head.encode() + data + b"\n" * (len(data) % 2)

    def index(place: int) -> bytes:
        places = struct.pack(f">{len(symbols) + 1}I", len(symbols), *[place] * len(symbols))
        return b"!<arch>\n" + member("/", places + "".join(f"{s}\0" for s in symbols).encode())

    return index(len(index(0))) + member("library.o/", image)


def link_words(libraries: Sequence[str]) -> list[str]:
    """How a linker is told of libraries. One that was loaded by its path is found there again."""
    words = []
    for library in map(os.fspath, libraries):
        path = Path(library).resolve()
        words += [f"-L{path.parent}", f"-Wl,-rpath,{path.parent}"] * ("/" in library)
        words.append(f"-l:{Path(library).name}")
    return words


def shared_library(image: bytes, name: str, needs: Sequence[str], target: Target) -> bytes:
    options = ["-Wl,--no-undefined", "-Xlinker", f"-soname={name}"]
    return _link({"library.o": image}, [*options, *link_words(needs)], target)


def extension_module(
    image: bytes, source: str, name: str, needs: Sequence[str], target: Target
) -> bytes:
    """Only its initialiser is public, so it cannot meet the names of another."""
    headers = sysconfig.get_path("include")
    if not Path(headers, "Python.h").exists():
        raise CompileError(
            f"an extension module needs Python.h, which is not in {headers}",
            "install Python's development files, such as Debian's python3-dev.",
        )
    script = f"{{ global: PyInit_{name}; local: *; }};".encode()
    files = {"module.c": source.encode(), "library.o": image, "public.map": script}
    options = ["-O2", "-fPIC", "-I", headers, "-Wl,--version-script=public.map"]
    return _link(files, [*options, *link_words(needs)], target)


def _link(files: Mapping[str, bytes], options: list[str], target: Target) -> bytes:
    """A C compiler does it, since only that knows where the target's C library is."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        inputs = [name for name in files if name.endswith((".c", ".o"))]
        output = Path(folder, "library.so")
        command = [*_c_compiler(target), "-shared", "-o", str(output), *inputs, *options]
        command += ["-lm", "-pthread"]
        linked = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if linked.returncode:
            raise CompileError(
                f"`{command[0]}` could not link the library:\n{linked.stderr.strip()}",
                f"set CC to a C compiler for {target.triple}.",
            )
        return output.read_bytes()


def _c_compiler(target: Target) -> list[str]:
    processor = target.triple.partition("-")[0]
    is_native = llvm.get_process_triple().startswith(f"{processor}-")
    usual = ["cc", "gcc", "clang"] if is_native else [f"{processor}-linux-gnu-gcc"]
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [[name] for name in usual]:
        if found := shutil.which(command[0]):
            return [os.path.abspath(found), *command[1:]]
    raise CompileError(
        f"a shared library needs a C compiler, and `{(chosen or usual)[0]}` was not found",
        "install one or name it in CC. A static library or an object file needs none.",
    )
