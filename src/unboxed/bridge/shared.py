"""Loads the shared runtime, which is compiled once and then comes from the cache."""

from __future__ import annotations

import functools
import pickle
import sys

from unboxed.bridge.cache import store


@functools.cache
def runtime() -> dict[str, int]:
    """The address of each of its functions."""
    from unboxed.backend.linker import ObjectCode, link

    if stored := store.read("runtime"):
        image, exports, objects = pickle.loads(stored)
        objects = tuple(sys.intern(item) if type(item) is str else item for item in objects)
        return link(ObjectCode(image, exports, objects))

    from unboxed.bridge.compiler import compile_runtime

    code = compile_runtime().object_code()
    store.write("runtime", pickle.dumps((code.image, code.exports, code.objects)))
    return link(code)
