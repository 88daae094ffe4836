"""What a process has one of: the compiler's lock, and the runtime, which comes from the cache."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import pickle
import sys
import threading

from unboxed.bridge.cache import store
from unboxed.bridge.garbage import lasting_objects

#: LLVM's state, and the recursion limit that the front end raises, belong to the whole process.
compiler_lock = threading.RLock()
#: Tells this process and its forks from all others.
LINEAGE = os.urandom(16)

#: The part of the runtime that every program has. The others wait until one needs them.
CORE = "core"

_loaded: dict[str, dict[str, int]] = {}
#: The part that holds each function outside the core.
_parts: dict[str, str] = {}


def _before_fork() -> None:
    """Wait for other threads to leave the compiler and LLVM, since the child will lack them."""
    compiler_lock.acquire()
    if llvm := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None):
        _held_for_fork.enter_context(llvm._lock)
    _held_for_fork.callback(compiler_lock.release)


def _after_fork() -> None:
    _held_for_fork.pop_all().close()


_held_for_fork = contextlib.ExitStack()
os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


def runtime(part: str = CORE) -> dict[str, int]:
    """The address of each function in a part."""
    if part not in _loaded:
        with compiler_lock, lasting_objects():
            if part not in _loaded:
                _loaded[part] = _load(part)
    return _loaded[part]


def runtime_for(image: bytes) -> dict[str, int]:
    """The core, and each part that has a function which an object file names."""
    addresses = dict(runtime())
    for part in {part for name, part in _parts.items() if name.encode() in image}:
        addresses |= runtime(part)
    return addresses


def _load(part: str) -> dict[str, int]:
    # Whatever a first call imports is imported under the lock, so a fork never finds it half done.
    importlib.import_module("unboxed.bridge.returned")  # and with it, `variants`
    from unboxed.backend.linker import ObjectCode, link

    key = f"runtime {part}"
    if not (stored := store.read(key)):
        with store.turn_to_write(key):
            if not (stored := store.read(key)):
                stored = _compile(part)
                store.write(key, stored)
    image, exports, objects, parts = pickle.loads(stored)
    if part == CORE:
        _parts.update(parts)
    objects = tuple(sys.intern(item) if type(item) is str else item for item in objects)
    # A finaliser may still reach the runtime after this module has been torn down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(objects))
    return link(ObjectCode(image, exports, objects), None if part == CORE else runtime())


def _compile(part: str) -> bytes:
    from unboxed.bridge.runtime_compiler import compile_runtime, runtime_parts

    code = compile_runtime(part).object_code()
    return pickle.dumps((code.image, code.exports, code.objects, runtime_parts()))
