"""A program from the cache starts without the compiler, whatever it uses."""

import subprocess
import sys

import pytest

SCRIPT = """
import fractions, functools, math, re, sys, unboxed

seen, digits = [0], re.compile("[0-9]+")

@functools.lru_cache(4)
def bounded(n):
    return n + 1

@functools.cache
def listed(n):
    return [n]

@functools.total_ordering
class Size:
    def __lt__(self, other):
        return fractions.Fraction(1, 2).numerator > 0

@unboxed.jit
def main(n, template):
    seen.append(bounded(n) + listed(n)[0])
    print(seen, digits.findall(template), template.format(*seen), flush=True)
    print(template.upper().encode("utf-16"), float(n).hex())
    return n * n * n // 10**25, math.hypot(*seen), Size() >= Size()

print(main(2**40, "{:>3} {}"))
print("unboxed.frontend" in sys.modules)
"""


@pytest.mark.thorough
def test_globals_caches_and_the_librarys_own_python_need_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path / "cache"))
    (script := tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, script]
    cold, warm = (subprocess.check_output(command, text=True).splitlines() for _ in range(2))
    assert warm == [*cold[:-1], "False"]
