"""`jit` classes: their instances stay in native memory, and behave as ordinary ones."""

import copy
import gc
import random
import subprocess
import sys
import weakref
from dataclasses import dataclass, field
from typing import Protocol

import pytest
from fuzz.residents import history, node_class
from oracle import shown

import unboxed
from unboxed.host import home_of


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


def is_away(instance):
    return home_of(instance) is not None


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
    assert (scene.total(), is_away(scene))[1] == is_resident and type(scene) is cls
    scene.note = 1 << 70
    return log, shown(vars(scene)), shown(vars(other))


@pytest.mark.thorough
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
        assert is_away(chain)
    assert [ring.size for ring in chain.rings[:3]] == [3, 2, 3]
    watcher = weakref.ref(chain)
    del chain
    gc.collect()
    assert watcher() is None


class Looped:
    def __init__(self, size):
        self.me = [self]
        if size % 2:
            self.size = size


@unboxed.jit
class Sack:
    def __init__(self):
        self.items = []

    def add(self, item):
        self.items.append(item)


@pytest.mark.thorough
def test_python_keeps_no_copy_of_an_object_with_attributes_that_may_be_unset():
    sack = Sack()
    for size in range(2000):
        sack.add(Looped(size))
    gc.collect()
    assert sum(type(found) is Looped for found in gc.get_objects()) < 1000
    for size, item in enumerate(sack.items):
        assert vars(item) == {"me": [item]} | ({"size": size} if size % 2 else {})


@unboxed.jit
class Gauge:
    def __init__(self, level):
        self.level = level

    def read(self):
        return self.level


@pytest.mark.thorough
def test_many_instances_come_and_go_in_any_order():
    chance, alive = random.Random(1), {}
    for turn in range(6000):
        key = chance.randrange(700 if turn % 2000 < 1500 else 5)
        if key in alive and chance.random() < 0.5:
            gauge, level = alive.pop(key)
            assert gauge.level == gauge.read() == level and is_away(gauge)
            assert getattr(gauge, "".join(["le", "vel"])) == level
        elif key in alive:
            alive[key][0].level = alive[key][1] = chance.choice([-turn, 1 << 40])
        else:
            alive[key] = [Gauge(turn), turn]
        if turn % 2000 == 1500:
            alive.clear()
    gauge = Gauge(1)
    for level in (2, 2, 1 << 70, True, 0.5):
        gauge.level = level
        assert repr(gauge.level) == repr(level)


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
    assert head.other is first and is_away(first)
    first.value, first.label = 10, "kept"
    for _ in range(50):
        head.extend()
    del first
    last = head
    for _ in range(51):
        last = last.other
    assert (last.value, last.label, last.other) == (10, "kept", Cell(5))
    assert copy.copy(head).other is head.other and not is_away(head)


@unboxed.jit
@dataclass
class Body:
    mass: float
    at: tuple[float, float] = (0, 0)
    path: list[list[float]] = field(default_factory=lambda: [[0]])
    shape: Shape | None = None

    def grow(self, mass):
        self.mass, self.at = mass, (mass, 1)
        self.path[0].append(mass)
        self.path.append([mass])
        self.steps: int = 1
        return Body(mass).mass

    def __getattr__(self, name):
        if name != "spare":
            raise AttributeError(name)
        return 0


@pytest.mark.thorough
def test_a_field_holds_what_it_is_declared_to():
    body = Body(1)
    assert repr(body) == "Body(mass=1.0, at=(0.0, 0.0), path=[[0.0]], shape=None)"
    assert repr(body.grow(2)) == "2.0" and is_away(body) and body.spare == 0
    assert repr(body) == "Body(mass=2.0, at=(2.0, 1.0), path=[[0.0, 2.0], [2.0]], shape=None)"
    body.mass, body.shape = 3, Square(1.0)
    for name, wrong in (
        ("mass", "1"),
        ("steps", 0.5),
        ("path", [[None]]),
        ("shape", 1),
        ("at", ()),
    ):
        with pytest.raises(TypeError, match=f"`Body.{name}` holds"):
            setattr(body, name, wrong)
    with pytest.raises(TypeError, match=r"`Body.mass` holds `float`.*`str`"):
        body.grow("heavy")
    assert repr(body.mass) == "3.0"
    body.grow(1)
    object.__setattr__(body, "path", [[]])
    body.grow(4)
    assert body.path == [[4.0], [4.0]]


@unboxed.jit
class Series:
    def __init__(self):
        self.values: list[float] = []
        self.named: dict[str, float] = {}
        self.scale: float = 1.0

    def fill(self, items):
        self.values.extend(items)
        self.values.extend(self.values)
        self.values[:1] = (item for item in items)
        self.named.update({"first": items[0]})
        return self.scale


@pytest.mark.thorough
def test_each_item_that_extends_a_field_is_checked():
    series = Series()
    series.fill([1])
    assert repr((series.values, series.named)) == "([1.0, 1.0], {'first': 1.0})"
    with pytest.raises(TypeError, match=r"`Series.values` holds"):
        series.fill(["one"])
    series.values.append("kept")  # as for any list
    assert series.values[-1] == "kept"


@pytest.mark.thorough
def test_repeated_stores_are_checked_and_reach_their_own_instance():
    first, second = Series(), Series()
    for scale in (2.5, 3.5, 4, 5, True):
        first.scale, second.scale = scale, -scale
        assert repr((first.fill([1]), second.fill([1]))) == repr((scale * 1.0, -scale * 1.0))
        assert is_away(first) and repr(first.scale) == repr(scale * 1.0)
    with pytest.raises(TypeError, match="holds `float`"):
        first.scale = "large"


@unboxed.jit
class Link:
    label = "none"

    def __init__(self, inner: "Link | None"):
        self.inner, self.count = inner, 1

    def total(self):
        self.count += 1
        self.label = "used"
        return self.count + (self.inner.total() if self.inner else 0)


@pytest.mark.thorough
def test_the_means_of_object_itself_reach_an_instance_that_is_away():
    outer = Link(inner := Link(None))
    assert outer.total() == 4 and is_away(inner)
    assert object.__getattribute__(inner, "label") == "used"
    assert outer.total() == 6 and is_away(inner)
    object.__setattr__(inner, "count", 10)
    assert outer.total() == 15 and is_away(inner)
    object.__delattr__(inner, "label")
    assert [*vars(inner).items()] == [("inner", None), ("count", 11)]


def test_a_class_that_goes_round_its_hooks_never_meets_a_handle():
    @unboxed.jit
    class Proxy:
        def __init__(self):
            self.count = 1

        def __getattr__(self, name):
            return object.__getattribute__(self, "count")

    assert Proxy().anything == 1


SCRIPT = """
import sys, unboxed
@unboxed.jit
class Tally:
    def __init__(self):
        self.total: {} = 0
    def add(self, n):
        self.total += n
tally = Tally()
tally.add(2)
print(tally.total, "unboxed.frontend" in sys.modules)
"""


@pytest.mark.thorough
def test_the_program_of_a_class_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path / "cache"))
    script, printed = tmp_path / "tally.py", []
    for annotation in ("  int", "  int", "float"):
        script.write_text(SCRIPT.format(annotation))
        printed.append(subprocess.check_output([sys.executable, script], text=True).strip())
    assert printed == ["2 True", "2 False", "2.0 True"]


@pytest.mark.thorough
def test_random_histories_agree():
    resident, plain = unboxed.jit(node_class()), node_class()
    for seed in range(40):
        assert history(resident, seed, 150) == history(plain, seed, 150), seed
