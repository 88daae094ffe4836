"""The compiled variants of one function, and how the next one is found or made."""

from __future__ import annotations

import atexit
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from unboxed import host
from unboxed.bridge import native
from unboxed.bridge.cache import recipe
from unboxed.bridge.garbage import lasting_objects
from unboxed.bridge.program import Built, Call, Options
from unboxed.bridge.shared import compiler_lock
from unboxed.errors import CompileError

# A variant whose guards fail may be wanted again, if a name goes back to its old value.
_MOST_STALE = 4
_MOST_VARIANTS = 128
# While tasks are being unpickled, methods may be replaced by copies as fast as code is loaded.
_MOST_LOADS = 8
_MOST_DEFINITIONS = 512


class Variants:
    def __init__(self) -> None:
        #: What native code reads. A call holds on to the table that it starts with.
        self.table = CellType(native.table_of(()))
        #: The first function that was compiled in for each piece of code that makes closures.
        self._first: dict[int, FunctionType] = {}
        self._needs_own_heap = False
        self._rebound: dict[tuple[int, str], Any] = {}

    @property
    def all(self) -> tuple[native.Variant, ...]:
        return self.table.cell_contents[1]  # type: ignore[no-any-return]

    def attempts(self, call: Call) -> Iterator[None]:
        """Add variants that may take the call, pausing after each for the caller to try it."""
        if host.forgive_registrations():
            yield
        if host.RESIDENT_CLASSES:
            yield from self._attempts_at_home(call)
        yield from self._attempts_from_cache(call)
        # Another thread may change a global, or an argument, while this one compiles.
        for general in (True, False, False):
            boxed, loads = None, _MOST_LOADS
            while boxed != len(host.BOXED_CLASSES):  # which trying a variant may add to
                boxed = len(host.BOXED_CLASSES)
                while not self._load_or_compile(call, general, may_load=loads > 0):
                    loads -= 1
                    yield
                yield
        raise CompileError(
            f"the inputs of `{call.definition.__qualname__}` do not fit the code that was just "
            "compiled for them",
            "do not change them from another thread during the first call.",
        )

    def _attempts_from_cache(self, call: Call) -> Iterator[None]:
        for program in recipe.programs_for(call):
            if self._is_new(program, call):
                self._add(program, call)
                yield

    def _attempts_at_home(self, call: Call) -> Iterator[None]:
        """If these run out, the call copies its `jit` instances as it would any others."""
        from unboxed.bridge.resident.home import home_for, recall_all

        home = home_for(call)
        if recall_all(home):
            yield
        if home is None or self._needs_own_heap:
            return
        tried: set[bytes] = set()
        while True:
            try:
                with compiler_lock, home.turn_to_compile(call):
                    recall_all(home)
                    cached = next((b for b in home.cached(call) if b.image not in tried), None)
                    home.add_entry(call, self._install, cached or self._compile_home(home, call))
            except CompileError:  # if the call itself is at fault, the next attempt says so
                self._needs_own_heap = True
                break
            yield
            if not cached:
                break
            tried.add(cached.image)
            home.drop_entry()
        recall_all(home)

    def _compile_home(self, home: Any, call: Call) -> Built:
        from unboxed.bridge import compiler

        with compiler.compiling(call.definition):
            return home.compile(call, self._learn())  # type: ignore[no-any-return]

    def _is_new(self, program: Built, call: Call) -> bool:
        """Whether to load a cached program. One that is more general may be needed."""
        if any(self._is_fresh(function) for function in program.functions()):
            return False
        loaded = (variant for variant in self.all if variant.holds())
        return not any(variant.is_of(program, call) for variant in loaded)

    def _is_fresh(self, function: FunctionType) -> bool:
        return self._first.get(id(function.__code__), function) is not function

    def _load_or_compile(self, call: Call, general: bool, may_load: bool) -> bool:
        """Gives False, and compiles nothing, if another thread or process has just done so."""
        before = self.all
        with compiler_lock, recipe.turn_to_compile(call):
            if self.all is not before or (may_load and [*self._attempts_from_cache(call)]):
                return False
            self._compile(call, general)
        return True

    def _compile(self, call: Call, general: bool) -> None:
        with lasting_objects():
            from unboxed.bridge import compiler

        try:
            with compiler.compiling(call.definition):
                rebound = self._learn() if general else []
                self._add(compiler.build(call, rebound, self._first if general else {}), call)
        except CompileError as refusal:
            raise refusal.with_traceback(None) from None

    def _learn(self) -> list[tuple[Any, str]]:
        """The constants that have been rebound, which are read on each call from now on."""
        for variant in self.all:
            for holder, name, value in variant.program.guards:
                now = host.read_binding(holder, name)
                if now is not value and self._is_data(now):
                    self._rebound[id(holder), name] = holder
        return [(holder, name) for (_, name), holder in self._rebound.items()]

    def _is_data(self, value: object) -> bool:
        from unboxed.frontend.observer import is_static

        return self._is_fresh(value) if isinstance(value, FunctionType) else not is_static(value)

    def _add(self, program: Built, call: Call) -> None:
        self._install(native.Variant(program, call, native.load(program), "unboxed_enter"))

    def _install(self, new: native.Variant) -> None:
        for function in filter(is_made_at_run_time, new.program.functions()):
            self._first.setdefault(id(function.__code__), function)
        live = [variant for variant in self.all if variant.holds()]
        stale = [variant for variant in self.all if variant not in live]
        kept = (new, *live, *stale[:_MOST_STALE])[:_MOST_VARIANTS]
        self.table.cell_contents = native.table_of(kept)


def is_made_at_run_time(function: object) -> bool:
    """Whether there may be many functions with this one's code, which could share a variant."""
    return isinstance(function, FunctionType) and "<" in function.__code__.co_qualname


_by_code: dict[tuple[int, Options, object], tuple[object, Variants]] = {}
atexit.register(_by_code.clear)  # or it would keep the user's globals from being collected


def _by_identity(family: object) -> object:
    """The code of an unpickled copy is equal to the original's, but cannot share its variants."""
    if isinstance(family, tuple):
        return tuple(map(_by_identity, family))
    return id(family) if isinstance(family, CodeType) else family


def variants_for(function: Any, options: Options) -> Variants:
    """The closures of one definition share their variants, each of which checks its callee."""
    if not is_made_at_run_time(function):
        return Variants()
    # Derivatives all have one definition, and say which of them are alike.
    family = _by_identity(getattr(function, "__holds_users__", None))
    return variants_of_code(function.__code__, options, family)


def variants_of_code(code: CodeType, options: Options, family: object = None) -> Variants:
    key = id(code), options, family
    if (found := _by_code.get(key)) is None:
        for old in list(_by_code)[:-_MOST_DEFINITIONS]:  # each unpickled closure has its own code
            _by_code.pop(old, None)
        found = _by_code.setdefault(key, (code, Variants()))
    return found[1]
