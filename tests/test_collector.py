"""The collector: it frees what is dead, keeps what is not, and its stress mode finds faults."""

import os
import subprocess
import sys

import pytest
from oracle import ROOT, agree

import unboxed


class Link:
    def __init__(self, value):
        self.value = value
        self.other = None


@unboxed.python
def resident_megabytes() -> int:
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def churn(turns, size):
    """Every ring lives long enough to grow old, so only a major collection can free it."""
    recent, start, peak = [Link([0]) for _ in range(50_000 // size + 8)], resident_megabytes(), 0
    for turn in range(turns):
        a, b = Link([turn] * size), Link([turn])
        a.other, b.other = b, a
        recent[turn % len(recent)] = a
        if turn % (turns // 50) == 0:
            peak = max(peak, resident_megabytes() - start)
    return peak, sum(link.other.other.value[-1] for link in recent), len(recent)


@pytest.mark.parametrize(("turns", "size"), [(3_000_000, 1), (1000, 100_000)])
def test_cycles_and_large_objects_are_freed(monkeypatch, turns, size):
    monkeypatch.delenv("UNBOXED_GC_STRESS", raising=False)
    peak, total, kept = unboxed.jit(churn)(turns, size)
    assert total == sum(range(turns - kept, turns))
    assert peak < 150  # of the 400 and 800 that are allocated


def shuffle(count, turns):
    """Old objects, small and large, keep coming to point at young ones."""
    links, table, seed = [Link(str(n)) for n in range(count)], {}, 1
    for turn in range(turns):
        seed = seed * 48271 % 2147483647
        link = links[seed % count]
        link.other = Link(link.value[-3:] + str(turn))
        link.other.other = links[seed // 7 % count]
        links[seed // 3 % count] = link.other
        table[seed % 97] = (link, [link.value] * (seed % 5))
    return [link.value for link in links], [(a.other.value, b) for a, b in table.values()]


@pytest.mark.parametrize(("stress", "count", "turns"), [("0", 3000, 150_000), ("1", 40, 400)])
def test_live_objects_survive(monkeypatch, stress, count, turns):
    monkeypatch.setenv("UNBOXED_GC_STRESS", stress)
    agree(shuffle, (count, turns))


def too_much(size):
    try:
        return len([0.0] * size)
    except MemoryError:
        return -1


def test_running_out_of_memory_can_be_caught():
    agree(too_much, (2**60,), (5,))


PLANTED = """
import sys, unboxed
from unboxed.passes import barriers

class Link:
    def __init__(self, other):
        self.other = other

def grow(count):
    links = [Link(None) for _ in range(3)]
    for turn in range(count):
        links[turn % 3].other = Link(None)
    return len([link for link in links if link.other is not None])

if sys.argv[1] == "planted":
    barriers._stores_pointer = lambda *_: False
print(unboxed.jit(grow)(300))
"""


def test_the_stress_mode_finds_a_missing_barrier(tmp_path):
    def run(mode):
        (tmp_path / f"{mode}.py").write_text(PLANTED)
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "src"), "UNBOXED_GC_STRESS": "1"}
        command = [sys.executable, f"{mode}.py", mode]
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    assert run("sound").stdout == "3\n"
    assert "an object that has been freed" in run("planted").stderr
