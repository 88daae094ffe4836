"""The type of a value that Python has yet to make, of which there is only an annotation.

An annotation is turned into an example whose parts are placeholders, and the example is observed
like an argument. So a declared container is an ordinary one, which the program may go on to widen.
"""

from __future__ import annotations

import collections
import enum
import functools
import sys
import types
import typing
from dataclasses import dataclass
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.observer import MAX_TUPLE_LENGTH, Observer, Place, check_class
from unboxed.frontend.registry import observer_for
from unboxed.layouts.declarations import is_c_class
from unboxed.types import NEVER, Type, classes, join

_SIMPLE = (int, float, bool, complex, str, bytes, bytearray, type(None))
_FLAT = (list, set, frozenset, collections.deque)


@dataclass(frozen=True, eq=False)
class _Placeholder:
    annotation: Any
    #: The examples so far, so that a recursive class has a finite one.
    examples: dict[type, object]


def type_declared_by(observer: Observer, annotation: Any, place: Place) -> Type:
    return observer.observe(_Placeholder(annotation, {}), place)


@observer_for(_Placeholder)
def _observe(observer: Observer, placeholder: _Placeholder, place: Place) -> Type:
    examples = _examples(placeholder.annotation, placeholder.examples)
    found: list[Type] = [NEVER, *(observer.type_of(example, place) for example in examples)]
    return functools.reduce(join, found)


def _examples(annotation: Any, known: dict[type, object]) -> list[object]:
    annotation = getattr(annotation, "__value__", annotation)
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    parts = [_Placeholder(arg, known) for arg in args]
    if annotation is None or any(annotation is cls for cls in _SIMPLE):
        return [annotation and annotation()]
    if origin in (types.UnionType, typing.Union):
        return list(parts)
    if origin is typing.Literal:
        return list(args)
    if origin is tuple:
        return [(parts[0],) * (MAX_TUPLE_LENGTH + 1) if ... in args else tuple(parts)]
    if origin in _FLAT and args:
        return [origin(parts)]
    if origin is dict and args:
        return [{parts[0]: parts[1]}]
    if getattr(origin or annotation, "__module__", "") == "numpy":
        return [_numpy_example(annotation)]
    if getattr(origin or annotation, "__module__", "").startswith("unboxed.simd"):
        from unboxed.types.simd import example_of

        return [example_of(annotation)]
    if is_c_class(annotation):
        return [annotation.__new__(annotation)]
    if isinstance(annotation, enum.EnumMeta):
        return list(annotation)[:1]
    if isinstance(annotation, type) and not is_builtin(annotation) and annotation is not Any:
        return [known.get(annotation) if annotation in known else _instance(annotation, known)]
    raise CompileError(
        f"the annotation `{annotation}` does not say enough about a value from Python",
        "use a number, a string, a class with annotated fields, a container with its item types, "
        "or a union of those.",
    )


def _instance(cls: Any, known: dict[type, object]) -> object:
    check_class(cls)
    if getattr(cls, "_is_protocol", False) or getattr(cls, "__abstractmethods__", None):
        raise CompileError(
            f"`{cls.__name__}` does not say which class a value from Python has",
            "annotate it with a union of the classes that it may have.",
        )
    fields = {
        name: _Placeholder(annotation, known)
        for name, annotation in classes.annotations_of(cls).items()
        if typing.get_origin(annotation) is not typing.ClassVar
    }
    if classes.is_named_tuple(cls):
        known[cls] = tuple.__new__(
            cls, (fields.get(name, _Placeholder(Any, known)) for name in cls._fields)
        )
        return known[cls]
    known[cls] = example = cls.__new__(cls)
    for name, placeholder in fields.items():
        object.__setattr__(example, name, placeholder)
    return example


def _numpy_example(annotation: Any) -> object:
    numpy = sys.modules["numpy"]
    if isinstance(annotation, type) and annotation in numpy.sctypeDict.values():
        return numpy.zeros((), annotation)[()]
    shape, dtype = map(typing.get_args, typing.get_args(annotation) or (Any, Any))
    if not shape or ... in shape or not dtype or dtype[0] not in numpy.sctypeDict.values():
        raise CompileError(
            "an array from Python needs its rank and its dtype in the annotation",
            "write, for a matrix, `np.ndarray[tuple[int, int], np.dtype[np.float64]]`.",
        )
    return numpy.zeros((4,) * len(shape), dtype[0])[..., ::2]  # strided, so that any array fits
