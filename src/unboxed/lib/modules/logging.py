"""`logging`, for messages made of numbers and strings. A logger stays an object of CPython's."""

from __future__ import annotations

import logging
from typing import Any

from unboxed.frontend.registry import Known, implements, intrinsic, model, observer_for, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import NOTHING, Value, static
from unboxed.lib.boundary.core import converter
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.shared import Shared, SharedConverter, shared_type
from unboxed.lib.reporting import place_of_call
from unboxed.lib.text.templates import can_copy
from unboxed.runtime.reflection import type_of, unsupported
from unboxed.types import union_of

_CLASSES = (logging.Logger, logging.RootLogger)
_ANY_LOGGER = union_of(map(shared_type, _CLASSES))

observer_for(*_CLASSES)(lambda observer, logger, place: shared_type(type(logger)))
converter(*_CLASSES)(SharedConverter)


@implements(logging.getLogger)
@unchecked
def get_logger(name: Any = None) -> Any:
    return call_python(logging.getLogger, _ANY_LOGGER, name)


def _log(logger: Any, method: str, place: Any, args: Any) -> None:
    if not can_copy(type_of(args)):
        unsupported("logging {}, rather than an f-string of it,", args)
    call_python(_log_in_python, None, logger, method, place, args)


def _log_in_python(logger: Any, method: str, place: Any, args: Any) -> None:
    if logger is None:
        logger = logging.root
        if not logger.handlers:
            logging.basicConfig()
    bound = getattr(logger, method)
    if getattr(bound, "__globals__", None) is not vars(logging):  # a test has replaced it
        bound(*args)
    elif logger.isEnabledFor(level := getattr(logging, method.upper())):
        file, line, function = place
        record = logger.makeRecord(
            logger.name, level, file, line, args[0], args[1:], None, function
        )
        logger.handle(record)


@model(logging.Filterer)
class FiltererMethods:
    """None of this base's methods is supported."""


@model(*_CLASSES)
class LoggerMethods(Shared):
    def __getattr__(self: Any, name: Known) -> Any:
        if name != "name" and name != "level":
            unsupported("`Logger.{}`", name)
        return call_python(getattr, str if name == "name" else int, self, name)

    def isEnabledFor(self: Any, level: Any) -> Any:
        return call_python("isEnabledFor", bool, self, as_index(level))


def _declare(name: str) -> None:
    def method(t: Translator, logger: Value, /, msg: Value, *args: Value) -> Value:
        details = [t.constant(name), place_of_call(t), t.make_tuple([msg, *args])]
        return t.call(static(_log), [logger, *details])

    def function(t: Translator, /, msg: Value, *args: Value) -> Value:
        return method(t, NOTHING, msg, *args)

    method.__name__ = function.__name__ = name
    setattr(LoggerMethods, name, intrinsic(method))
    implements(getattr(logging, name))(intrinsic(function))


for _name in ("debug", "info", "warning", "error", "critical"):
    _declare(_name)
