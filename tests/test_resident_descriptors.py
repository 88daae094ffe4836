"""`object`'s own means of reaching a field work on an instance that is in native memory."""

import pytest

import unboxed
from unboxed.host import home_of


class Base:
    __slots__ = ("__dict__", "inherited")


def story(decorate):
    @decorate
    class Counter(Base):
        __slots__ = ("count", "inner")

        def __init__(self, inner):
            self.inner, self.count, self.inherited, self.loose = inner, 1, 2, 3

        def total(self):
            self.count += 1
            self.loose += self.inherited
            return self.count + self.loose + (self.inner.total() if self.inner else 0)

    held_early, outer = Counter.count, Counter(inner := Counter(None))
    for step in (
        lambda: object.__getattribute__(inner, "count"),
        lambda: object.__setattr__(inner, "count", 10),
        lambda: held_early.__get__(inner),
        lambda: Base.inherited.__set__(inner, 7),
        lambda: {**object.__getattribute__(inner, "__dict__")},
        lambda: (object.__delattr__(inner, "count"), hasattr(inner, "count")),
    ):
        yield outer.total()
        assert (home_of(inner) is not None) == (decorate is unboxed.jit)
        yield repr(step())


@pytest.mark.thorough
def test_slots_and_the_dict_are_reached_through_their_descriptors():
    assert [*story(unboxed.jit)] == [*story(lambda cls: cls)]
