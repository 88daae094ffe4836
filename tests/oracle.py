"""Runs a function compiled and in CPython, and requires the same outcome."""

import contextlib
import copy
import importlib.util
import io
import sys
import warnings
from pathlib import Path

import pytest

import unboxed

ROOT = Path(__file__).parent.parent


def shown(value):
    """`repr`, except that sets are sorted, and arrays and plain objects show all that they hold."""
    return _shown(value, ())


def _shown(value, outer):
    if any(value is other for other in outer):
        return "..."
    inner, name = (*outer, value), type(value).__name__
    if isinstance(value, set | frozenset):
        return f"{name}{sorted(_shown(item, inner) for item in value)}"
    if isinstance(value, list | tuple):
        return f"{name}({', '.join(_shown(item, inner) for item in value)})"
    if isinstance(value, dict):
        return f"{name}{_shown(list(value.items()), inner)}"
    if name == "ndarray":
        return f"ndarray({value.dtype}, {value.shape}, {value.tolist()})"
    if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        return f"{name}{_shown(sorted(vars(value).items()), inner)}"
    return repr(value)


def outcome(function, args, keywords):
    """The result or the class of the exception, the arguments afterwards, and what was printed."""
    args, keywords = copy.deepcopy((args, keywords))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            with warnings.catch_warnings(action="ignore"):
                result = shown(function(*args, **keywords))
        except unboxed.CompileError:
            raise
        except Exception as error:
            result = type(error)
    return result, shown(args), printed.getvalue()


def agree(function, *calls, **keywords):
    """Each call is a tuple of arguments. With none, the function is called once with none."""
    compiled = unboxed.jit(function)
    for args in calls or [()]:
        assert outcome(compiled, args, keywords) == outcome(function, args, keywords), args


def refusal(function, *args):
    """The `CompileError` that a call gets."""
    with pytest.raises(unboxed.CompileError) as caught:
        unboxed.jit(function)(*args)
    return caught.value


def load(path):
    """Import a file by its path from the root of the project."""
    name = Path(path).stem
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, ROOT / path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except ImportError:
            del sys.modules[name]
            raise
    return sys.modules[name]
