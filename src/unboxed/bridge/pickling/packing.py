"""Copies definitions with cloudpickle, for a pickler that would only name them."""

from __future__ import annotations

import io
import marshal
import pickle
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from unboxed.bridge.pickling import loading, saving
from unboxed.syntax import texts


def pack(value: Any, most_bytes: int) -> tuple[tuple[texts.Text, ...], bytes]:
    """The source of all the functions that were copied, and the pickle."""
    file = _Bounded(most_bytes)
    packer = _Packer(file)
    packer.dump(value)
    return texts.to_send(packer.sources), file.getvalue()


class _Bounded(io.BytesIO):
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self._most_bytes:
            raise pickle.PicklingError(
                f"with its globals it takes over {self._most_bytes:,} bytes, which every task "
                "would carry. Pass the data as an argument, or define it in a module."
            )
        return super().write(data)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Each copy gives way, when it is loaded, to the definition that the program has there."""

    def __init__(self, file: _Bounded) -> None:
        super().__init__(file, protocol=5)
        self.sources: dict[texts.Text, None] = {}
        self._program = loading.this_program()

    def reducer_override(self, value: Any) -> Any:
        reduced: Any
        if type(value) is CodeType:
            return marshal.loads, (marshal.dumps(value),)  # which keeps the name of its file
        if saving.is_memoised(value) and not saving.is_importable(value):
            reduced = loading.cached, (value.__wrapped__, value.cache_parameters())
        elif not saving.is_wrapper(value):
            reduced = super().reducer_override(value)
        elif saving.is_importable(value):
            return value.__qualname__
        else:
            reduced = saving.by_value(value, ())
        if reduced is NotImplemented:
            return reduced
        make, args, *rest = reduced
        if isinstance(value, FunctionType):
            code, names, *others = args
            args = code, saving.Deferred(loading.namespace, id(value.__globals__), names), *others
            self.sources.update(dict.fromkeys(texts.of_function(value)))
        elif isinstance(value, type):
            loading.keep_as_it_is(value)
        place = self._program, saving.name_in_main(value)
        state = ((*place, rest[-1], rest[0]), None, None, loading.fill) if rest else ()
        return loading.own_or_new, (*place, make, *args), *state
