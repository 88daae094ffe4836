"""Gives a model its binary operators, each written once for both orders of its operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from unboxed.frontend.registry import Known, inlined

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def define_operators(
    methods: type, accepts: Any, operations: dict[str, Callable[..., Any]], known: bool = False
) -> None:
    """Each operation takes the left and the right operand, once `accepts(other)` has passed.

    With `known`, a constant right operand reaches the operation as a constant.
    """
    for name, operation in operations.items():
        forward, specialised, reflected = _methods(accepts, operation)
        for method in (forward, specialised, reflected):
            method.__qualname__ = f"{methods.__name__.removesuffix('Methods').lower()}.{name}"
        setattr(methods, f"__{name}__", specialised if known else forward)
        if name not in COMPARISONS:
            setattr(methods, f"__r{name}__", reflected)


def _methods(accepts: Any, operation: Any) -> tuple[Any, Any, Any]:
    def forward(self: Any, other: Any) -> Any:
        return operation(self, other) if accepts(other) else NotImplemented

    def specialised(self: Any, other: Known) -> Any:
        return operation(self, other) if accepts(other) else NotImplemented

    def reflected(self: Any, other: Any) -> Any:
        return operation(other, self) if accepts(other) else NotImplemented

    return inlined(forward), inlined(specialised), inlined(reflected)


def comparisons(compare: Any) -> dict[str, Callable[..., Any]]:
    """The six comparisons, from one function that takes the name of each first."""

    def bound(how: str) -> Callable[..., Any]:
        return inlined(lambda a, b: compare(how, a, b))

    return {how: bound(how) for how in COMPARISONS}
