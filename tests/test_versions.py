"""What changed between versions of Python follows the one that is running."""

import importlib
import math
import sys
from dataclasses import dataclass

import pytest
from oracle import agree, refusal


@dataclass
class Reading:
    value: float


class Base:
    def __bool__(self):
        return 1

    def size(self):
        return 1


class Derived(Base):
    def __init__(self, result=None):
        return result

    def listed(self):
        return [super().size() for _ in range(2)]

    def generated(self):
        return sum(super().size() for _ in range(2))


def test_conditions_comprehensions_and_dataclasses():
    def check(which):
        if which == 0:
            return 1 if which.__add__(0.5) else 2
        if which == 1:
            return Derived().listed()
        if which == 2:
            return Derived().generated()
        if which == 3:
            return Derived(which).size()
        if which == 4:
            return bool(Base())
        reading = Reading(math.nan)
        return reading == reading, Reading(1.0) == Reading(1.0), reading == Reading(1.0)

    agree(check, *((which,) for which in range(6)))


GENERIC = """
from dataclasses import dataclass, replace

@dataclass
class Box[T]:
    item: T
    label: {unknown} = 0

def boxed[T](item: T, other: {unknown} = None):
    return replace(Box(item), label=1), f"{{item!r:{{"4"}}}}"

def named(n):
    def inner[T](item: T):
        return T.__name__
    return inner(n)
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new in 3.12")
def test_type_parameters_and_annotations_that_name_nothing(tmp_path, monkeypatch):
    unknown = "Unknown" if sys.version_info >= (3, 14) else "'Unknown'"
    (tmp_path / "generic_box.py").write_text(GENERIC.format(unknown=unknown))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("generic_box")
    agree(module.boxed, (3,))
    assert "type parameter `T`" in refusal(module.named, 3).reason
