"""The cache's folder: bytes by key, written atomically, checked when read, and bounded in size.

An entry is machine code, so it is as trusted as a program. Only a folder and a file that nobody
else can write are read. Any failure is a miss, and costs nothing but time.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import stat
import sys
import time
from _blake2 import blake2b  # which is `hashlib`'s, without the wait for OpenSSL to load
from collections.abc import Iterator

from unboxed.backend.tools import wants_lines
from unboxed.bridge import edition

MAX_BYTES = 256 << 20
MAX_ENTRIES = 4096

#: A process that is suspended while it compiles holds the others up for no longer than this.
LONGEST_WAIT = 30.0

_MOST_UNSAVED = 64
_SUFFIX = ".unboxed"
_DIGEST_SIZE = 20


#: What could not be written. A worker gets a new copy of a function with each task.
_unsaved: dict[tuple[str, str], bytes] = {}


def folder() -> str:
    """Where entries are kept, or the empty string if they are not."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    default = os.path.join(home, "unboxed") if os.path.isabs(home) else ""
    return os.environ.get("UNBOXED_CACHE_DIR", default)


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_DIGEST_SIZE).digest()


def read(key: str) -> bytes | None:
    if unsaved := _unsaved.get((folder(), key)):
        return unsaved
    with contextlib.suppress(OSError), _opened_folder() as directory:
        name = _file_name(key)
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=directory), "rb") as file:
            _require_private(os.fstat(file.fileno()))
            check, data = file.read(_DIGEST_SIZE), file.read()
            with contextlib.suppress(OSError):
                os.utime(file.fileno())  # so that what is in use is the last to be evicted
        if data and check == digest(name.encode() + data):
            return data
    return None


def write(key: str, data: bytes) -> None:
    if folder():
        _unsaved[folder(), key] = data
        for old in list(_unsaved)[:-_MOST_UNSAVED]:
            _unsaved.pop(old, None)
    with contextlib.suppress(OSError):
        name = _file_name(key)
        if edition.has_changed():
            return  # this process may hold parts of two editions
        os.makedirs(folder(), 0o700, exist_ok=True)
        with _opened_folder() as directory:
            draft = f"{os.urandom(8).hex()}.draft{_SUFFIX}"
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            try:
                with open(os.open(draft, flags, 0o600, dir_fd=directory), "wb") as file:
                    file.write(digest(name.encode() + data) + data)
                os.replace(draft, name, src_dir_fd=directory, dst_dir_fd=directory)
                _unsaved.pop((folder(), key), None)
            except OSError:
                os.unlink(draft, dir_fd=directory)
            _evict(directory)


@contextlib.contextmanager
def turn_to_write(key: str) -> Iterator[None]:
    """Have other processes wait for this entry, or wait for the one that is already making it.

    Those that have waited go on together, so code that cannot be kept is not compiled in a queue.
    The lock is on one byte of a file. It ends with its process, and a fork does not inherit it.
    """
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            os.makedirs(folder(), 0o700, exist_ok=True)
            with _opened_folder() as directory:
                flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
                locks = os.open("locks", flags, 0o600, dir_fd=directory)
            held.callback(os.close, locks)
            byte, deadline = int(_file_name(key)[:15], 16), time.monotonic() + LONGEST_WAIT
            if not _try_lock(locks, fcntl.LOCK_EX, byte):
                while not _try_lock(locks, fcntl.LOCK_SH, byte) and time.monotonic() < deadline:
                    time.sleep(0.02)
                held.close()
        yield


def _try_lock(file: int, kind: int, byte: int) -> bool:
    try:
        fcntl.lockf(file, kind | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextlib.contextmanager
def _opened_folder() -> Iterator[int]:
    """Everything goes through one descriptor, so the folder that is checked is the one used."""
    directory = os.open(folder(), os.O_RDONLY | os.O_DIRECTORY)
    try:
        _require_private(os.fstat(directory))
        yield directory
    finally:
        os.close(directory)


def _require_private(status: os.stat_result) -> None:
    if status.st_uid not in (os.geteuid(), 0) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("another user can write here")


def _evict(directory: int) -> None:
    """Keep the entries that were used most recently. Other files in the folder are left alone."""
    entries = []
    for name in os.listdir(directory):
        with contextlib.suppress(FileNotFoundError):
            if name.endswith(_SUFFIX):
                status = os.stat(name, dir_fd=directory)
                entries.append((status.st_mtime_ns, status.st_size, name))
    total = 0
    for count, (_, size, name) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if total > MAX_BYTES or count > MAX_ENTRIES:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=directory)


def _file_name(key: str) -> str:
    cpu = os.environ.get("UNBOXED_CPU", "")
    text = f"{toolchain()}\n{cpu}\n{key}".encode(errors="backslashreplace")
    return digest(_own_source() + text).hex() + _SUFFIX


@functools.cache
def toolchain() -> str:
    """All that decides the code for a program, other than the program and our own source."""
    import llvmlite
    import llvmlite.binding as llvm

    python = sys.version, sys.abiflags, sys.flags.optimize
    cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    features = llvm.get_host_cpu_features().flatten()
    return repr(
        (python, llvmlite.__version__, llvm.llvm_version_info, cpu, features, wants_lines())
    )


@functools.cache
def _own_source() -> bytes:
    whole = blake2b(digest_size=_DIGEST_SIZE)
    for path in edition.STAMPS:
        with open(path, "rb", buffering=0) as file:
            whole.update(os.fsencode(path[len(edition.PACKAGE) :]) + b"\0" + file.readall() + b"\0")
    if not edition.STAMPS or edition.has_changed():
        raise OSError("these are not the files that were imported")
    return whole.digest()
