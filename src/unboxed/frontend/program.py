"""The specialisations that one entry point reaches, solved together to a fixed point."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from unboxed.errors import CompileError, Step
from unboxed.frontend.bindings import Binding, Lessons
from unboxed.frontend.lookup import is_builtin, is_stand_in
from unboxed.frontend.observer import Observer
from unboxed.ir.nodes import Const, Function, Module
from unboxed.layouts.heap import FAILURE
from unboxed.syntax import files
from unboxed.syntax.source import Source
from unboxed.types import NEVER, NONE, Instance, Record, Type, Union, Variable, join, merge, widen
from unboxed.types.model import serials

# Callees are translated at once down to this depth, and deeper ones later, to bound our own stack.
_MAX_ACTIVE = 24
# A function that calls itself with new types this many times over will never stop doing so.
_MAX_RECURSION = 12
# Nor will one that branches out into this many types that nest more deeply than its first.
_MOST_GROWN = 24
# Past this many specialisations of one function, containers of one shape share a type.
_MAX_COPIES = 8
_MOST_COMPARED = 64
MOST_SPECIALISATIONS = 1024


class Globals:
    """The object that holds a program's variable globals while it runs."""


class Specialisation:
    """One function, for one list of argument types."""

    def __init__(
        self,
        source: Source,
        arguments: tuple[Type, ...],
        site: Hashable,
        parent: Specialisation | None,
    ) -> None:
        self.source = source
        self.arguments = arguments
        self.site = site
        self.parent = parent
        self.serial = next(serials)
        self.function = Function(source.qualname)
        self.result = Variable(NEVER)
        #: The constant that every path returns, if there is one.
        self.known: Const | None = None
        self.stale = True
        self.active = False
        #: A library function that returns a new container gives each call site its own type.
        self.makes_result = False
        #: Whether its IR is one block that no later solving can change.
        self.final = False
        self.calls: list[tuple[Specialisation, ast.AST]] = []
        self.errors: list[tuple[CompileError, ast.AST]] = []
        #: Whether a refusal, here or in a callee, has ended one of its paths.
        self.cut_short = False
        # These outlive each translation.
        self.instances: dict[Hashable, Instance] = {}
        self.variables: dict[Hashable, Variable] = {}
        self.peeled: set[ast.AST] = set()
        self.grown: set[tuple[Type, ...]] = set()

    def variable(self, key: Hashable) -> Variable:
        return self.variables.setdefault(key, Variable(NEVER))

    def ancestors(self) -> Iterator[Specialisation]:
        link: Specialisation | None = self
        while link:
            yield link
            link = link.parent

    def __repr__(self) -> str:
        shown = () if self.source.is_generator else self.arguments[: len(self.source.parameters)]
        return f"{self.source.qualname}({', '.join(map(repr, shown))})"


class _Table:
    """Finds a specialisation by its arguments, which a merge may make equal to another's.

    All the instances of a class have one hash, so the key also says which they are.
    """

    def __init__(self) -> None:
        self._found: dict[Hashable, Specialisation] = {}
        self._filed_under: dict[int, list[tuple[Specialisation, Hashable]]] = defaultdict(list)

    def get(
        self, source: Source, arguments: tuple[Type, ...], site: Hashable = None
    ) -> Specialisation | None:
        roots = _roots_in(arguments)
        for root in roots:
            while root.absorbed:
                for moved in self._filed_under.pop(root.absorbed.pop(), ()):
                    self.add(*moved)
        return self._found.get((source, arguments, site, *[root.serial for root in roots]))

    def add(self, new: Specialisation, site: Hashable) -> None:
        numbers = [root.serial for root in _roots_in(new.arguments)]
        key = new.source, new.arguments, site, *numbers
        if self._found.setdefault(key, new).serial > new.serial:
            self._found[key] = new
        for number in set(numbers):
            self._filed_under[number].append((new, site))


def _roots_in(arguments: tuple[Type, ...]) -> list[Instance]:
    composite = (held for held in arguments if isinstance(held, (Instance, Record, Union)))
    return [instance.root for held in composite for instance in instances_in(held)]


class Program:
    def __init__(
        self, translate: Callable[[Program, Specialisation], None], lessons: Lessons
    ) -> None:
        self.lessons = lessons
        self.observer = Observer(lessons)
        #: Every exception that may be raised.
        self.thrown = Variable(FAILURE)
        self.globals = Instance(Globals)
        #: The binding behind each field of `globals`.
        self.variables: dict[str, Binding] = {}
        #: The value of each binding that was compiled in.
        self.guards: dict[Binding, Any] = {}
        #: What names have been found to mean, by the `id` of a library module's dict and the name.
        self.library_constants: dict[tuple[int, str], Const] = {}
        #: Lists that library code gathers while it is translated, each with a variable to watch.
        self.gathered: dict[str, tuple[list[Type], Variable]] = {}
        #: The generator functions that are never dropped half way.
        self.finished_generators: set[Source] = set()
        #: Not empty if a generator may be made for other than Python, which always closes it.
        self.made_inside: dict[Source, Variable] = defaultdict(lambda: Variable(NEVER))
        #: Not empty if such a generator yields while it has something to clean up.
        self.cleans_up: dict[Source, Variable] = defaultdict(lambda: Variable(NEVER))
        #: The type of the box for each of `lessons.indirect`.
        self.boxes: dict[Hashable, Instance] = {}
        #: What library code has asked to have done to the solved program, before any pass.
        self.finishers: dict[Callable[[Program, Module], None], None] = {}
        #: The functions that the runtime calls back, besides the entry points.
        self.called_back: set[Specialisation] = set()
        self._translate = translate
        self._table = _Table()
        self._copies: dict[Source, list[Specialisation]] = {}
        self._active = 0

    def gathering(self, name: str) -> tuple[list[Type], Variable]:
        return self.gathered.setdefault(name, ([], Variable(NEVER)))

    def note(self, fact: str) -> None:
        """The fact holds from now on, and also in what has been translated already."""
        found, watched = self.gathering(fact)
        if not found:
            found.append(NONE)
            watched.notify()

    def specialise(
        self,
        source: Source,
        arguments: tuple[Type, ...],
        caller: Specialisation | None,
        site: Hashable,
    ) -> Specialisation:
        """The specialisation for a call, translated if it can be now. It may take wider types."""
        found = self._table.get(source, arguments)
        if found is None and caller is not None:
            arguments = self._bounded(source, arguments, caller)
            found = self._table.get(source, arguments)
        if found is None:
            found = self._add(source, arguments, None, caller)
            found.site = site
        elif found.makes_result and found.site != site and caller is not None:
            running = (
                a for a in caller.ancestors() if (a.source, a.arguments) == (source, arguments)
            )
            found = next(running, None) or self._table.get(source, arguments, site)
            found = found or self._add(source, arguments, site, caller)
        if self._active < _MAX_ACTIVE:
            self._refresh(found)
        return found

    def _add(
        self,
        source: Source,
        arguments: tuple[Type, ...],
        site: Hashable,
        caller: Specialisation | None,
    ) -> Specialisation:
        copies = self._copies.setdefault(source, [])
        if len(copies) >= MOST_SPECIALISATIONS and not source.is_library:
            raise CompileError(
                f"`{source.qualname}` is called with more than {MOST_SPECIALISATIONS:,} "
                "combinations of types",
                "pass a list or an object of a class, whose type stays the same.",
            )
        copies.append(new := Specialisation(source, arguments, site, caller))
        self._table.add(new, site)
        return new

    def _refresh(self, found: Specialisation) -> None:
        if found.active:
            return
        found.active = True
        self._active += 1
        while found.stale:
            found.stale = False
            self._translate(self, found)
        self._active -= 1
        found.active = False

    def _bounded(
        self, source: Source, arguments: tuple[Type, ...], caller: Specialisation
    ) -> tuple[Type, ...]:
        """Wider argument types, where keeping them exact would specialise without end."""
        if source not in self._copies:
            return arguments
        outer = [a for a in caller.ancestors() if a.source is source]
        if outer and not source.is_library:
            arguments = _pooled(arguments, outer[-1], caller)
            outer = list({_unpooled(a): a for a in reversed(outer)}.values())[::-1]
        if outer and not source.is_library and _depth(arguments) > _depth(outer[-1].arguments):
            outer[-1].grown.add(arguments)
        is_too_deep = len(outer) > _MAX_RECURSION * (4 if source.is_library else 1)
        if is_too_deep or (outer and len(outer[-1].grown) > _MOST_GROWN):
            raise CompileError(
                f"`{source.qualname}` calls itself with ever larger types",
                "pass a list or an object of a class, whose type does not grow as it nests.",
            )
        if source.is_library:
            if len(outer) >= (2 if source.is_generator else 4):
                _merge_alike(arguments, outer[0].arguments, outer[0].serial)
            return arguments
        for ancestor in outer:
            _merge_alike(arguments, ancestor.arguments, ancestor.serial)
        for ancestor in outer:
            if all(map(Type.includes, ancestor.arguments, arguments)):
                return ancestor.arguments
        if len(outer) >= 3:
            return tuple(map(join, arguments, outer[0].arguments))
        if len(copies := self._copies.get(source, [])) >= _MAX_COPIES:
            shape = [argument.describe(4) for argument in arguments]
            for other in copies[:_MOST_COMPARED]:
                if shape == [argument.describe(4) for argument in other.arguments]:
                    _merge_alike(arguments, other.arguments, -1)
                    break
        return arguments

    def solve(self, entries: list[Specialisation]) -> list[Specialisation]:
        """Translate until nothing is stale, and return all that the entries reach."""
        while True:
            reached = self._reach(entries)
            if not any(found.stale for found in reached):
                return list(reached)
            for found in reversed(reached):  # callees first, so that results climb in one round
                self._refresh(found)

    def _reach(
        self, entries: list[Specialisation]
    ) -> dict[Specialisation, tuple[Specialisation, ast.AST] | None]:
        """Each specialisation that is reached, with the call that reaches it soonest."""
        reached: dict[Specialisation, tuple[Specialisation, ast.AST] | None] = dict.fromkeys(
            entries
        )
        queue = list(entries)
        for caller in queue:
            for callee, node in caller.calls:
                # After a merge, one generator type must not be resumed by two state machines.
                if (
                    callee.source.is_generator
                    and self._table.get(callee.source, callee.arguments) is not callee
                ):
                    caller.stale = True
                if callee not in reached:
                    reached[callee] = caller, node
                    queue.append(callee)
        return reached

    def refusals(self, entries: list[Specialisation]) -> list[CompileError]:
        """Every refusal in the solved program, placed in the user's code with its call chain."""
        reached = self._reach(entries)
        found: dict[Hashable, CompileError] = {}
        for failed in reached:
            for error, node in failed.errors:
                path = [(failed, node)]
                while link := reached[path[0][0]]:
                    path.insert(0, link)
                refusal = _placed(error, [call for call in path if not call[0].source.is_library])
                found.setdefault((refusal.reason, refusal.span), refusal)
        return list(found.values())


def _placed(error: CompileError, path: list[tuple[Specialisation, ast.AST]]) -> CompileError:
    """A refusal at the last line on its path that the user can change."""
    reason, fix = error.reason, error.fix
    while len(path) > 1 and files.is_standard(path[-1][0].source.file.name):
        function = path.pop()[0].source.function
        name = f"{function.__module__}.{function.__qualname__.removesuffix('.__init__')}"
        reason = f"`{name}` is not supported: inside it, {error.reason}"
        fix = "call it outside the compiled function and pass the result in, or write it in Python."
    spans = [step.source.span(at) for step, at in path]
    steps = (
        Step(span, repr(caller), repr(callee))
        for span, (caller, _), (callee, _) in zip(spans, path, path[1:], strict=False)
    )
    return CompileError(
        reason, fix, spans[-1] if spans else error.span, tuple(dict.fromkeys(steps))
    )


def _depth(arguments: tuple[Type, ...]) -> int:
    return max((argument.depth for argument in arguments), default=0)


def _is_pooled(source: Source, at: int, argument: Type) -> bool:
    """Whether an argument holds only the user's objects, and is not the `self` of a method."""
    if at == 0 and "." in source.qualname and source.parent is None:
        return False
    return all(
        member == NONE
        or (
            isinstance(member, Instance | Record)
            and not is_builtin(member.cls)
            and not is_stand_in(member.cls)
        )
        for member in argument.members
    )


def _pooled(
    arguments: tuple[Type, ...], outermost: Specialisation, caller: Specialisation
) -> tuple[Type, ...]:
    """The recursive calls that walk a tree share one copy, whichever nodes each can meet."""
    pooled = list(arguments)
    for at, argument in enumerate(arguments):
        if _is_pooled(outermost.source, at, argument):
            variable = outermost.variable(("argument", at))
            widen(variable, argument)
            pooled[at] = variable.read(caller)
    return tuple(pooled)


def _unpooled(found: Specialisation) -> tuple[Type, ...]:
    numbered = enumerate(found.arguments)
    return tuple(held for at, held in numbered if not _is_pooled(found.source, at, held))


def _merge_alike(new: tuple[Type, ...], old: tuple[Type, ...], since: int) -> None:
    """Merge the instances made after `since` with those in the same places of `old`."""
    for mine, theirs in zip(new, old, strict=False):
        others = {member.key: member for member in theirs.members}
        for member in mine.members:
            other = others.get(member.key)
            if isinstance(member, Record) and isinstance(other, Record):
                _merge_alike(member.items, other.items, since)
            elif isinstance(member, Instance) and isinstance(other, Instance):
                if member.root.serial > since:
                    merge(member, other)


def instances_in(held: Type) -> Iterator[Instance]:
    """The boxed types that a value of this type points to directly."""
    for member in held.members:
        if isinstance(member, Instance):
            yield member
        elif isinstance(member, Record):
            for item in member.items:
                yield from instances_in(item)
