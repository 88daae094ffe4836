"""Writes a pickle of gradients of functions in `__main__`, each with an argument."""

import importlib
import sys
from dataclasses import dataclass

import unboxed


@dataclass(frozen=True)
class Spring:
    stiffness: float

    def energy(self, stretch):
        return self.stiffness * stretch * stretch


@unboxed.custom_vjp
def clipped(x):
    return x


clipped.defvjp(lambda x: (x, None), lambda _, slope: (min(slope, 1.0),))


@unboxed.jit
def loss(x):
    return Spring(2.0).energy(x) + 5.0 * clipped(x)


gradients = [
    unboxed.grad(loss),
    unboxed.value_and_grad(lambda x: x * x * x),
    unboxed.grad(Spring(4.0).energy),
]
sys.stdout.write(importlib.import_module(sys.argv[1]).dumps(gradients).hex())
