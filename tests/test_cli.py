"""The `unboxed` command, run in this process on small files."""

import json
import os
import struct
import subprocess
import sys
import textwrap

import pytest
from oracle import ROOT

from unboxed.cli.main import main

RAYTRACE = ROOT / "benchmarks/workloads/raytrace.py"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Writes `program.py`, runs a command, and gives the status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))

    def run(source, *words):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code or 0
        return status, *capsys.readouterr()

    return run


SCALE = """
    def main(n: int, scale=1.5, *, negate: bool = False):
        return n * scale * (-1 if negate else 1)
"""


def test_run_reads_main_s_parameters_and_prints_its_result(command):
    assert command(SCALE, "run", "program.py", -4) == (0, "-6.0\n", "")
    assert command(SCALE, "run", "program.py", 4, 2, "--negate") == (0, "-8.0\n", "")
    status, _, errors = command(SCALE, "run", "program.py", "four")
    assert status == 2 and "invalid int value: 'four'" in errors


def test_run_gives_the_words_to_sys_argv_and_to_an_argv_parameter(command):
    source = """
        import sys
        def main(argv):
            return sys.argv[1:] == argv, argv
    """
    assert command(source, "run", "program.py", "a", "-h") == (0, "(True, ['a', '-h'])\n", "")


@pytest.mark.parametrize(
    ("ending", "status", "output"),
    [
        ("if __name__ == '__main__': sys.exit(main())", 3, "ran\n"),
        ("if __name__ == '__main__': print(main())", 0, "ran\n3\n"),
        ("main()", 0, "ran\n"),
        ("", 3, "ran\n"),
    ],
)
def test_run_calls_main_once_and_uses_its_result_as_the_file_does(command, ending, status, output):
    source = f"import sys\ndef main():\n    print('ran')\n    return 3\n{ending}"
    assert command(source, "run", "program.py") == (status, output, "")


def test_an_exception_shows_only_the_user_s_frames(command):
    status, _, errors = command("def main(n: int):\n    return 1 // n", "run", "program.py", 0)
    assert status == 1 and errors.count('File "') == 1
    assert 'program.py", line 2, in main' in errors and "ZeroDivisionError" in errors


@pytest.mark.parametrize(
    ("source", "words", "status", "message"),
    [
        ("import os\ndef main(): os.getpid()", ["run", "program.py"], 1, "CompileError: "),
        ("def main(:", ["run", "program.py"], 1, "SyntaxError"),
        ("def mian(): pass", ["run", "program.py"], 2, "Did you mean `mian`?"),
        ("def main(): pass\nx = main()", ["run", "program.py"], 2, "line 2 calls `main`"),
        ("def main(x: dict): pass", ["run", "program.py"], 2, "command line cannot give"),
        ("", ["run", "absent.py"], 2, "cannot read absent.py"),
        ("", ["ir", "program.py"], 2, "expected FILE:FUNCTION"),
        ("def f(x): pass", ["ir", "program.py:f"], 2, "`x` has no annotation"),
        ("def f(x): pass", ["ir", "program.py:f", "1 +"], 2, "cannot evaluate '1 +'"),
        ("def f(): pass", ["ir", "program.py:f", "--after", "x"], 2, "one of frontend, simplify"),
        ("def f(): pass", ["ir", "program.py:f", "--skip", "add_roots"], 2, "--skip takes one of"),
        ("def f(): pass", ["ir", "program.py:f", "--target", "abacus"], 1, "no target 'abacus'"),
        ("x = 3", ["layout", "program.py:x"], 2, "not a type"),
    ],
)
def test_problems_are_messages(command, source, words, status, message):
    found, output, errors = command(source, *words)
    assert (found, output) == (status, "") and message in errors
    assert "Traceback" not in errors


CELL = """
    class Cell:
        def __init__(self, value: float):
            self.value = value
    def twice(x: float):
        return Cell(x).value * 2.0
    def same(x):
        return x
"""


def test_ir_at_each_point(command):
    assert "= new" in command(CELL, "ir", "program.py:twice", "--after", "frontend")[1]
    assert "= new" in command(CELL, "ir", "program.py:twice", "--after", "lower_unions")[1]
    assert "= new" in command(CELL, "ir", "program.py:twice", "--skip", "inline")[1]
    optimised = command(CELL, "ir", "program.py:twice")[1]
    assert optimised.startswith("func @twice(%0: float) -> float") and "new" not in optimised
    assert "@same(%0: (int, str))" in command(CELL, "ir", "program.py:same", "(1, 'a')")[1]
    assert "fmul double" in command(CELL, "ir", "program.py:twice", "--stage", "llvm")[1]
    words = ["--stage", "asm", "--target", "x86_64-linux-gnu", "--cpu", "skylake"]
    assert "vaddsd" in command(CELL, "ir", "program.py:twice", *words)[1]


def test_ir_heeds_the_options_of_a_jit_function(command):
    source = "import unboxed\n@unboxed.jit(fastmath=True)\ndef f(x: float): return x * x + 1.0"
    assert "contract" in command(source, "ir", "program.py:f", "--stage", "llvm")[1]


def test_the_ray_tracer_emits_for_aarch64(command, tmp_path):
    words = ["--stage", "object", "--target", "aarch64-linux-gnu", "-o", "raytrace.o"]
    assert command("", "ir", f"{RAYTRACE}:run", *words) == (0, "", "")
    image = (tmp_path / "raytrace.o").read_bytes()
    relocatable, aarch64 = 1, 183
    assert struct.unpack_from("<4s12xHH", image) == (b"\x7fELF", relocatable, aarch64)
    assert b"unboxed_enter" in image


def test_layout(command):
    status, output, _ = command(CELL, "layout", "program.py:Cell")
    assert status == 0 and output.startswith("Cell: a pointer to 8 bytes")
    words = ["--json", "--target", "i686-linux-gnu"]
    facts = json.loads(command(CELL, "layout", "program.py:tuple[bool, Cell]", *words)[1])
    assert (facts["size"], facts["pointer_offsets"]) == (8, [4])
    assert [place["offset"] for place in facts["places"]] == [0, 4]


CHECKED = '''\
    import os
    from typing import Protocol, Sequence
    TABLE = list(range(5000))
    class Shape(Protocol):
        def area(self) -> float: ...
    class Square:
        def __init__(self, side: float, rest: "Square | None"):
            self.side, self.rest = side, rest
        def area(self):
            return self.side**2
    def total(shapes: Sequence[Shape]):
        return sum(shape.area() for shape in shapes) + TABLE[0]
    def build(n: int):
        sides, head = [0] * n, None
        for at in range(n):
            sides[at] = at / 2
            head = Square(1.0, head)
        return sides, head
    def refused(n):
        first = os.getpid()
        return n, os.getppid(), first
    def blocked(n: int):
        return refused(n)
    def documented(word):
        """
        >>> documented("a")
        """
        yield word
    def unknown(thing):
        return thing
'''


def test_check(command):
    status, output, errors = command(CHECKED, "check", "program.py")
    assert (status, errors) == (1, "")
    assert [line for line in output.splitlines() if not line.startswith(" ")] == [
        "Square.__init__ (line 7): compiles",
        "Square.area (line 9): compiles",
        "total (line 11): compiles",
        "build (line 13): compiles",
        "refused (line 19): refused",
        "blocked (line 22): refused: it calls refused",
        "documented (line 24): compiles",
        "unknown (line 29): not checked: nothing calls it, and `thing` has no annotation",
        "5 of 8 functions compile; 2 refused, 1 not checked",
    ]
    for expected in [
        "slow: line 11: `shapes` (list[Square]) is copied on each call",
        "slow: line 11: the global `TABLE` (5,000 items) is copied",
        "slow: line 14: this list holds both int and float",
        "slow: line 17: a new Square is allocated on each turn of a loop",
        "loop: line 15: not vectorised: ",
        "20 | first = os.getpid()",
        "21 | return n, os.getppid(), first",
    ]:
        assert expected in output
    assert command(CHECKED, "check", "program.py:unknown", "1.5")[:2] == (
        0,
        "unknown (line 29): compiles\n1 of 1 functions compile; 0 refused, 0 not checked\n",
    )


def test_the_package_runs_as_a_module():
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    words = [sys.executable, "-m", "unboxed", "--version"]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("unboxed ")


def test_check_learns_a_container_s_items_from_the_class_s_other_methods(command):
    source = """
        class Notes:
            def __init__(self):
                self.lines = []
            def add(self, line: str):
                self.lines.append(line)
            def run(self):
                return [eval(line) for line in self.lines]
    """
    status, output, _ = command(source, "check", "program.py")
    assert status == 1 and "Notes.run (line 7): refused" in output
    assert "2 of 3 functions compile" in output
