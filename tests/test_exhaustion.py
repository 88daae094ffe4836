"""When memory runs out inside the collector, the call raises and the process goes on."""

import os
import subprocess
import sys

import pytest
from processes import python

PROGRAM = """
import ctypes, resource, unboxed

libc = ctypes.CDLL("libc.so.6")
libc.setrlimit.argtypes = (ctypes.c_int, ctypes.c_void_p)

class Cell:
    def __init__(self, inside):
        self.inside = inside

@unboxed.jit
def crowd(count, limit):
    cells = [Cell(None)] * count
    for at in range(count):
        cells[at] = Cell(cells[0])
    libc.setrlimit(resource.RLIMIT_AS, limit)
    try:
        # These stores and the collections after them need tables of megabytes.
        for cell in cells:
            cell.inside = Cell(None)
        for at in range(4 * count):
            cells[at % count] = Cell(cells[0])
    except MemoryError:
        return -sum(cell.inside is not None for cell in cells)
    return count

free, none = ((ctypes.c_long * 2)(size, -1) for size in (-1, 0))
print(crowd(10, free), crowd(1_000_000, none))
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(crowd(1_000_000, free))
"""


@pytest.mark.thorough
def test_tables_that_cannot_grow_are_a_memory_error(tmp_path):
    (tmp_path / "crowd.py").write_text(PROGRAM)
    environment = os.environ | {"UNBOXED_GC_STRESS": "0"}
    command = [sys.executable, tmp_path / "crowd.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert done.stdout.split() == ["10", "-1000000", "1000000"], done.stderr


BOUNDARY = """
import resource, unboxed

@unboxed.jit
def count(rows):
    return sum(len(row) for row in rows)

@unboxed.jit
def steps(n):
    yield n

def hoard():
    kept = [None] * 1_000_000
    for at in range(len(kept)):
        kept[at] = steps(at)

rows = [[] for _ in range(400_000)] * 2
count([[], [1]]), list(steps(1))
with open("/proc/self/statm") as pages:
    used = int(pages.read().split()[0]) * resource.getpagesize()
for task in (lambda: count(rows), hoard):
    for spare in range(4, 64, 6):
        resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), -1))
        try:
            task()
        except MemoryError:
            print("full")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(count([[1], *rows]), *steps(2))
"""


@pytest.mark.thorough
def test_the_boundary_raises_when_its_tables_cannot_grow(tmp_path):
    (tmp_path / "boundary.py").write_text(BOUNDARY)
    environment = os.environ | {"UNBOXED_GC_STRESS": "0"}
    command = [sys.executable, tmp_path / "boundary.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert done.stdout.startswith("full") and done.stdout.endswith("1 2\n"), done.stderr


TEAM = """
import ctypes, resource, unboxed

libc = ctypes.CDLL("libc.so.6")
libc.malloc.restype = ctypes.c_void_p

@unboxed.jit
def total(n):
    result = 0
    for at in unboxed.prange(n):
        result += at
    return result

unboxed.set_num_threads(1)
total(999)
unboxed.set_num_threads(3)
resource.setrlimit(resource.RLIMIT_AS, (0, -1))
for size in (1 << 16, 512, 256, 64):
    while libc.malloc(size):
        pass
starved = total(999)
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(starved, total(999))
"""


@pytest.mark.thorough
def test_a_team_that_cannot_start_leaves_the_loop_to_one_thread(tmp_path):
    (tmp_path / "team.py").write_text(TEAM)
    assert python(tmp_path / "team.py", UNBOXED_GC_STRESS=0) == "498501 498501\n"
