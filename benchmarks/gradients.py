"""What a gradient costs beside its function and beside JAX, and how a long tape's memory grows."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import resource
import statistics
import time
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import ROOT, Failed, Run, duration, figure, heading, ratio, row

_WORKLOADS = ROOT / "benchmarks" / "workloads" / "gradients"
_OTHERS = {"network": {"small": 4, "bench": 128}, "phylogeny": {"small": 4, "bench": 512}}
_STEPS = 1_000, 4_000, 16_000, 64_000


def _path(name: str) -> Path:
    return (ROOT / "benchmarks/gradient_programs" if name in _OTHERS else _WORKLOADS) / f"{name}.py"


def _measure(contender: str, name: str, size: int, run: Run) -> dict[str, Any]:
    """The first call is timed from before the library is imported."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    program = harness.load(_path(name))
    x, start = program.inputs(size), time.process_time()
    library = importlib.import_module(contender)
    if contender == "jax":
        port = harness.load(_WORKLOADS / "ports" / f"{name}_jax.py")
        traced = library.jit(library.grad(port.loss))

        def gradient(x: Any) -> Any:
            return traced(x).block_until_ready()
    else:
        gradient = library.grad(program.loss)
    found = {"gradient": gradient(x).__array__(), "first": time.process_time() - start}
    found["time"] = harness.seconds_a_call(gradient, (x,), run)
    if contender == "unboxed":
        function = library.jit(program.loss)
        function(x)
        found["function"] = harness.seconds_a_call(function, (x,), run)
        slope = (function(x * (1 + 1e-6)) - function(x * (1 - 1e-6))) / 2e-6
        if abs(found["gradient"] @ x - slope) > 1e-5 * (1 + abs(slope)):
            raise Failed("the gradient disagrees with a finite difference")
    return found


def _wave(speeds: Any, steps: int) -> float:
    heights, velocities = speeds.copy(), speeds * 0.0
    for _ in range(steps):
        for i in range(1, len(heights) - 1):
            bend = heights[i - 1] - 2.0 * heights[i] + heights[i + 1]
            velocities[i] += 0.01 * speeds[i] * bend
        for i in range(len(heights)):
            heights[i] += 0.01 * velocities[i]
    return (heights * heights).sum()


def _memory(steps: int) -> tuple[int, float]:
    """What the peak resident set grows by during one gradient, and its time."""
    numpy, unboxed = map(importlib.import_module, ("numpy", "unboxed"))
    os.environ["UNBOXED_TAPE_BUDGET"] = str(1 << 20)
    gradient, speeds = unboxed.grad(_wave), numpy.linspace(0.5, 1.5, 10_000)
    gradient(speeds, 1)
    Path("/proc/self/clear_refs").write_text("5")  # forget the compiler's peak
    before = resource.getpagesize() * int(Path("/proc/self/statm").read_text().split()[1])
    seconds, _ = harness.timed(gradient, speeds, steps)
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return 1024 * int(peak) - before, seconds


def gradients(run: Run) -> None:
    """reverse mode against its function and against JAX, and the memory of a long loop"""
    sizes = json.loads((_WORKLOADS / "sizes.json").read_text()) | _OTHERS
    has_jax = importlib.util.find_spec("jax") is not None
    columns = "function", "gradient", "cost", "JAX", "speed / JAX", "first call", "JAX's"
    costs, speeds, names = [], [], run.selected(sizes)
    if names:
        heading("Gradients", "program", *columns)
    for name in names:
        size = sizes[name]["small" if run.small else "bench"]
        found = [
            run.attempt(f"{name}, {who}", harness.in_fresh_process, _measure, who, name, size, run)
            for who in ["unboxed", *["jax"] * (has_jax and name not in _OTHERS)]
        ]
        if not all(found):
            continue
        ours, jax = (*found, {})[:2]
        costs.append(ours["time"] / ours["function"])
        theirs, theirs_first = ("", "") if not jax else map(duration, (jax["time"], jax["first"]))
        if jax:
            speeds.append(jax["time"] / ours["time"])
            if abs(ours["gradient"] - jax["gradient"]).max() > 1e-9 * abs(jax["gradient"]).max():
                run.failures.append(f"{name}: the gradient is not JAX's")
        own = duration(ours["function"]), duration(ours["time"]), figure(costs[-1])
        speed = ratio(jax.get("time"), ours["time"])
        row(name, *own, theirs, speed, duration(ours["first"]), theirs_first)
    cost, speed = (figure(statistics.geometric_mean(v)) if v else "" for v in (costs, speeds))
    if names:
        row("geometric mean", "", "", cost, "", speed, "", "")

    if run.selected(["memory"]):
        heading("A wave of 10,000 cells, with a tape budget of 1 MB", "steps", "memory", "time")
        for steps in (10, 40) if run.small else _STEPS:
            if found := run.attempt("memory", harness.in_fresh_process, _memory, steps):
                row(f"{steps:,}", f"{found[0] / 2**20:.0f} MB", duration(found[1]))
