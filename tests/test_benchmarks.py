"""The benchmark command measures, skips a missing peer, and notices a wrong result."""

import os
import re
import subprocess
import sys

import pytest
from oracle import ROOT

pytest.importorskip("numpy")


def bench(*arguments, before="", **environment):
    script = f"from benchmarks.__main__ import *\n{before}\nsys.exit(main())"
    command = [sys.executable, "-c", script, *arguments, "--small", "--repeat", "1"]
    environment = os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)


def cells(done, name):
    (line,) = (line for line in done.stdout.splitlines() if line.startswith(f"| {name} |"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_a_workload_is_timed_and_a_missing_peer_is_skipped():
    done = bench("--only", "binary_trees", "--peers", "cpython", "cpp", CXX="no-such-compiler")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Skipping C++: no compiler was found" in done.stdout
    ours, cpython, speed_up, compiling = cells(done, "binary_trees")
    assert all(time.endswith("s") for time in (ours, cpython, compiling))
    assert float(speed_up.replace(",", "")) > 0


def test_a_wrong_result_fails_the_run(tmp_path):
    (tmp_path / "nbody.py").write_text("def run(n):\n    return 239.11177\n")
    elsewhere = f"benchmarks.programs.WORKLOADS = Path({str(tmp_path)!r})"
    done = bench("--only", "nbody", "--peers", "cpython", before=elsewhere)
    assert done.returncode == 1
    assert cells(done, "nbody")[:2] == ["failed", "failed"]
    assert "gave 239.11177, not 239.11176" in done.stdout


def test_a_library_operation_is_timed():
    done = bench("library", "--only", "sum(ints)")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Slower than CPython: [01] of 1\.", done.stdout)


@pytest.mark.thorough
def test_the_programs_of_other_kinds_give_the_recorded_results():
    done = bench("breadth", "--peers", "cpython", "--only", "tile_game", "dynamic_tables")
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(time.endswith("s") for time in cells(done, "tile_game")[:2])


@pytest.mark.thorough
def test_short_lived_objects_add_little_memory():
    done = bench("memory", "--peers", "--only", "interpreter")
    assert done.returncode == 0, done.stdout + done.stderr
    assert float(cells(done, "interpreter")[0]) < 1
