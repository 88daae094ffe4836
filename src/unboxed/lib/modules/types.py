"""`SimpleNamespace`, which is compiled as a plain class with these methods."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from unboxed.frontend.registry import intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.containers.showing import show_once
from unboxed.lib.namespaces import as_dict


@intrinsic
def _assign(t: Translator, owner: Value, /, **attributes: Value) -> None:
    for name, value in attributes.items():
        t.set_attribute(owner, name, value)


def _show(space: Any) -> str:
    name = "namespace" if type(space) is SimpleNamespace else type(space).__name__
    return f"{name}({', '.join([f'{key}={item!r}' for key, item in as_dict(space).items()])})"


@model(SimpleNamespace)
class NamespaceMethods:
    __hash__ = None  # type: ignore[assignment]

    def __init__(self: Any, /, **attributes: Any) -> None:
        _assign(self, **attributes)

    def __repr__(self: Any) -> Any:
        return show_once(self, _show, "namespace(...)")

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, SimpleNamespace):
            return NotImplemented
        return as_dict(self) == as_dict(other)

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other if isinstance(other, SimpleNamespace) else NotImplemented
