"""Runs a script in a process of its own, for what depends on `__main__` or on a fresh start."""

import os
import subprocess
import sys

from oracle import ROOT

SCRIPTS = ROOT / "tests/scripts"


def environment(**changes):
    return os.environ | {"PYTHONPATH": str(ROOT / "src")} | {k: str(v) for k, v in changes.items()}


def python(*arguments, stdin=None, cwd=None, **changes):
    """What it printed. It must succeed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        cwd=cwd,
        env=environment(**changes),
        timeout=300,
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()
