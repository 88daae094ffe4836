"""The gradient workloads, and the checkpoints that keep a long loop's tape small."""

import json
import math
import re

import numpy as np
import pytest
from oracle import ROOT, load
from slopes import close, differences

import unboxed

FOLDER = "benchmarks/workloads/gradients"
SIZES = json.loads((ROOT / FOLDER / "sizes.json").read_text())


@pytest.mark.thorough
@pytest.mark.parametrize("name", SIZES)
def test_a_workload_agrees_with_jax(name, monkeypatch):
    jax = pytest.importorskip("jax")
    workload, port = load(f"{FOLDER}/{name}.py"), load(f"{FOLDER}/ports/{name}_jax.py")
    x, compiled = workload.inputs(SIZES[name]["small"]), unboxed.value_and_grad(workload.loss)
    value, gradient = jax.jit(jax.value_and_grad(port.loss))(x)
    for budget in ("1000000000", "100"):
        monkeypatch.setenv("UNBOXED_TAPE_BUDGET", budget)
        close(compiled(x)[0], value, 1e-9)
        close(compiled(x)[1], gradient, 1e-9)


class Walker:
    def __init__(self, position):
        self.position, self.trail = position, []


def simulate(x, scratch, steps):
    """It replaces an array, changes objects and a list, and writes to a constant."""
    field, walkers, level, step = x.copy(), [Walker(x[0]), Walker(x[1])], x[2], 0
    while step < steps:
        field = field + 0.01 * np.sin(field[::-1] * level)
        walker = walkers[step % 2]
        walker.position += 0.01 * math.cos(walker.position * field[0])
        walker.trail = [*walker.trail[-1:], walker.position]
        scratch[0] = 0.5 * scratch[0] + walker.trail[0] * 0.1
        level, step = level * 0.999 + 0.001 * scratch[0], step + 1
    return field.sum() * walkers[0].position + walkers[1].trail[0] + scratch[0]


@pytest.mark.thorough
def test_checkpoints_change_nothing_but_the_memory(monkeypatch):
    def pulled_back(x, steps):
        scratch = np.zeros(1)
        _, pullback = unboxed.vjp(lambda x: simulate(x, scratch, steps), x)
        found, left = [pullback(scale)[0] for scale in (1.0, 2.0)], scratch[0]
        return found, left, int(re.search(r"tape of (\d+)", repr(pullback))[1])

    x, scratch = np.array([0.3, 0.8, 1.1]), np.zeros(1)
    simulate(x, scratch, 400)
    expected = differences(lambda x: simulate(x, np.zeros(1), 400), x)
    sizes = []
    for budget in ("1000000000", "2000"):
        monkeypatch.setenv("UNBOXED_TAPE_BUDGET", budget)
        found, left, size = pulled_back(x, 400)
        close(found, [expected, 2 * expected])
        close(left, scratch[0], 1e-12)
        sizes.append(size)
    assert sizes[1] < sizes[0] / 4
