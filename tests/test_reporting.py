"""Warnings and log messages come from the lines that they would in CPython."""

import logging
import warnings
from unittest import mock

import pytest
from oracle import refusal

import unboxed

log = logging.getLogger("solver")


class Slow(RuntimeWarning):
    pass


def solve(steps):
    for step in range(steps):
        log.debug("step %d of %s", step, f"{steps:02}")
        warnings.warn("twice, shown once")  # noqa: B028
    if log.isEnabledFor(logging.INFO):
        logging.getLogger(log.name + ".end").info(1.5)
    logging.warning("%s", None)
    try:
        warnings.warn(f"{steps} steps", category=Slow)  # noqa: B028
    except Slow as error:
        return str(error)


def test_messages_are_those_of_cpython(caplog):
    def reports(function, level, action):
        caplog.clear()
        with caplog.at_level(level), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            warnings.simplefilter(action, Slow)
            result = function(2)
        logged = [(r.name, r.levelno, r.pathname, r.lineno, r.funcName) for r in caplog.records]
        warned = [(w.category, str(w.message), w.filename, w.lineno) for w in caught]
        return result, caplog.messages, logged, warned

    compiled = unboxed.jit(solve)
    for setting in ((logging.DEBUG, "default"), (logging.WARNING, "error")):
        assert reports(compiled, *setting) == reports(solve, *setting)
    with mock.patch.object(log, "debug") as debug, pytest.warns(Warning):
        compiled(1)
    debug.assert_called_once_with("step %d of %s", 0, "01")


def test_what_needs_the_callers_frame_or_a_copy_is_refused():
    assert "stacklevel" in refusal(lambda: warnings.warn("old", stacklevel=2)).reason
    assert "f-string" in refusal(lambda items: log.info("%s", items), [1]).reason
