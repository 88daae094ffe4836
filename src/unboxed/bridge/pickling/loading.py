"""The functions that pickles name. Users store pickles, so these never move or change meaning.

To write something else, add a function and raise `FORMAT`.
"""

from __future__ import annotations

import functools
import importlib
import os
import pickle
import sys
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from unboxed.bridge import shared
from unboxed.bridge.function import BoundJit
from unboxed.bridge.interpreted import Interpreted
from unboxed.syntax import texts

FORMAT = 1
PYTHON = "{}.{}".format(*sys.version_info)

#: The mark that a process shares with its forks, and the path of its script if it has one.
Program = tuple[bytes, str]

_originals: weakref.WeakSet[type] = weakref.WeakSet()
_copies: weakref.WeakSet[type] = weakref.WeakSet()
#: The copies that have been given their names in `__main__`.
_adopted: weakref.WeakSet[type] = weakref.WeakSet()
_namespaces: ContextVar[dict[int, dict[str, Any]]] = ContextVar("namespaces")


def this_program() -> Program:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    return shared.LINEAGE, os.path.realpath(script) if script and os.path.isfile(script) else ""


def find(module: str, name: str) -> Any:
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def keep_as_it_is(cls: type) -> None:
    """If this class comes back, its methods are not replaced by their copies."""
    if cls not in _copies:
        _originals.add(cls)


def header(version: int, python: str | None, sources: tuple[texts.Text, ...]) -> Any:
    """Comes before any bytecode, which would crash another version of Python than `python`."""
    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"this pickle has format {version}, and this version of unboxed reads up to {FORMAT}. "
            "Upgrade unboxed."
        )
    if python not in (None, PYTHON):
        raise pickle.UnpicklingError(
            f"this pickle holds functions of Python {python}, which Python {PYTHON} cannot run. "
            "Those of an importable module are pickled by name, and open in any version."
        )
    # cloudpickle is about to replace the methods of classes that another thread may be compiling.
    with shared.compiler_lock:
        texts.receive(sources)
    return sources


def named(_header: object, module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def remade(sources: Any, make: Callable[..., Any], *args: Any) -> Any:
    wrapper = make(*args)
    wrapper._sources = sources
    return wrapper


def remade_once(_header: object, make: Callable[..., Any], *args: Any) -> Any:
    """For the wrapper of an importable function. Each task then finds the last one's code."""
    return _made(make, *args)


@functools.lru_cache(maxsize=256, typed=True)
def _made(make: Callable[..., Any], *args: Any) -> Any:
    return make(*args)


def jit(function: Any, options: tuple[tuple[str, Any], ...]) -> Any:
    return sys.modules["unboxed"].jit(function, **dict(options))


def python(function: Any) -> Any:
    return Interpreted(function)


def cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def bound(function: Any, owner: Any) -> Any:
    return BoundJit(function, owner)


def resident(cls: type) -> Any:
    from unboxed.bridge.resident.classes import Residence

    return Residence(cls)


def after(_definitions: object, make: Callable[..., Any], *args: Any) -> Any:
    return make(*args)


def set_attributes(wrapper: Any, state: tuple[dict[str, Any], dict[str, Any] | None]) -> None:
    """A recursive function is still blank when it is wrapped, so its name comes with the rest."""
    attributes, hints = state
    vars(wrapper).update(attributes)
    if hints is not None:
        wrapper.__wrapped__.__annotations__ = hints


def unpacked(
    version: int,
    python: str,
    program: Program,
    name: str | None,
    sources: tuple[texts.Text, ...],
    namespaces: dict[int, dict[str, Any]],
    copy: bytes | str,
) -> Any:
    """What `packing` made. In place of the copy there may be the reason that there is none."""
    header(version, None, ())
    if (own := _own(program, name)) is not None:
        return own
    if isinstance(copy, str):
        if name is None:
            return None
        raise pickle.UnpicklingError(
            f"`{name}` is not in this process's `__main__`, and could not be copied: {copy}"
        )
    header(version, python, sources)
    outer = _namespaces.set(namespaces)
    try:
        return pickle.loads(copy)
    finally:
        _namespaces.reset(outer)


def namespace(key: int, names: dict[str, Any]) -> dict[str, Any]:
    """Functions that were packed one by one, for one pickle, share their globals again."""
    return _namespaces.get().setdefault(key, names)


def own_or_new(program: Program, name: str | None, make: Callable[..., Any], *args: Any) -> Any:
    own = _own(program, name)
    return make(*args) if own is None else own


def fill(made: Any, state: tuple[Program, str | None, Callable[[Any, Any], None], Any]) -> None:
    program, name, set_state, contents = state
    is_class = isinstance(made, type)
    if made is _own(program, name) or (is_class and made in _originals):
        return
    set_state(made, contents)
    if is_class:
        _copies.add(made)
    # Plain `pickle` finds a class by its name, both in the arguments and in the results.
    if is_class and name and "." not in name:
        names = vars(sys.modules["__main__"])
        if name not in names or _is_adopted(names[name]):
            names[name] = made
            _adopted.add(made)


def _own(program: Program, name: str | None) -> Any:
    """What `__main__` itself defines, if it is the same program that made the pickle."""
    lineage, script = this_program()
    is_same = program[0] == lineage or (script and program[1] == script)
    found = find("__main__", name) if name and is_same else None
    return None if _is_adopted(found) else found


def _is_adopted(value: object) -> bool:
    return isinstance(value, type) and value in _adopted
