"""A process whose copy of unboxed changes under it refuses to mix the two."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unboxed

PROGRAM = """
import pathlib, sys
import unboxed

@unboxed.jit
def early(n):
    return n + 1

@unboxed.jit
def late(n):
    for at in range(n):
        yield [at]

assert early(1) == 2
if len(sys.argv) > 1:
    assert "unboxed.layouts.heap" not in sys.modules
    heap = pathlib.Path(unboxed.__file__).parent / "layouts" / "heap.py"
    heap.write_text(heap.read_text().replace("    cursor: ", "    new: int\\n    cursor: ", 1))
    try:
        print(list(late(3)))
    except unboxed.CompileError as error:
        print(error.reason, early(2))
"""


@pytest.mark.thorough
def test_new_code_is_not_linked_with_an_old_runtime(tmp_path):
    shutil.copytree(Path(unboxed.__file__).parent, tmp_path / "unboxed")
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"UNBOXED_CACHE_DIR": str(tmp_path / "cache")}
    for words in ([], ["upgrade"]):
        command = [sys.executable, tmp_path / "program.py", *words]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert done.stdout == "unboxed has been upgraded or edited since it was imported 3\n"
