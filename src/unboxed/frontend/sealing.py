"""Checks what compiled code stores in a field of a `jit` class, or in a container from one."""

from __future__ import annotations

from functools import cached_property

from unboxed.frontend.arguments import Keywords
from unboxed.frontend.flow import UNBOUND
from unboxed.frontend.fusing import Fusing
from unboxed.host import Hook
from unboxed.ir.nodes import Value, static
from unboxed.types import NONE, Instance, Type
from unboxed.types.sealing import Check

#: The methods of containers whose last argument is put in, by their number of arguments.
_ADDING = {"append": 1, "appendleft": 1, "add": 1, "insert": 2, "setdefault": 2}
#: And those that put in each item of their one argument.
_EXTENDING = ("extend", "extendleft", "update")


def _check_for(held: Type, name: str) -> Check | None:
    hook = vars(held.cls).get("__setattr__") if isinstance(held, Instance) else None
    return hook.check_for(name) if isinstance(hook, Hook) else None


class Sealing(Fusing):
    @cached_property
    def _item_checks(self) -> dict[Value, Check]:
        """For each container that came from a field, the check on its items."""
        return {}

    def _note(self, container: Value, check: Check | None) -> Value:
        if check and check.item:
            self._item_checks[container] = check.item
        return container

    def _items_of(self, container: Value) -> Check | None:
        return self._item_checks.get(self.origins.get(container, container)) or (
            self._item_checks.get(container)
        )

    def _conformed(self, value: Value, check: Check | None) -> Value:
        if check is None or value is UNBOUND:
            return value
        return self.split(value, lambda one: self.call(static(check.conform), [one]))

    def get_attribute(self, owner: Value, name: str) -> Value:
        owners = [held for held in owner.type.members if held != NONE]
        check = _check_for(owners[0], name) if len(owners) == 1 else None
        return self._note(super().get_attribute(owner, name), check)

    def _set(self, owner: Value, name: str, value: Value, raw: bool) -> Value:
        check = None if raw else _check_for(owner.type, name)
        return super()._set(owner, name, self._conformed(value, check), raw)

    def get_item(self, owner: Value, index: Value) -> Value:
        check = None if index.type.cls is slice else self._items_of(owner)
        return self._note(super().get_item(owner, index), check)

    def as_item_of(self, owner: Value, index: Value, value: Value) -> Value:
        if index.type.cls is slice:
            return self._each_conformed(owner, value)
        return self._conformed(value, self._items_of(owner))

    def _each_conformed(self, owner: Value, items: Value) -> Value:
        if (check := self._items_of(owner)) is None:
            return items
        return self.helper("each_conformed", owner, static(check.conform), items)

    def call_method(
        self, owner: Value, name: str, args: list[Value], keywords: Keywords | None = None
    ) -> Value:
        if _ADDING.get(name) == len(args):
            args = [*args[:-1], self._conformed(args[-1], self._items_of(owner))]
        elif name in _EXTENDING and len(args) == 1:
            args = [self._each_conformed(owner, args[0])]
        return super().call_method(owner, name, args, keywords)
