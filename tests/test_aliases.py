"""Subscripts of generic classes are the aliases that CPython makes."""

import collections
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import pytest
from oracle import agree

T = TypeVar("T")


class Box(Generic[T]):
    def __init__(self, item):
        self.item = item

    @staticmethod
    def kind():
        return "box"


@dataclass(frozen=True)
class Sealed(Generic[T]):
    item: T


class Slim(Generic[T]):
    __slots__ = ()


class Sized:
    def __class_getitem__(cls, size):
        return size * 2


def test_an_object_remembers_the_alias_that_made_it():
    def made():
        box, others = Box[int | None](1), (Sealed[int](1), Slim[int](), Box(2), list[int]())
        found = [hasattr(other, "__orig_class__") for other in others]
        return box, box.__orig_class__.__args__, found

    agree(made)


@pytest.mark.thorough
def test_an_alias_is_not_its_class():
    def aliases(n):
        table = collections.defaultdict(list[int])
        table[n].append(typing.cast(Callable[[int], "str"], n))
        return table, Box[int] is Box, Box[int].kind(), Sized[n], isinstance([], typing.List)  # noqa: UP006

    agree(aliases, (1,))
    agree(lambda: isinstance([], list[int]))
    agree(lambda: isinstance(Box(1), Box[int]))
    agree(lambda: Box[int, str])
