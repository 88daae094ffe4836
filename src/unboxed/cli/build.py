"""`unboxed build`: a file as a C library and its header."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from unboxed.cli import script
from unboxed.cli.script import UsageError
from unboxed.standalone.extension import extension_source
from unboxed.standalone.library import build_library, build_targets
from unboxed.standalone.linking import archive, extension_module, link_words, shared_library


def build(
    file: str,
    output: str | None,
    name: str | None,
    exports: Sequence[str],
    triple: str | None,
    cpu: str | None,
    for_python: bool,
) -> int:
    prefix = name or re.sub(r"\W", "_", Path(file).stem)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", prefix):
        raise UsageError(f"{prefix!r} cannot start a name in C: choose another with --name")
    path = Path(output or (f"{prefix}.abi3.so" if for_python else f"lib{prefix}.so"))
    if path.suffix not in (".so", ".a", ".o"):
        raise UsageError(f"the output must end in .so, .a or .o, which {path} does not")
    if for_python and path.name not in (f"{prefix}.abi3.so", f"{prefix}.so"):
        raise UsageError(f"Python finds the module `{prefix}` only as {prefix}.abi3.so")
    if for_python and triple:
        raise UsageError("an extension module can be built only for this machine")
    targets = build_targets(triple, cpu)
    target = targets[0]
    library = build_library(script.load(file).module, prefix, targets, exports, for_python)
    for note in library.notes:
        print(f"note: {note}", file=sys.stderr)
    image = library.image
    if for_python:
        source = extension_source(prefix, library.header, library.exports, library.errors)
        _write(path, extension_module(image, source, prefix, library.needs, target))
        print(f"wrote {path}")
        return 0
    if path.suffix == ".so":
        image = shared_library(image, path.name, library.needs, target)
    elif path.suffix == ".a":
        image = archive(image, library.symbols)
    if library.needs and path.suffix != ".so":
        print(f"note: link it with {shlex.join(link_words(library.needs))}", file=sys.stderr)
    header = path.with_name(f"{prefix}.h")
    _write(header, library.header.encode(), library.header.partition("\n")[0].encode())
    _write(path, image)
    print(f"wrote {path} and {header}")
    return 0


def _write(path: Path, data: bytes, mark: bytes = b"") -> None:
    """Replace a file, if it starts with `mark`. A running program keeps the one that it mapped."""
    try:
        if mark and path.exists() and not path.read_bytes().startswith(mark):
            raise UsageError(f"{path} was not written by unboxed: move it, or use --name or -o")
        path.unlink(missing_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
