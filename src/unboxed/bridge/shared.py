"""Loads the shared runtime, which is compiled once and then comes from the cache."""

from __future__ import annotations

import contextlib
import gc
import pickle
import sys
from collections.abc import Iterator

from unboxed.bridge.cache import store
from unboxed.errors import CompileError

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


def runtime() -> dict[str, int]:
    """The address of each of its functions. Threads that race to load it all get the first."""
    if not _loaded:
        _loaded.append(_load())
    return _loaded[0]


def _load() -> dict[str, int]:
    from unboxed.backend.linker import ObjectCode, link

    if "t" in sys.abiflags:
        raise CompileError(
            "the free-threaded build of Python is not supported", "use the build with the GIL."
        )
    if stored := store.read("runtime"):
        image, exports, objects = pickle.loads(stored)
        objects = tuple(sys.intern(item) if type(item) is str else item for item in objects)
        return link(ObjectCode(image, exports, objects))

    with without_collections():
        from unboxed.bridge.compiler import compile_runtime

        code = compile_runtime().object_code()
    store.write("runtime", pickle.dumps((code.image, code.exports, code.objects)))
    return link(code)
