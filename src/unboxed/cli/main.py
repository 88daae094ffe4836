"""The `unboxed` command: its arguments, and how its errors are shown."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import unboxed
from unboxed.cli.script import UsageError

REFUSED, MISUSED, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        status: int = options.command(options)
        sys.stdout.flush()
        return status
    except unboxed.CompileError as refusal:
        print(f"CompileError: {refusal}", file=sys.stderr)
        return REFUSED
    except UsageError as problem:
        print(f"unboxed: {problem}", file=sys.stderr)
        return MISUSED
    except BrokenPipeError:  # the reader has all that it wants, and the last flush must not fail
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return REFUSED
    except (Exception, KeyboardInterrupt) as error:
        _print_traceback(error)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else REFUSED


def _print_traceback(error: BaseException) -> None:
    """An exception of the user's program, from its own first frame on."""
    import traceback

    from unboxed.syntax.files import is_library

    frames = error.__traceback__
    while frames and is_library(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    if isinstance(error, SyntaxError):
        frames = None
    elif frames is None and os.environ.get("UNBOXED_VERIFY"):
        frames = error.__traceback__
    traceback.print_exception(type(error), error, frames)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="unboxed", description=unboxed.__doc__)
    parser.add_argument("--version", action="version", version=f"unboxed {unboxed.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: object, name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(command=function)
        return added

    examples = "an example of each argument, as a Python expression (default: from annotations)"
    triple = "an LLVM triple such as aarch64-linux-gnu (default: this machine)"

    run = command(_run, "run", "compile and call a file's main()")
    run.add_argument("file", metavar="FILE")
    run.add_argument("words", metavar="ARGS", nargs=argparse.REMAINDER, help="for the program")

    check = command(_check, "check", "say which functions compile, and what will be slow")
    check.add_argument("place", metavar="FILE[:FUNCTION]")
    check.add_argument("words", metavar="EXAMPLE", nargs="*", default=[], help=examples)

    ir = command(_ir, "ir", "print a function's IR, LLVM IR or assembly")
    ir.add_argument("place", metavar="FILE:FUNCTION")
    ir.add_argument("words", metavar="EXAMPLE", nargs="*", default=[], help=examples)
    ir.add_argument("--stage", choices=("ir", "llvm", "asm", "object", "ptx"), default="ir")
    ir.add_argument("--after", metavar="PASS", help="stop after this pass or stage of passes")
    ir.add_argument("--skip", metavar="PASS", action="append", default=[], help="leave a pass out")
    ir.add_argument("--cpu", help="an LLVM processor name such as skylake")
    ir.add_argument("--target", metavar="TRIPLE", help=triple)
    ir.add_argument("-o", "--output", metavar="PATH", help="write to a file")

    layout = command(_layout, "layout", "draw how a type is stored")
    layout.add_argument("place", metavar="FILE:TYPE")
    layout.add_argument("--target", metavar="TRIPLE", help=triple)
    layout.add_argument("--json", action="store_true", help="print the facts as JSON")
    layout.add_argument("-I", metavar="DIR", action="append", default=[], help="as for C")
    layout.add_argument("-D", metavar="MACRO", action="append", default=[], help="as for C")

    build = command(_build, "build", "write a C library that runs without Python, and its header")
    build.add_argument("file", metavar="FILE")
    build.add_argument("-o", "--output", metavar="PATH", help="a .so (the default), a .a or a .o")
    build.add_argument("--name", help="the prefix of every name in C (default: the file's name)")
    only = "export only this function, Class or Class.method; may be repeated"
    build.add_argument("--export", metavar="NAME", action="append", default=[], help=only)
    build.add_argument("--python", action="store_true", help="write an extension module instead")
    build.add_argument("--cpu", help="an LLVM processor name, or native")
    build.add_argument("--target", metavar="TRIPLE", help=triple)
    return parser


# Each command imports what it needs, so that a cached `run` never loads the compiler.


def _run(options: argparse.Namespace) -> int:
    from unboxed.cli.run import run

    return run(options.file, options.words)


def _check(options: argparse.Namespace) -> int:
    from unboxed.cli.check import check

    return check(options.place, options.words)


def _build(options: argparse.Namespace) -> int:
    from unboxed.cli.build import build

    return build(
        options.file,
        options.output,
        options.name,
        options.export,
        options.target,
        options.cpu,
        options.python,
    )


def _ir(options: argparse.Namespace) -> int:
    from unboxed.cli.listing import listing

    if options.stage == "object" and not options.output:
        raise UsageError("an object file needs a name: add -o PATH")
    made = listing(
        options.place,
        options.words,
        options.stage,
        options.after,
        options.skip,
        options.target,
        options.cpu,
    )
    if not options.output:
        print(made, end="")
        return 0
    try:
        Path(options.output).write_bytes(made.encode() if isinstance(made, str) else made)
    except OSError as error:
        raise UsageError(f"cannot write {options.output}: {error.strerror}") from None
    return 0


def _layout(options: argparse.Namespace) -> int:
    from unboxed.cli.layout import layout_at

    flags = [f"-{flag}{word}" for flag in "ID" for word in getattr(options, flag)]
    found = layout_at(options.place, options.target, flags)
    print(found.to_json() if options.json else found)
    return 0
