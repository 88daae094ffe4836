"""Which pointers may point to the same objects. Those that meet anywhere share one region."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Const, Function, Instr, Value
from unboxed.layouts.heap import CONTEXT, FOREIGN, MEMORY
from unboxed.layouts.shadows import is_collected
from unboxed.passes.autodiff.forms import (
    APPLY,
    DERIVED,
    READ,
    RESULT,
    WRITE,
    Slot,
    values_of,
)
from unboxed.passes.autodiff.marks import Role, role_of
from unboxed.types import INT, ITEMS, STR, Instance, Pointer, Static, Type, Union

RAW = "raw"
#: The memory of the fields of an `array.array`, whose pointer leads to its own items.
_OF_ARRAY = "array fields"
#: Functions out of sight that keep nothing, and change nothing that is in sight.
INERT = ("inert", "identity")


class Location:
    """One field, or the items, or the raw memory, of the objects in a region."""

    def __init__(self) -> None:
        #: Where each component that is a pointer leads.
        self.targets: dict[int, Region] = {}


class Region:
    def __init__(self) -> None:
        self.merged_into: Region | None = None
        self.locations: dict[Hashable, Location] = {}
        self.types: set[Type] = set()
        #: "given": it is an argument or a global. "incoming": that, or made out of sight.
        #: "laundered": one that was made in sight may come back with its shadow lost.
        #: "exposed": an address in it becomes an int. "wild": one may lie outside its owner.
        #: "escapes": code out of sight may use it. "shared": it has been given a shadow.
        #: "retyped": arrays of different dtypes may lie in the same bytes.
        #: "movable": Python may move or extend the memory after it has been given a shadow.
        self.traits: set[str] = set()

    @property
    def root(self) -> Region:
        while self.merged_into:
            self.merged_into = self.merged_into.merged_into or self.merged_into
            self = self.merged_into
        return self

    def location(self, key: Hashable) -> Location:
        return self.root.locations.setdefault(key, Location())

    def inner(self) -> list[Region]:
        return [r.root for place in self.root.locations.values() for r in place.targets.values()]

    def reached(self) -> list[Region]:
        return graph.postorder([self.root], Region.inner)


def _unify(first: Region, second: Region) -> None:
    work = [(first, second)]
    while work:
        kept, lost = (region.root for region in work.pop())
        if kept is not lost:
            lost.merged_into = kept
            kept.types |= lost.types
            kept.traits |= lost.traits
            for key, location in lost.locations.items():
                targets = kept.location(key).targets
                work += [(targets.setdefault(at, r), r) for at, r in location.targets.items()]


def is_pointer(value: Value) -> bool:
    held = value.type
    return isinstance(held, Pointer | Instance | Union) and not isinstance(value, Const)


def key_of(access: Instr) -> Hashable:
    """What tells an access's location from the others in its region."""
    op, name, held = access.attr[:3]
    if op is ops.LOAD:
        return id(name) if isinstance(name, Slot) else RAW
    owner = access.args[0].type
    assert isinstance(owner, Instance)
    if op is ops.GET_ITEM and owner.shape.sealed and not is_collected(held):
        return RAW
    return owner, name if op is ops.GET else ITEMS


def parts_of(access: Instr) -> Iterator[tuple[int, Value]]:
    """The components that are read or written, each with its number."""
    if access.op is READ:
        yield access.attr.part, access
    else:
        yield from enumerate(access.args[access.attr.operands :], access.attr.part or 0)


def holder_of(access: Instr) -> Value | None:
    """The object whose shadow an access goes to, if it has one."""
    if access.attr.op is not ops.LOAD:
        return access.args[0] if is_collected(access.args[0].type) else None
    owner = access.args[1]
    is_memory = all(m in (MEMORY, FOREIGN) or isinstance(m, Static) for m in owner.type.members)
    return owner if is_pointer(owner) and is_memory else None


def returned_by(routine: Function) -> list[list[Value]]:
    return [block.last.args for block in routine.blocks if block.last.op is ops.RETURN]


def flows(routines: list[Function]) -> Iterator[tuple[Value | Hashable, Value | Hashable]]:
    """Each pair of a value and the parameter or result that it becomes."""
    for routine in routines:
        for instr in routine.instrs():
            for edge in instr.edges:
                yield from zip(edge.args, edge.target.params, strict=True)
            if instr.op is ops.CALL:
                yield from zip(instr.args, instr.attr.params, strict=True)
            elif instr.op is ops.RETURN:
                yield from ((value, (routine, at)) for at, value in enumerate(instr.args))
            elif instr.op is RESULT and (call := instr.args[0]).op is ops.CALL:  # type: ignore[attr-defined]
                yield (call.attr, instr.attr), instr  # type: ignore[attr-defined]


class Regions:
    def __init__(self, routines: list[Function], root: Function) -> None:
        self._regions: dict[Hashable, Region] = {}
        self._from_ints: list[Value] = []
        for source, target in flows(routines):
            if any(isinstance(end, Value) and is_pointer(end) for end in (source, target)):
                self._join(source, target)
        for routine in routines:
            for value in values_of(routine):
                if is_pointer(value):
                    self(value).types.update(value.type.members)
                if isinstance(value, Instr):
                    self._visit(value)
        for param in root.params:
            self._note(param, "given")
        for value in (value for values in returned_by(root) for value in values):
            self._note(value, "escapes")
        self._close([i for routine in routines for i in routine.instrs() if i.op is WRITE])

    def __call__(self, value: Hashable) -> Region:
        if value not in self._regions:
            self._regions[value] = Region()
        return self._regions[value].root

    def in_sight(self, value: Value) -> Region:
        """Its region by what the body itself does, whatever the caller may have passed twice."""
        return self._in_sight.get(value) or self(value)

    def location(self, access: Instr) -> Location:
        return self(access.args[0]).location(key_of(access))

    def all(self) -> list[Region]:
        return graph.postorder([region.root for region in self._regions.values()], Region.inner)

    def _join(self, a: Hashable, b: Hashable) -> None:
        if not any(isinstance(end, Const) for end in (a, b)):
            _unify(self(a), self(b))

    def _note(self, value: Value, *traits: str) -> None:
        if is_pointer(value):
            self(value).traits.update(traits)

    def _visit(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        if op in (READ, WRITE):
            self._access(instr)
        elif op is ops.BITCAST and is_pointer(args[0]) and instr.type is INT:
            self._note(args[0], "exposed")
        elif op is ops.BITCAST and is_pointer(instr) and not is_pointer(args[0]):
            self._note(instr, *(("laundered",) if is_collected(instr.type) else ("wild",)))
            self._from_ints.append(instr)
        elif op is ops.CONTEXT or op is ops.SYMBOL:
            self._join(instr, (op, instr.attr))
            self._note(instr, "incoming")
        elif op is ops.RAISE:
            self._join(args[0], op)
        elif op is RESULT and args[0].op is APPLY:  # type: ignore[attr-defined]
            if args[0].attr.op is ops.CAUGHT:  # type: ignore[attr-defined]
                self._join(instr, ops.RAISE)
                self._note(instr, "laundered")
            self._note(instr, "incoming")
        elif op is APPLY and instr.attr.op is ops.CALL and instr.attr.attr.outside in INERT:
            pass
        elif (op is APPLY and instr.attr.op is ops.CALL) or role_of(instr) is Role.REVERSE_HOOK:
            for value in args:
                self._note(value, "escapes")
        elif op is DERIVED and instr.attr.role is Role.SHARED:
            self._join(instr, args[0])
            self._note(instr, "shared")
        elif is_pointer(instr) and op is not RESULT:
            for value in filter(is_pointer, args):
                self._join(instr, value)
                if is_collected(instr.type) and not is_collected(value.type):
                    self._note(instr, "laundered")
            if op is DERIVED and instr.attr.role is Role.STOP:
                self._note(instr, "retyped")

    def _access(self, instr: Instr) -> None:
        if instr.attr.op is ops.LOAD and is_pointer(instr.args[1]):
            self._join(*instr.args[:2])
        self.location(instr)  # a write out of sight changes only the locations that exist
        for at, value in parts_of(instr):
            if is_pointer(value):
                _unify(self.location(instr).targets.setdefault(at, Region()), self(value))
                if instr.args[0].type is CONTEXT and instr.attr.name == "globals":
                    self._note(value, "given")
                if not is_collected(value.type):
                    if key_of(instr) is RAW:
                        self._note(value, "movable" if instr.attr.name == _OF_ARRAY else "wild")
                elif holder_of(instr) is None:
                    self._note(value, "laundered")

    def _close(self, writes: list[Instr]) -> None:
        """Objects from out of sight may be the same ones, which matters once they are written."""
        for value in self._from_ints:
            for region in self.all() if is_collected(value.type) else ():
                if "exposed" in region.root.traits and region.root.types & {*value.type.members}:
                    _unify(region, self(value))
        self._in_sight = {value: region.root for value, region in self._regions.items()}
        count = -1
        while count != len(self.all()):
            count = len(self.all())
            self._spread("given", "given", "incoming")
            self._spread("laundered", "incoming")
            self._spread("incoming", "incoming", "escapes")
            incoming = [region for region in self.all() if "incoming" in region.traits]
            for written in {self(instr.args[0]) for instr in writes}.intersection(incoming):
                classes = _classes(written.root)
                for region in incoming:
                    if classes & _classes(region.root):
                        _unify(region, written)
        self._spread("escapes", "escapes")

    def _spread(self, trait: str, *traits: str) -> None:
        starts = [region for region in self.all() if trait in region.traits]
        for region in graph.postorder(starts, Region.inner):
            region.traits.update(traits)


def _classes(region: Region) -> set[Type]:
    return {held for held in region.types if is_collected(held) and held is not STR}
