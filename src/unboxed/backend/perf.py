"""Tells `perf` about loaded code: its functions in a map, and their lines in a jitdump file.

Both formats are described in Linux's `tools/perf/Documentation`.
"""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import mmap
import os
import struct
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

from elftools.elf.elffile import ELFFile

_MAGIC, _CODE_LOAD, _DEBUG_INFO = 0x4A695444, 0, 2
_HEADER, _RECORD = struct.Struct("=6I2Q"), struct.Struct("=2IQ")
_MACHINE_AT = 18

_indexes = itertools.count()


class _Row(NamedTuple):
    offset: int
    line: int
    file: bytes


def describe(image: bytes, exports: Mapping[str, int]) -> None:
    """`exports` has the addresses at which the object file's functions were loaded."""
    elf: Any = ELFFile(io.BytesIO(image))
    if not elf.get_section_by_name(".debug_info"):
        return
    symbol, address = next(iter(exports.items()))
    base = address - elf.get_section_by_name(".symtab").get_symbol_by_name(symbol)[0]["st_value"]
    dwarf, code = elf.get_dwarf_info(), elf.get_section_by_name(".text").data()
    names, records = [], []
    for unit in dwarf.iter_CUs():
        rows = list(_rows(dwarf.line_program_for_CU(unit)))
        for name, start, size in _functions(unit):
            names.append(b"%x %x %s\n" % (base + start, size, name))
            if own := [row for row in rows if start <= row.offset < start + size]:
                own.append(own[-1]._replace(offset=start + size))
                records.append(_lines_record(base, start, own))
            records.append(_code_record(name, base + start, code[start : start + size]))
    with contextlib.suppress(OSError):  # a profile without names is no reason to stop a program
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(f"/tmp/perf-{os.getpid()}.map", flags, 0o600), "wb") as file:
            file.write(b"".join(names))
        (machine,) = struct.unpack_from("=H", image, _MACHINE_AT)
        _dump(os.getpid(), machine).write(b"".join(records))


def _functions(unit: Any) -> Iterator[tuple[bytes, int, int]]:
    for entry in unit.get_top_DIE().iter_children():
        if (start := entry.attributes.get("DW_AT_low_pc")) is not None:
            is_named = "DW_AT_name" in entry.attributes
            named = entry if is_named else entry.get_DIE_from_attribute("DW_AT_abstract_origin")
            name = b" ".join(named.attributes["DW_AT_name"].value.split())
            yield name, start.value, entry.attributes["DW_AT_high_pc"].value


def _rows(program: Any) -> Iterator[_Row]:
    folders = [b"", *program["include_directory"]]
    files = [os.path.join(folders[file.dir_index], file.name) for file in program["file_entry"]]
    for entry in program.get_entries():
        if entry.state and entry.state.line and not entry.state.end_sequence:
            yield _Row(entry.state.address, entry.state.line, files[entry.state.file - 1])


def _record(kind: int, body: bytes) -> bytes:
    return _RECORD.pack(kind, _RECORD.size + len(body), time.monotonic_ns()) + body


def _lines_record(base: int, start: int, rows: list[_Row]) -> bytes:
    entries = [struct.pack("=Q2I", base + at, line, 0) + file + b"\0" for at, line, file in rows]
    return _record(_DEBUG_INFO, struct.pack("=2Q", base + start, len(rows)) + b"".join(entries))


def _code_record(name: bytes, address: int, code: bytes) -> bytes:
    thread = os.getpid(), threading.get_native_id()
    fields = struct.pack("=2I4Q", *thread, address, address, len(code), next(_indexes))
    return _record(_CODE_LOAD, fields + name + b"\0" + code)


@functools.cache
def _dump(process: int, machine: int) -> BinaryIO:
    """perf learns where the file is by seeing it mapped as code."""
    path = os.path.join(tempfile.mkdtemp(prefix="unboxed-perf-"), f"jit-{process}.dump")
    file = open(path, "w+b", buffering=0)
    file.write(_HEADER.pack(_MAGIC, 1, _HEADER.size, machine, 0, process, time.monotonic_ns(), 0))
    mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC).close()
    return file
