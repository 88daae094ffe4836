"""What else in the process a C function may depend on. This runs in the interpreter.

`lib.modules.ctypes.company` asks again only when the answer may have changed.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import re
import weakref
from types import FunctionType
from typing import Any

#: Who may need the GIL during a call of C: nobody; a thread that C might wait for; or a callback
#: that runs no Python frame, so that its start cannot be heard.
ALONE, THREADS, UNHEARD = 1, 2, 3
KNOWN_FUNCTIONS = 64

#: ctypes has a class here for each kind of callback.
PROTOTYPES: dict[Any, Any] = ctypes._c_functype_cache  # type: ignore[attr-defined]
#: Each callback holds one of these, so their counts of references change when one is made.
WATCHED: list[Any] = []
#: Those of `unboxed.c.callback`. C may keep one anywhere, so none is ever freed.
COMPILED_CALLBACKS: dict[tuple[Any, Any], tuple[Any, ...]] = {}

_WAITS = (
    r"(p|mq_(timed)?)?(read|write|receive|send)v?|(recv|send)(from|to|msg)?|accept4?|connect"
    r"|[ep]?poll\w*|p?select|\w*wait(pid|id|4|info)?|\w*sleep|pause|sigsuspend|sched_yield"
    r"|(pthread|cnd|mtx|thrd)_\w*(join|lock)(_np)?|flock|lockf|fcntl|ioctl|syscall|system|pclose"
    r"|f?open|f(read|write|gets|getc)|getline|getchar|msgrcv|msgsnd|semop|dlsym|Py\w+"
)
_WAITING_NAME = re.compile(rf"_*({_WAITS})(64|_chk)?".encode())
_LIBRARY_NAME = re.compile(rb"lib(?!(c|m|mvec|gcc_s)\.so).*\.so.*")
_STRINGS, _STRINGS_SIZE, _LINK_MAP = 5, 10, 2
_BYTES_AT = bytes.__basicsize__ - 1


class _Record(bytes):
    def __reduce__(self) -> str:
        return "RECORD"


#: The words of a `company.Record`, and then a table of the answers that `may_wait` has given.
RECORD = _Record(8 * (3 + KNOWN_FUNCTIONS))
_living: list[Any] = []


def count_callbacks() -> int:
    """What the callbacks that exist now call for."""
    prototypes = list(PROTOTYPES.values())
    WATCHED[:] = *prototypes, *filter(None, (cls._argtypes_ for cls in prototypes))
    holders = gc.get_referrers((), *WATCHED)
    # One may be replaced by another, which leaves the counts as they were.
    forget = functools.partial(_forget, ctypes.c_int64.from_address(id(RECORD) + _BYTES_AT))
    _living[:] = [weakref.ref(each, forget) for each in holders if type(each) in prototypes]
    thunks = (each for each in holders if type(each).__name__ == "CThunkObject")
    called = [
        getattr(part, "__func__", part)
        for thunk in thunks
        for part in gc.get_referents(thunk)
        if callable(part) and not _is_ctypes_or_llvmlite(part)
    ]
    if any(type(function) is not FunctionType for function in called):
        return UNHEARD
    return THREADS if called or COMPILED_CALLBACKS else ALONE


def _forget(references: Any, _: object) -> None:
    references.value = 0


def _is_ctypes_or_llvmlite(part: Any) -> bool:
    module = getattr(type(part) if isinstance(part, type) else part, "__module__", None) or ""
    return module.startswith(("ctypes", "_ctypes", "llvmlite")) or part is _thunk_class()


@functools.cache
def _thunk_class() -> type:
    return type(ctypes.CFUNCTYPE(None)(int)._objects["0"])  # type: ignore[index]


class _Symbol(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def may_wait(address: int) -> bool:
    """Whether a C function is one of libc's that wait, or in a library that reaches one."""
    return _may_wait(address)


@functools.cache
def _may_wait(address: int) -> bool:
    symbol = _Symbol()
    if not ctypes.pythonapi.dladdr(ctypes.c_void_p(address), ctypes.byref(symbol)):
        return True
    if os.path.basename(symbol.file).startswith(b"libc.so"):
        return bool(_WAITING_NAME.fullmatch(symbol.name or b""))
    libraries = [symbol.file]
    for library in libraries:
        names = _dynamic_names(library)
        if names is None or any(map(_WAITING_NAME.fullmatch, names)):
            return True
        libraries += [n for n in filter(_LIBRARY_NAME.fullmatch, names) if n not in libraries]
    return False


def _dynamic_names(file: bytes) -> list[bytes] | None:
    """The symbols and the libraries that a loaded library names, or None if it is not one."""
    try:
        handle = ctypes.c_void_p(ctypes.PyDLL(os.fsdecode(file), os.RTLD_NOLOAD)._handle)
    except OSError:
        return None
    link_map = ctypes.POINTER(ctypes.POINTER(ctypes.c_int64 * 2))()
    ctypes.pythonapi.dlinfo(handle, _LINK_MAP, ctypes.byref(link_map))
    entries, table = link_map[2], {}
    for tag, value in entries:
        if not tag:
            break
        table[tag] = value
    return ctypes.string_at(table[_STRINGS], table[_STRINGS_SIZE]).split(b"\0")
