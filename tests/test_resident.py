"""`jit` classes: their instances stay in native memory, and behave as ordinary ones."""

import copy
import gc
import weakref
from dataclasses import dataclass
from typing import Protocol

import pytest
from oracle import shown

import unboxed


class Shape(Protocol):
    def area(self) -> float: ...


@dataclass(frozen=True)
class Square:
    side: float

    def area(self):
        return self.side**2


class Ring:
    def __init__(self, size):
        self.size = size
        self.next = self

    def area(self):
        return self.next.size


def scene_class():
    class Scene:
        shapes: list[Shape]

        def __init__(self):
            self.shapes = []
            self.added = 0

        def add(self, shape):
            self.shapes.append(shape)
            self.added += 1
            if self.added == 3:
                raise ValueError(self.added)
            return self

        def total(self):
            return sum([shape.area() for shape in self.shapes])

    return Scene


def story(cls, is_resident):
    scene, other = cls(), cls()
    log = [scene.add(Square(2.0)) is scene, scene.total(), other.total(), scene.added]
    ring = Ring(5)
    scene.add(ring)  # an implementer that the program has not met
    ring.size = 7
    scene.note = "kept"
    with pytest.raises(ValueError):
        scene.add(ring)
    shapes = scene.shapes
    shapes.append(Square(1.0))
    scene.added = 10
    log += [scene.total(), scene.add(ring).added, len(shapes), shapes[1] is ring]
    log += [isinstance(scene, cls), hasattr(scene, "missing"), copy.deepcopy(scene).total()]
    assert (scene.total(), type(scene) is not cls)[1] == is_resident
    scene.added = "many"
    return log, shown(vars(scene)), shown(vars(other))


def test_an_instance_behaves_as_an_ordinary_one():
    assert story(unboxed.jit(scene_class()), True) == story(scene_class(), False)


@unboxed.jit
class Chain:
    __slots__ = ("__weakref__", "rings")

    def __init__(self, count):
        self.rings = [Ring(n) for n in range(count)]


@unboxed.jit
def grow(chain, at):
    chain.rings[at].next.size += 1
    return chain.rings[at].size


def test_one_stays_in_native_memory_and_dies_with_its_handle(monkeypatch):
    monkeypatch.delenv("UNBOXED_GC_STRESS", raising=False)
    chain = Chain(50_000)
    assert [grow(chain, 0) for _ in range(3)] == [1, 2, 3]
    for at in range(1, 2000):
        assert grow(chain, at) == at + 1
        assert type(chain) is not Chain  # so it is still a handle, and was not copied back
    assert [ring.size for ring in chain.rings[:3]] == [3, 2, 3]
    watcher = weakref.ref(chain)
    del chain
    gc.collect()
    assert watcher() is None


@unboxed.python
def peek(chain) -> int:
    return grow(chain, 0)


def test_a_call_that_lets_python_run_takes_a_copy():
    chain = Chain(2)
    grow(chain, 0)
    assert unboxed.jit(lambda chain: grow(chain, 0) + peek(chain) + grow(chain, 0))(chain) == 9
    assert grow(chain, 0) == 5


@unboxed.jit
@dataclass
class Cell:
    value: int
    other: "Cell | None" = None

    def extend(self):
        self.other = Cell(self.value + 1, self.other)
        return self.other


def test_instances_hold_each_other_and_outlive_their_handles():
    head = Cell(0, Cell(5))
    first = head.extend()
    assert head.other is first and type(first) is not Cell
    first.value, first.label = 10, "kept"
    for _ in range(50):
        head.extend()
    del first
    last = head
    for _ in range(51):
        last = last.other
    assert (last.value, last.label, last.other) == (10, "kept", Cell(5))
    assert copy.copy(head).other is head.other and type(head) is Cell
