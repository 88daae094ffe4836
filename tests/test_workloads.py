"""The benchmark programs give their recorded results, also when every allocation collects."""

import json

import pytest
from oracle import ROOT, load

import unboxed

SIZES = json.loads((ROOT / "benchmarks/workloads/sizes.json").read_text())
# These also run under the stress collector, which would take too long for them all.
STRESSED = ("raytrace", "nbody", "binary_trees", "interpreter", "stencil")


@pytest.mark.parametrize("name", SIZES)
def test_workload(name, monkeypatch):
    run = load(f"benchmarks/workloads/{name}.py").run
    compiled = unboxed.jit(run)
    for size, expected in SIZES[name].values():
        assert compiled(size) == pytest.approx(expected, rel=1e-9 * isinstance(expected, float))
    if name in STRESSED:
        monkeypatch.setenv("UNBOXED_GC_STRESS", "1")
        size, expected = SIZES[name]["small"]
        assert unboxed.jit(run)(size) == compiled(size)
