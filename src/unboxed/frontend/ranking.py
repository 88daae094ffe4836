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
from unboxed.types import NEVER, STR, Instance, Type, Variable

RANK = ".rank"
NEXT_RANK = f"next{RANK}{RANK}"


def _may_be_ranked(held: Type, name: str) -> bool:
    if not isinstance(held, Instance) or held.frozen or name == CONTENTS or name.endswith(RANK):
        return False
    cls = held.cls
    if is_builtin(cls) or is_stand_in(cls) or issubclass(cls, BaseException):
        return False
    is_slot = type(getattr(cls, name, None)).__name__ == "member_descriptor"
    return not (is_slot or name == "_being_shown" or name in _settled(cls, cls.__init__))


@functools.lru_cache(maxsize=1024)
def _settled(cls: type, constructor: object) -> list[str]:
    return settled_order(cls)


class Ranking(Sealing):
    def _ranks_wanted(self, cls: type) -> tuple[list[Type], Variable]:
        return self.program.gathered.setdefault(f"ranks of {id(cls)}", ([], Variable(NEVER)))

    def ranked_fields(self, held: Instance) -> list[str]:
        """Those whose order is known only when running. From now on, it is recorded."""
        self.read(held.root.shape)
        names = [name for name in held.fields if _may_be_ranked(held, name)]
        if sum(held.fields[name].written for name in names) < 2:
            return []
        if always_set(held.cls) & {*names} and held.cls not in self.program.lessons.uninitialised:
            self.program.lessons.uninitialised.add(held.cls)  # so that a first store can be told
            raise Restart
        wanted, watched = self._ranks_wanted(held.cls)
        if not wanted:
            wanted.append(held)
            watched.notify()
        return names

    def set_field(self, owner: Value, name: str, value: Value, initialises: bool = False) -> None:
        if not initialises and value is not UNBOUND and _may_be_ranked(owner.type, name):
            wanted, watched = self._ranks_wanted(owner.type.cls)
            self.read(watched)
            if wanted:
                self.helper("note_rank", owner, Const(STR, name))
        super().set_field(owner, name, value, initialises)
