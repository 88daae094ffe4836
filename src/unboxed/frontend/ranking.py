"""Records the order in which an object gets its attributes, which Python shows in `vars`.

A constructor settles that for most fields. Each of the others has a hidden *rank*, but only once
something needs the order, and the object has several such fields.
"""

from __future__ import annotations

import functools

from unboxed.frontend.bindings import Restart
from unboxed.frontend.flow import UNBOUND
from unboxed.frontend.lookup import CONTENTS, is_builtin, is_stand_in
from unboxed.frontend.sealing import Sealing
from unboxed.ir.nodes import Const, Value
from unboxed.syntax.constructors import always_set, settled_order
from unboxed.types import STR, Instance, Type

RANK = ".rank"
NEXT_RANK = f"next{RANK}{RANK}"
#: In a copy of an object from Python, the names that the original had there, with nulls between.
FIRST_ORDER = f"order{RANK}{RANK}"


def _is_in_dict(held: Type, name: str) -> bool:
    if not isinstance(held, Instance) or held.frozen or name == CONTENTS or name.endswith(RANK):
        return False
    cls = held.cls
    if is_builtin(cls) or is_stand_in(cls) or issubclass(cls, BaseException):
        return False
    is_slot = type(getattr(cls, name, None)).__name__ == "member_descriptor"
    return not (is_slot or name == "_being_shown")


@functools.lru_cache(maxsize=1024)
def _settled(cls: type, constructor: object) -> list[str]:
    return settled_order(cls)


def _fact(what: str, cls: type) -> str:
    return f"{what} of {id(cls)}"


class Ranking(Sealing):
    def loses_fields(self, cls: type) -> bool:
        """If so, one that is set again goes to the end."""
        return self.is_noted(_fact("deletions", cls))

    def _may_be_ranked(self, held: Type, name: str) -> bool:
        if not _is_in_dict(held, name):
            return False
        cls = held.cls
        is_irregular = self.loses_fields(cls) or cls in self.program.lessons.uninitialised
        return is_irregular or name not in _settled(cls, cls.__init__)

    def ranked_fields(self, held: Instance) -> list[str]:
        """Those whose order is known only when running. From now on, it is recorded."""
        self.read(held.root.shape)
        names = [name for name in held.fields if self._may_be_ranked(held, name)]
        if sum(held.fields[name].written for name in names) < 2 - self.loses_fields(held.cls):
            return []
        if always_set(held.cls) & {*names} and held.cls not in self.program.lessons.uninitialised:
            self.program.lessons.uninitialised.add(held.cls)  # so that a first store can be told
            raise Restart
        self.program.note(_fact("ranks", held.cls))
        return names

    def set_field(self, owner: Value, name: str, value: Value, initialises: bool = False) -> None:
        if not initialises and _is_in_dict(owner.type, name):
            if value is UNBOUND:
                self.program.note(_fact("deletions", owner.type.cls))
            elif self.is_noted(_fact("ranks", owner.type.cls)) and self._may_be_ranked(
                owner.type, name
            ):
                self.helper("note_rank", owner, Const(STR, name))
        super().set_field(owner, name, value, initialises)
