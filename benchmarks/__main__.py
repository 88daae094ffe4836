"""Times unboxed beside its peers, checks every result, and prints Markdown."""

from __future__ import annotations

import argparse
import compileall
import importlib.metadata
import inspect
import pkgutil
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import benchmarks
from benchmarks import harness
from benchmarks.harness import PEERS, Run


def _parts() -> Iterator[Callable[[Run], None]]:
    """A part is a public function of `run` alone, in any module here. Its docstring is its help."""
    for found in pkgutil.iter_modules(benchmarks.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"benchmarks.{found.name}")
            for name, part in inspect.getmembers(module, inspect.isfunction):
                if not name.startswith("_") and list(inspect.signature(part).parameters) == ["run"]:
                    yield part


PARTS = {part.__name__: part for part in _parts()}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("part", nargs="?", choices=[*PARTS, "all"], default="workloads")
    add("--only", nargs="+", default=[], metavar="TEXT", help="rows whose name has one of these")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    add("--small", action="store_true", help="use small sizes, to see that it all works")
    add("--repeat", type=int, default=3, metavar="N", help="take the best of N (default: 3)")
    return parser


def _setting(peers: list[str]) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [processor[1] if processor else platform.machine()]
    parts.append(f"CPython {platform.python_version()}")
    for package in ("unboxed", "llvmlite", "numpy", *(["numba"] * ("numba" in peers))):
        parts += [f"{package} {d.version}" for d in importlib.metadata.distributions(name=package)]
    if "pypy" in peers:
        parts += re.findall(r"PyPy [\d.]+", subprocess.check_output(["pypy3", "-V"], text=True))
    if "cpp" in peers:
        version = subprocess.check_output([harness.cpp_compiler(), "--version"], text=True)
        parts.append(version.splitlines()[0])
    return ", ".join(dict.fromkeys(parts)) + "."


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    missing = {peer: reason for peer in options.peers if (reason := harness.why_missing(peer))}
    peers = [peer for peer in options.peers if peer not in missing]
    run = Run(peers, options.only, options.small, options.repeat)
    # Installing Numba compiled its bytecode, and an editable install has done no such thing for us.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)
    print(_setting(peers))
    for peer, reason in missing.items():
        print(f"\nSkipping {PEERS[peer]}: {reason}.")
    for name, part in PARTS.items():
        if options.part in (name, "all"):
            part(run)
    for text in options.only:
        if not any(text in name for name in run.offered):
            run.failures.append(f"no row has {text!r} in its name")
    if run.failures:
        print("\n### Failures\n" + "".join(f"\n- {failure}" for failure in run.failures))
    return int(bool(run.failures))


if __name__ == "__main__":
    sys.exit(main())
