"""Runs the cases in `golden/*.txt`.

A case starts with `=== title`, and then holds either Python that defines `f`, or IR. Its sections:

    --- run           calls of `f`, which must do compiled what they do in CPython
    --- after NAME    what the IR holds after a pass or a stage. On IR, only that pass is run.
    --- rejected      what the verifier says

Each line under `after` is text that some line of the IR holds, with `...` for anything. It may
start with `no` or with `N times`.
"""

import re

import pytest
from oracle import ROOT, agree

from unboxed.cli import script
from unboxed.cli.examples import arguments_for
from unboxed.cli.program import module_after
from unboxed.ir.parser import parse_module
from unboxed.ir.printer import print_module
from unboxed.ir.verifier import InvalidIR, verify
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import target_for
from unboxed.passes.pipeline import STAGES
from unboxed.passes.unit import Unit

# One processor for all, since what is vectorised depends on it.
TARGET = target_for("x86_64-linux-gnu", "skylake-avx512")
PASSES = {step.name: (stage, step) for stage, steps in STAGES.items() for step in steps}


def cases():
    for path in sorted((ROOT / "tests/golden").glob("*.txt")):
        for case in re.split(r"(?m)^=== ", path.read_text())[1:]:
            head, *sections = re.split(r"(?m)^--- ", case)
            title, _, body = head.partition("\n")
            yield pytest.param(body, [part.strip().split("\n") for part in sections], id=title)


def expect(text, lines):
    for line in lines:
        absent, times, wanted = re.fullmatch(r"(no )?(?:(\d+) times )?(.*)", line).groups()
        found = len(re.findall(".*".join(map(re.escape, wanted.split("..."))), text))
        assert found == int(times or 0) if absent or times else found, f"{line}\n{text}"


def verified(module, level):
    for function in module.functions:
        verify(function, level)
    return module


def check_ir(body, heading, lines):
    module = parse_module(body)
    if heading == "rejected":
        with pytest.raises(InvalidIR, match=re.escape(lines[0])):
            verified(module, module.level)
        return
    stage, step = PASSES[heading.removeprefix("after ")]
    for function in verified(module, module.level).functions:
        step.run(function, Unit(Layouts(TARGET)))
    expect(print_module(verified(module, "lower" if stage == "lower" else "upper")), lines)


def check_python(loaded, heading, lines):
    function = loaded.find("f")
    if heading == "run":
        agree(function, *(eval(line, {"f": lambda *args: args}) for line in lines))
        return
    after = heading.removeprefix("after ")
    module = module_after(function, arguments_for(function, loaded), TARGET, after)
    expect(print_module(module), lines)


@pytest.mark.parametrize(("body", "sections"), list(cases()))
def test_golden(body, sections, tmp_path, monkeypatch):
    assert sections
    is_ir = re.search(r"(?m)^func @", body)
    if not is_ir:
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr("sys.argv", [])
        (tmp_path / "golden.py").write_text(body)
        body = script.load(str(tmp_path / "golden.py"))
    for heading, *lines in sections:
        (check_ir if is_ir else check_python)(body, heading, lines)
