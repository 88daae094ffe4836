"""All that a call leaves behind, in a form that `==` compares."""

import array
import collections
import contextlib
import io
import random
import sys

import unboxed
from properties.scope import np

_VALUES = (str, bytes, float, complex, bool, type(None))


class _Numbers:
    """NumPy's items. Every NaN is the same, and the two zeros are not."""

    def __init__(self, items, close):
        self.items, self.close = np.array(items), close

    def __eq__(self, other):
        if not isinstance(other, _Numbers):
            return False
        mine, theirs = self.items, other.items
        if mine.tobytes() == theirs.tobytes():
            return True
        if mine.dtype.kind != "f" or (mine.dtype, mine.shape) != (theirs.dtype, theirs.shape):
            return repr(mine.tolist()) == repr(theirs.tolist())
        same = (mine == theirs) & (np.signbit(mine) == np.signbit(theirs))
        if self.close:
            info = np.finfo(mine.dtype)
            same |= np.isclose(mine, theirs, 16 * info.eps, info.tiny) & (mine != theirs)
        return bool(np.all(same | np.isnan(mine) & np.isnan(theirs)))

    def __repr__(self):
        return repr(self.items.tolist())


class Description:
    """Describes several values, so that what they share shows."""

    def __init__(self, close=False):
        self.close, self.seen, self.has_large_int = close, {}, False

    def __call__(self, value, with_items=True):
        cls = type(value)
        if cls is int:
            self.has_large_int |= not -(2**63) <= value < 2**63
            return value if value.bit_length() < 200 else "a large int"
        if cls in _VALUES:
            return repr(value)
        if np and isinstance(value, np.generic):
            return cls.__name__, _Numbers(value, self.close)
        if isinstance(value, tuple):
            return cls.__name__, *map(self, value)
        if isinstance(value, frozenset):
            return "frozenset", sorted(map(self, value), key=repr)
        if isinstance(value, range | slice):
            return cls.__name__, self((value.start, value.stop, value.step))
        if cls.__hash__ is None and cls.__eq__ is not object.__eq__:
            if id(value) in self.seen:
                return f"object {self.seen[id(value)][0]} again"
            self.seen[id(value)] = len(self.seen), value
        if np and cls is np.ndarray:
            return self._array(value, with_items)
        return cls.__name__, self._contents(value)

    def _contents(self, value):
        if isinstance(value, set):
            return sorted(map(self, value), key=repr)
        if isinstance(value, dict):
            return [*map(self, value.items())], getattr(value, "default_factory", None)
        if isinstance(value, list | collections.deque):
            return [*map(self, value)], getattr(value, "maxlen", None)
        if isinstance(value, memoryview):
            return value.format, value.readonly, repr(value.tolist()), self(value.obj)
        if isinstance(value, array.array):
            return repr(value)
        if isinstance(value, random.Random):
            return hash(value.getstate())
        if isinstance(value, io.StringIO):
            return value.closed or (value.getvalue(), value.tell())
        if isinstance(value, io.TextIOWrapper):
            return value.buffer.tell()
        if np and isinstance(value, np.random.Generator | np.random.RandomState):
            return value.random()
        if type(value).__repr__ is object.__repr__:
            return self(getattr(value, "__dict__", None))
        return repr(value)

    def _array(self, value, with_items):
        """Strides decide what is a view and in which order a sum runs. Unused ones are left out."""
        facts = {"dtype": value.dtype, "shape": value.shape, "writeable": value.flags.writeable}
        if with_items:
            facts["items"] = _Numbers(value, self.close)
        if value.size:
            facts["steps"] = [s for s, n in zip(value.strides, value.shape, strict=True) if n > 1]
        if (base := _base_of(value)) is not None:
            facts["base"] = self(base, with_items == "and its base")
            facts["start"] = value.size and value.ctypes.data - base.ctypes.data
        return facts


def _base_of(array):
    """NumPy puts a private object between a window and the array that it looks at."""
    base = array.base
    if base is None or isinstance(base, np.ndarray):
        return base
    return base.base if base.base.base is None else base.base.base


def _public_class(error):
    return next(cls for cls in type(error).__mro__ if "._" not in cls.__module__)


@contextlib.contextmanager
def _console():
    outer, sys.stdin = sys.stdin, io.StringIO("typed\n")
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            yield printed
    finally:
        sys.stdin = outer


class Outcome:
    """The result or the class of the exception, the arguments afterwards, and what was printed."""

    def __init__(self, function, args, close=False):
        self.error, result = None, None
        with _console() as printed:
            try:
                result = function(*args)
            except (Exception, SystemExit) as error:
                self.error = error.with_traceback(None)
        describe = Description(close)
        self.facts = {
            "arguments": [describe(argument, "and its base") for argument in args],
            "result": describe(result) if self.error is None else _public_class(self.error),
            "printed": printed.getvalue(),
        }
        self.has_large_int = describe.has_large_int
        self.overflowed = isinstance(self.error, unboxed.IntegerOverflow)


def first_difference(found, expected):
    """The smallest parts of two descriptions that differ, after the keys that lead there."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in sorted({*found, *expected}, key=lambda key: key not in ("result", "items")):
            if found.get(key) != expected.get(key):
                return f"{key}: {first_difference(found.get(key), expected.get(key))}"
    if isinstance(found, list | tuple) and type(found) is type(expected):
        for mine, theirs in zip(found, expected, strict=False):
            if len(found) == len(expected) and mine != theirs:
                return first_difference(mine, theirs)
    return f"{found!r:.200} in place of {expected!r:.200}"
