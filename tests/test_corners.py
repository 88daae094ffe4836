"""Rules of the language that few programs meet, which a short cut in the front end may miss."""

import math
import sys
import typing
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

import pytest
from oracle import agree, refusal

import unboxed

T = TypeVar("T")
factor = 100


def each(function, count):
    agree(function, *((which,) for which in range(count)))


def names(**keywords):
    return list(keywords)


def passed_on(**keywords):
    return names(first=0, **keywords, last=0)


@pytest.mark.thorough
def test_keywords_keep_their_order_and_the_values_that_they_had():
    def call(table, other):
        orders = names(**table, b=1), names(c=1, **table, b=2, **other), passed_on(**table, b=1)
        return orders, names(**table, taken=table.pop("a"))

    agree(call, ({"a": 1}, {"z": 2}), ({"a": 1}, {"b": 2}), ({"a": 1}, {"a": 2}))


def test_a_lambda_in_a_comprehension_keeps_the_names_of_its_parameters():
    def call(i):
        made = [lambda j=i, i=i: (i, j) for i in range(i)]
        return made[0](i=7), made[1]()

    agree(call, (3,))


@pytest.mark.thorough
def test_a_variable_hides_a_global_or_a_builtin_from_each_short_cut():
    def hidden(n):
        factor, total = 1, 0
        read = lambda: factor  # noqa: E731
        factor = 2
        for _ in unboxed.prange(n):
            total += factor * 2
        isinstance = lambda a, b: 5  # noqa: E731
        return total, read(), isinstance(1, 2) or 3

    agree(hidden, (4,))


def test_an_augmented_assignment_takes_a_constant_beyond_64_bits():
    def masked(n, x):
        n &= 0xFFFFFFFFFFFFFFFF
        n %= 2**64
        x /= 2**64
        return n, x

    agree(masked, (5, 3.0))


def test_importing_a_name_that_a_module_lacks(tmp_path, monkeypatch):
    def imports():
        from a_package import inner

        try:
            from math import no_such_function
        except ImportError:
            return inner.VALUE
        return no_such_function

    (tmp_path / "a_package").mkdir()
    (tmp_path / "a_package" / "inner.py").write_text("VALUE = 3")
    monkeypatch.syspath_prepend(tmp_path)
    assert unboxed.jit(imports)() == 3
    del sys.modules["a_package"], sys.modules["a_package.inner"]


def noisy(value):
    print("evaluated")
    return value


class NoExit:
    def __enter__(self):
        print("entered")


@pytest.mark.thorough
def test_what_has_happened_by_the_time_of_an_error():
    def fail(which):
        items = [1]
        if which == 0:
            return {items, noisy(1)}
        if which == 1:
            return {(1, items): 1, 2: noisy(1)}
        if which == 2:
            return {**[(1, 2)]}
        if which == 3:
            with NoExit():
                print("inside")
        items[noisy(0)]: int  # noqa: B032
        return f"{items!r:{items.append(2) or 20}}"

    each(fail, 5)


@pytest.mark.thorough
def test_only_exception_classes_can_be_caught():
    def catch(which):
        try:
            if which == 0:
                try:
                    raise ValueError
                except ValueError | KeyError:  # noqa: B030
                    return 1
            try:
                raise ValueError
            except (ValueError, int):
                return 2
        except ValueError:
            return 3

    each(catch, 2)


@pytest.mark.thorough
def test_a_handler_is_over_once_it_has_been_left():
    def context():
        seen = []
        try:
            try:
                raise KeyError("a")
            except KeyError:
                return seen
        finally:
            try:
                raise ValueError("b")
            except ValueError as error:
                seen.append(error.__context__ is None)

    def captured():
        for _ in range(1):
            try:
                raise KeyError("a")
            except KeyError as error:  # noqa: F841
                show = lambda: str(error)  # noqa: E731, F821
                break
        return show()

    def nested():
        try:
            raise KeyError("a")
        except KeyError as error:
            try:
                try:
                    raise ValueError("b")
                except ValueError as error:  # noqa: F841
                    raise IndexError("c")  # noqa: B904
            except IndexError:
                return str(error)

    for function in (context, captured, nested):
        agree(function)


class Base:
    def size(self):
        return 1


class Derived(Base):
    def size(self):
        return super().size() + 1


class Last(Derived):
    pass


def test_super_of_a_union_or_of_something_else():
    def call(which):
        if which == 2:
            return Derived.size(Base())
        return super(Derived, Derived() if which == 1 else Last() if which else None).size()

    each(call, 4)
    assert "`super`" in refusal(lambda: super(Derived)).reason


class Stack(Generic[T]):
    @classmethod
    def empty(cls):
        return cls()


class Doubles:
    def __class_getitem__(cls, number):
        return 2 * number


@pytest.mark.thorough
def test_a_subscripted_class_is_not_the_class():
    def use(which):
        if which == 0:
            return isinstance([1], list[int])
        if which == 1:
            return isinstance(Stack(), Stack[int])
        table = defaultdict(list[int])
        table[1].append(typing.cast(Callable[[int], int], which))
        made = Stack[int](), Stack[tuple[int, ...]].empty(), set[int]()
        is_same = list[int] is list
        return dict(table), [type(one).__name__ for one in made], is_same, Doubles[which], list[int]

    each(use, 3)


class Agreeable(type):
    __hash__ = type.__hash__

    def __eq__(cls, other):
        return other is cls or other is int

    @property
    def size(cls):
        return 4


class OnlySets:
    def __set__(self, owner, value):
        vars(owner)["checked"] = value


class OnlyDeletes:
    def __get__(self, owner, cls):
        return 1

    def __delete__(self, owner):
        print("deleted")


class Described(metaclass=Agreeable):
    size = 3
    __add__ = __bool__ = None


class Holder:
    checked, erased = OnlySets(), OnlyDeletes()

    def __radd__(self, other):
        return 2


@pytest.mark.thorough
def test_descriptors_metaclasses_and_methods_that_are_none():
    def use(which, holder):
        if which == 0:
            return Described() + holder
        if which == 1:
            return bool(Described())
        if which == 2:
            holder.erased = 3
        del holder.erased
        checked = holder.checked
        return Described.size, Described in (int, str), isinstance(checked, int) and checked

    holder = Holder()
    holder.checked = 5
    agree(use, *((which, holder) for which in range(4)))


class Swapped(NamedTuple):
    a: int
    b: int

    def __iter__(self):
        yield from (self.b, self.a)


SWAPPED = Swapped(1, 2)


def test_a_named_tuple_that_redefines_its_items_is_refused():
    assert "`__iter__`" in refusal(lambda: (*Swapped(1, 2),)).reason
    assert "`__iter__`" in refusal(lambda: (*SWAPPED,)).reason


class FromOne(Sequence):
    def __len__(self):
        return 2

    def __getitem__(self, at):
        return (None, 8, 9)[at]

    def __iter__(self):
        yield from (8, 9)


class Keys:
    first = again = 1


@pytest.mark.thorough
def test_patterns_iterate_and_check_for_repeated_keys():
    def matched(table):
        match FromOne(), table:
            case _, {Keys.first: _, Keys.again: _}:
                return None
            case [a, b], _:
                return a, b

    agree(matched, ({1: 2},), ({2: 0, 3: 0},), ({1: 2, 3: 4},))


class Discards:
    def __set__(self, owner, value):
        pass


class Private:
    lost = Discards()

    def __init__(self):
        self.lost = 1

    def rest(self, items):
        match items:
            case [_, *__rest]:
                return __rest


@dataclass
class Counter:
    step: int
    count: int = field(default=3, init=False)


class Defaulted(NamedTuple):
    a: int
    b: int = 5


@pytest.mark.thorough
def test_what_is_read_off_the_source_of_a_class():
    def use(items):
        made, counter = Private(), Counter(1)
        print(list(vars(counter)), counter)
        counter.count += counter.step
        print(list(vars(counter)), counter, replace(counter, step=2), astuple(counter))
        return isinstance(made.lost, Discards), made.rest(items), Defaulted._make(items)

    agree(use, ([1, 2],), ([1],))


def test_nans_of_either_sign_are_different_constants():
    agree(lambda which: math.copysign(1.0, -math.nan if which else math.nan), (0,), (1,))
