"""`unboxed layout`: finds a type in a Python file or a C header, and describes it."""

from __future__ import annotations

import builtins
from collections.abc import Sequence

from unboxed.cli import script
from unboxed.cli.script import UsageError
from unboxed.layouts.report import TypeLayout, describe_c, layout_of


def layout_at(place: str, target: str | None, flags: Sequence[str]) -> TypeLayout:
    file, name = script.split_place(place, "TYPE")
    if file.endswith((".h", ".c")):
        return _in_c(file, name, target, flags)
    if flags:
        raise UsageError("-I and -D are for a C header, and this is a Python file")
    loaded = script.load(file)
    is_defined_name = name.isidentifier() and not hasattr(builtins, name)
    annotation = loaded.find(name) if is_defined_name else loaded.evaluate(name)
    try:
        return layout_of(annotation, target)
    except TypeError:
        raise UsageError(f"`{name}` is a {type(annotation).__name__}, not a type") from None


def _in_c(file: str, name: str, target: str | None, flags: Sequence[str]) -> TypeLayout:
    try:
        from unboxed.c.parsing import Source, Unsupported, including
        from unboxed.c.reading import Reader
    except ImportError as missing:
        raise UsageError(str(missing)) from None
    try:
        reader = Reader(Source.of(including(file), target, flags))
        return describe_c(reader.type_named(name), reader.target)
    except Unsupported as why:
        raise UsageError(f"{file}: {why}") from None
