"""What a process has one of: the compiler's lock, and the runtime, which comes from the cache."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import pickle
import sys
import threading
from collections.abc import Iterator

from unboxed.bridge.cache import store

#: LLVM's state, and the recursion limit that the front end raises, belong to the whole process.
compiler_lock = threading.RLock()
#: Tells this process and its forks from all others.
LINEAGE = os.urandom(16)

_loaded: list[dict[str, int]] = []


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """The compiler makes many objects and little garbage, so collecting only slows it."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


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


def runtime() -> dict[str, int]:
    """The address of each of its functions."""
    if not _loaded:
        with compiler_lock:
            if not _loaded:
                _loaded.append(_load())
    return _loaded[0]


def _load() -> dict[str, int]:
    # Whatever a first call imports is imported under the lock, so a fork never finds it half done.
    importlib.import_module("unboxed.bridge.variants")
    from unboxed.backend.linker import ObjectCode, link

    if not (stored := store.read("runtime")):
        with store.turn_to_write("runtime"):
            if not (stored := store.read("runtime")):
                with without_collections():
                    from unboxed.bridge.compiler import compile_runtime

                    code = compile_runtime().object_code()
                store.write("runtime", pickle.dumps((code.image, code.exports, code.objects)))
                return link(code)
    image, exports, objects = pickle.loads(stored)
    objects = tuple(sys.intern(item) if type(item) is str else item for item in objects)
    return link(ObjectCode(image, exports, objects))
