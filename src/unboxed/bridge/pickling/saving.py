"""What a wrapper or a resident instance becomes in a pickle, which depends on who is pickling.

cloudpickle copies the classes of the arguments, and plain `pickle` names them. A function has to
meet the same classes, so it goes the same way: cloudpickle is given it to copy, with the source
beside it. For any other pickler it is packed, to be used where the name leads nowhere.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

from unboxed import host
from unboxed.bridge.function import Wrapper
from unboxed.bridge.interpreted import Interpreted
from unboxed.bridge.pickling import loading
from unboxed.bridge.program import definition_of
from unboxed.errors import CompileError
from unboxed.syntax import texts

#: multiprocessing pickles a function again for each task, and its workers seldom need the copy.
_MOST_BYTES_A_TASK = 1 << 20
_NOT_ATTRIBUTES = (
    "__wrapped__",
    "__holds_users__",
    "__annotate__",
    "_options",
    "_sources",
    "_maker",
)


class Deferred:
    """Is unpickled as the result of a call."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> Any:
        return self._call


#: A pickler writes this once, so all that it packs get the same dict when they are loaded.
_NAMESPACES = Deferred(dict)


def reduce_wrapper(wrapper: Any) -> Any:
    pickler = _calling_module()
    is_copying = "cloudpickle" in pickler
    if is_importable(wrapper):
        if not is_copying:
            return wrapper.__qualname__
        return loading.named, (_header(wrapper, None), wrapper.__module__, wrapper.__qualname__)
    has_bytecode = any(not (is_importable(f) or is_wrapper(f)) for f in _functions_of(wrapper))
    if is_copying:
        return by_value(wrapper, _header(wrapper, loading.PYTHON if has_bytecode else None))
    if has_bytecode or name_in_main(wrapper):
        return _packed(wrapper, name_in_main(wrapper), pickler)
    return by_value(wrapper, Deferred(loading.header, loading.FORMAT, None, ()))


def _functions_of(wrapper: Any) -> list[Any]:
    """The one that is wrapped, and any rules for its derivative."""
    _, function, *rest = wrapper._made_by
    return [function, *(f for part in rest if type(part) is tuple for f in part if callable(f))]


def by_value(wrapper: Any, header: object) -> Any:
    make, function, *rest = wrapper._made_by
    attributes = {k: v for k, v in vars(wrapper).items() if k not in _NOT_ATTRIBUTES}
    if is_importable(function) and all(name.endswith("__") for name in attributes):
        return loading.remade_once, (header, make, function, *rest)
    hints = None
    if isinstance(wrapper, Interpreted) and not is_importable(function):
        with contextlib.suppress(CompileError):
            hints = wrapper.__unboxed_hints__  # a copy has too few globals to evaluate them
    if is_memoised(function) and not is_importable(function):
        function = Deferred(loading.cached, function.__wrapped__, function.cache_parameters())
    args = header, make, function, *rest
    return loading.remade, args, (attributes, hints), None, None, loading.set_attributes


def _header(wrapper: Any, python: str | None) -> Deferred:
    """Any class in `__main__` may be in the arguments, so all of its source goes."""
    found = [*wrapper._sources, *texts.of_main()]
    found += [text for name in _copied_modules() for text in texts.of_module(name)]
    for function in _functions_of(wrapper) if python else ():
        if definition := definition_of(getattr(function, "__func__", function)):
            found += texts.of_function(definition)
    return Deferred(loading.header, loading.FORMAT, python, texts.to_send(found))


def _packed(value: Any, name: str | None, pickler: str, is_needed: bool = True) -> Any:
    from unboxed.bridge.pickling.packing import pack

    is_needed = is_needed and name is None
    is_task = pickler.startswith("multiprocessing") and not is_needed
    copy: bytes | str
    try:
        sources, copy = pack(value, _MOST_BYTES_A_TASK if is_task else sys.maxsize)
    except Exception as error:  # any object's `__reduce__` may be what failed
        if is_needed:
            raise
        sources, copy = (), str(error)
    versions, program = (loading.FORMAT, loading.PYTHON), loading.this_program()
    return loading.unpacked, (*versions, program, name, sources, _NAMESPACES, copy)


def reduce_instance(instance: Any) -> Any:
    return _after_definitions(instance, instance.__reduce_ex__(4))


def reduce_bound(function: Any, owner: Any) -> Any:
    return _after_definitions(owner, (loading.bound, (function, owner)))


def _after_definitions(instance: Any, reduced: Any) -> Any:
    """What it holds of `__main__` goes first, so that the pickler's names lead somewhere."""
    pickler = _calling_module()
    if isinstance(reduced, str) or pickler == "copy" or "cloudpickle" in pickler:
        return reduced
    make, args, *rest = reduced
    return loading.after, (_Definitions.for_(instance, pickler), make, *args), *rest


class _Definitions:
    """The classes and functions of `__main__` that some instances hold.

    Only a pickler's memo keeps one alive, so instances in one pickle share it and their search.
    """

    _latest: Callable[[], _Definitions | None] = lambda: None

    def __init__(self, found: dict[int, Any], seen: set[int], pickler: str) -> None:
        self._found, self._seen, self._pickler = found, seen, pickler

    @classmethod
    def for_(cls, instance: object, pickler: str) -> _Definitions:
        latest = cls._latest() or cls({}, set(), pickler)
        found = {id(v): v for v in _definitions_under(instance, latest._seen) if name_in_main(v)}
        if found.keys() - latest._found.keys():
            latest = cls(latest._found | found, latest._seen, pickler)
        cls._latest = weakref.ref(latest)
        return latest

    def __reduce__(self) -> Any:
        if not self._found:
            return tuple, ()
        return _packed(list(self._found.values()), None, self._pickler, is_needed=False)


def _definitions_under(root: object, seen: set[int]) -> Iterator[Any]:
    waiting: list[object] = [[root]]
    while waiting:
        for value in gc.get_referents(waiting.pop()):
            if isinstance(value, type | FunctionType):
                yield value
            elif gc.is_tracked(value) and id(value) not in seen:
                seen.add(id(value))
                if not (isinstance(value, ModuleType) or is_wrapper(value)):
                    host.recall(value)
                    yield type(value)
                    waiting.append(value)


def _calling_module() -> str:
    """The pickler is not passed to `__reduce__`, but it is the nearest caller that is not ours."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("unboxed.bridge."):
        frame = frame.f_back
    return frame.f_globals.get("__name__", "") if frame else ""


def is_wrapper(value: object) -> bool:
    return isinstance(value, Wrapper)


def is_memoised(value: object) -> bool:
    return type(value) is functools._lru_cache_wrapper


def _is_under_its_name(value: Any) -> bool:
    return loading.find(value.__module__, getattr(value, "__qualname__", "")) is value


def name_in_main(value: Any) -> str | None:
    is_there = value.__module__ == "__main__" and _is_under_its_name(value)
    return value.__qualname__ if is_there else None


def is_importable(value: Any) -> bool:
    is_copied = value.__module__ == "__main__" or _is_copied(value.__module__)
    return not is_copied and _is_under_its_name(value)


def _copied_modules() -> list[str]:
    return list(filter(_is_copied, list(sys.modules))) if _registered() else []


def _is_copied(module: str) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in _registered())


def _registered() -> set[str]:
    """The packages that the user has told cloudpickle to copy."""
    cloudpickle = sys.modules.get("cloudpickle")
    return cloudpickle.list_registry_pickle_by_value() if cloudpickle else set()
