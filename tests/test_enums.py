import enum
import re
from enum import Enum, Flag, IntEnum, IntFlag, StrEnum, auto

import pytest
from oracle import agree, refusal

import unboxed


class Light(Enum):
    RED = 1
    GREEN = 20
    STOP = 1

    @property
    def other(self):
        return Light.GREEN if self is Light.RED else Light.RED

    @classmethod
    def first(cls):
        return cls.RED


class Planet(Enum):
    EARTH = (5.9, 6)
    MARS = (0.6, 3)

    def __init__(self, mass, radius):
        self.mass, self.radius = mass, radius

    def gravity(self):
        return self.mass / self.radius**2


class Level(IntEnum):
    LOW = 0
    HIGH = 5


class Word(StrEnum):
    YES = auto()
    NO = auto()

    @classmethod
    def _missing_(cls, value):
        return cls.YES if value == "y" else None


class Mixed(str, Enum):  # noqa: UP042
    A = "a"


class Mode(Flag):
    READ = auto()
    WRITE = auto()
    RUN = auto()
    BOTH = READ | WRITE


class Bits(IntFlag):
    ONE = 1
    FOUR = 4


def test_members():
    def use(light, value, name):
        seen = {light: 1, Light.GREEN: 2}
        text = f"{light} {light!r} {light.name} {light.value}"
        found = Light(value), Light[name], Light.first(), light.other
        tests = light == Light.STOP, light is not Light.RED, light == 1, bool(light), light in Light
        return seen, text, found, tests, [*Light], len(Light)

    agree(
        use,
        (Light.RED, 20, "STOP"),
        (Light.GREEN, 1, "GREEN"),
        (Light.RED, 2, "RED"),
        (Light.RED, 1, "BLUE"),
    )


def test_members_with_attributes():
    def use(planet, values):
        values.append(None if planet is Planet.EARTH else planet)
        return planet.gravity(), planet.value, Planet((0.6, 3)), repr(planet)

    agree(use, (Planet.EARTH, [Planet.MARS]), (Planet.MARS, [Planet.EARTH]))


def test_int_enum_is_an_int():
    def use(level):
        sums = level + 1, 2 * level, -level, level / 2, 1.5 + level, level < 3, 5 == level
        keyed = {0: "low", 5: "high"}[level], [*range(9)][level]
        return sums, keyed, bool(level), f"{level} {level!r}", max(level, Level.LOW)

    agree(use, (Level.LOW,), (Level.HIGH,))


def test_str_enum_is_a_str():
    def use(word, text):
        tests = word == text, text == word, isinstance(word, str), {"yes": 1, "no": 0}[word]
        return tests, text + word, len(word), f"{word} {word!r} {Mixed.A}", Word(text)

    agree(use, (Word.YES, "yes"), (Word.NO, "y"), (Word.NO, "maybe"))


def test_flags():
    def use(mode, number):
        more, bits = mode | Mode.RUN, Bits(number) | 1
        tests = Mode.READ in mode, bool(mode & Mode.RUN), mode is Mode.BOTH
        return tests, more, ~mode, [*more], mode.name, str(more), bits, ~bits, Mode(number)

    agree(use, (Mode.READ, 4), (Mode.BOTH, 0), (Mode(0), 7), (Mode.READ | Mode.RUN, 64))


def test_other_mixins_are_refused():
    ratio = enum.Enum("Ratio", {"HALF": 0.5}, type=float)
    assert "the enum `Ratio`" in refusal(lambda: ratio.HALF).reason


class Depth(IntEnum):
    LOW = 1

    def __str__(self):
        return "low"


class Label(StrEnum):
    BIG = "big"

    def __str__(self):
        return "BIG!"


def test_an_empty_format_spec_uses_the_enums_own_text():
    def shown(level, label, spec):
        return f"{level} {level:3} {label} {label:5} {label:{spec}}", format(level, spec)

    agree(shown, (Depth.LOW, Label.BIG, ""), (Depth.LOW, Label.BIG, ">4"))


class Template(StrEnum):
    EMPTY = ""
    PLAIN = "plain"
    FIELDS = "{}%s"


@pytest.mark.thorough
def test_a_member_comes_back_from_the_methods_that_give_back_their_string():
    def parts(member, sep):
        found = member.partition(sep), member.rpartition(sep), "a plain b".partition(member or "a")
        return found, member.split(sep), member.rsplit(sep, 1), member.split()

    def texts(member):
        alone = f"{member:1}", f"{member:9}", f"{member:5.2}", format(member, "s"), f"{member:1}!"
        filled = "{:1}".format(member), "{}{:1}".format("", member), "{:1}{}".format(member, "")  # noqa: UP032
        return alone, filled, member.format(1), member % (("a",) if "%" in member else ())

    agree(parts, *((member, sep) for member in Template for sep in ("a", "z", "very long", "数")))
    agree(texts, *((member,) for member in Template))
    agree(lambda: (Template.FIELDS.format([1]), Template.PLAIN.format_map({}), Level.HIGH % 3))


@pytest.mark.thorough
def test_a_match_gives_back_the_member_that_was_searched():
    def search(text):
        found, later = re.match("(.?)l?", text), [*re.compile("a|$").finditer(text, 1)]
        seen = re.sub("$", lambda match: repr(match.string), text)
        return found.string, found.group(), found[1], [m.string for m in later], seen

    agree(search, *((member,) for member in Template), ("plain",))


@pytest.mark.thorough
def test_a_member_as_a_pattern():
    agree(lambda member: (repr(re.compile(member)), re.findall(member, "plain")), (Template.PLAIN,))
    source = unboxed.jit(lambda text: re.compile(text).pattern)
    assert source("plain") == "plain"
    with pytest.raises(NotImplementedError, match="`value`"):
        source(Template.PLAIN)


def test_a_mixture_of_flags_in_its_class():
    def belong(mode, bits):
        return mode in Mode, mode | Mode.RUN in Mode, bits in Bits, mode in Bits

    agree(belong, (Mode.READ, Bits.ONE), (Mode.BOTH, Bits(5)), (Mode(0), Bits(2)))


class Tagged:
    def __init__(self, tag):
        self.tag = tag

    def __repr__(self):
        return self.tag


@pytest.mark.thorough
def test_a_member_may_be_the_text_of_an_object():
    def shown(it):
        print(it, [it])
        inside = str({it.tag: it}), repr((it,)), repr(ValueError(it)), f"{it} {it!r:9}"
        return str(it), repr(it), ascii(it), f"{it}", str(ValueError(it)), inside

    agree(shown, (Tagged(Template.PLAIN),))
