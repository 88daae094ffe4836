from dataclasses import dataclass
from enum import Enum

from oracle import agree


@dataclass(frozen=True)
class Number:
    value: int


@dataclass
class Sum:
    left: object
    right: object


class Partial:
    __match_args__ = ("size",)

    def __init__(self, size):
        if size:
            self.size = size


class Turn(Enum):
    LEFT = "l"
    RIGHT = "r"


def evaluate(node):
    match node:
        case Number(0) | None:
            return 0
        case Number(value=n):
            return n
        case Sum(Number(a), Number(b)) if a == b:
            return -1
        case Sum():
            return evaluate(node.left) + evaluate(node.right)


def test_class_patterns():
    trees = [Sum(Number(2), Number(2)), Sum(Sum(Number(0), None), Number(3)), Number(4), None]
    agree(lambda trees: [evaluate(tree) for tree in trees], (trees,))


def classify(value):
    match value:
        case True:
            return "true"
        case 0 | 1.5 | "go" | Turn.LEFT:
            return "listed"
        case int(n) | float(n) if n < 0:
            return -n
        case str() as text:
            return len(text)
        case Partial(size):
            return size
        case []:
            return "empty"
        case [first, *_, 9]:
            return first
        case [_, *rest]:
            return rest
        case {"kind": 1, "size": size, **others}:
            return size, others
    return "other"


def test_every_kind_of_pattern():
    values = [True, False, 0, 1, 1.5, -2, -2.5, "go", "stop", Turn.LEFT, Turn.RIGHT, None]
    values += [Partial(0), Partial(3), [], [4, 5, 9], [9], [1, 2], (7, 9), {"kind": 1}]
    values += [{"kind": 1, "size": 2, "x": 3}]
    agree(lambda values: [classify(value) for value in values], (values,))


def test_captures_are_assigned_only_after_a_match():
    def use(pair):
        a = "unset"
        match pair:
            case (a, 0):
                pass
            case Number(1, 2):
                pass
        return a

    agree(use, ((1, 0),), ((1, 2),), (Number(1),))
