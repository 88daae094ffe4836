"""Compares reverse mode, forward mode and differences, for a program that has `SLOPES`."""

import copy
import os

import numpy as np
from oracle import shown

import unboxed

_STEP, _STEEPEST = 1e-6, 1e4


class Disagreement(Exception):
    """Its arguments are a summary and the details."""


class Slopes:
    """`plain` and `module` are two loads of the program, and only the second is compiled.
    `check_blame` raises if an exception is not the program's own."""

    def __init__(self, plain, module, check_blame):
        self.check_blame = check_blame
        self.plain, self.module, main = plain, module, module.main
        self.start = copy.deepcopy(_globals(plain))
        os.environ["UNBOXED_TAPE_BUDGET"] = str(module.SLOPES["budget"])
        self.reverse = unboxed.value_and_grad(main)
        self.forward = unboxed.jit(
            lambda point, direction, *rest: unboxed.jvp(
                lambda at: main(at, *rest), (point,), (direction,)
            )
        )
        self.twice = unboxed.grad(
            lambda point, direction, *rest: unboxed.grad(main)(point, *rest) @ direction
        )

    def _run(self, function, module, number, point, *more):
        """The result or the class of the exception, and what became of the constants."""
        vars(module).update(copy.deepcopy(self.start))
        rest = module.calls()[number][1:]
        try:
            result = function(point.copy(), *more, *rest)
        except Exception as error:
            self.check_blame(error)
            result = type(error).__name__
        return result, shown((rest, _globals(module)))

    def compare(self, number):
        point = self.plain.calls()[number][0]
        direction = np.cos(np.arange(len(point)) + number)

        def plain(at):
            return self._run(self.plain.main, self.plain, number, at)[0]

        def compiled(mode, function, *more):
            found, effects = self._run(function, self.module, number, point, *more)
            _require(
                effects == wanted_effects, f"{mode} has other effects", effects, wanted_effects
            )
            if isinstance(value, str) or isinstance(found, str):
                _require(str(found) == str(value), f"{mode} fails differently", found, value)
            return found

        value, wanted_effects = self._run(self.plain.main, self.plain, number, point)
        reverse = compiled("reverse mode", self.reverse)
        forward = self.module.SLOPES.get("forward", True) and compiled(
            "forward mode", self.forward, direction
        )
        slope = _slope(plain, point, direction)
        if slope is None:
            return
        along = reverse[1] @ direction
        _require(_near(reverse[0], value, 1e-9), "the value differs", reverse, value)
        if forward:
            _require(_near(forward[0], value, 1e-9), "the value differs", forward, value)
            _require(_near(forward[1], slope, 1e-4), "forward mode is wrong", forward[1], slope)
            _require(_near(along, forward[1], 1e-8), "reverse mode is wrong", along, forward[1])
        _require(_near(along, slope, 1e-4), "reverse mode is wrong", along, slope)
        if self.module.SLOPES["twice"]:

            def gradient(at):
                found = self._run(self.reverse, self.module, number, at)[0]
                return found if isinstance(found, str) else found[1]

            second, slope = (
                compiled("twice", self.twice, direction),
                _slope(gradient, point, direction),
            )
            is_right = slope is None or _near(second, slope, 1e-4)
            _require(is_right, "the second derivative is wrong", second, slope)


def _globals(module):
    return {name: value for name, value in vars(module).items() if name.startswith("GLOBAL")}


def _slope(function, point, direction):
    """None unless the function is gentle there, and has the same slope on both sides."""
    values = [function(point + steps * _STEP * direction) for steps in (-3, -1, 0, 1, 3)]
    if any(isinstance(value, str) for value in values) or not np.abs(values).max() < _STEEPEST:
        return None
    slopes = (np.diff(values, axis=0).T / (np.array([2, 1, 1, 2]) * _STEP)).T
    middle = slopes[1:3].mean(axis=0)
    return middle if _near(slopes, middle, 1e-3) and np.abs(middle).max() < _STEEPEST else None


def _near(found, expected, tolerance):
    return np.abs(np.subtract(found, expected)).max() <= tolerance * (1 + np.abs(expected).max())


def _require(holds, summary, found, expected):
    if not holds:
        raise Disagreement(summary, f"found:    {found}\nexpected: {expected}")
