"""The whole text of refusals, and exceptions as Python receives them."""

import json
import re
import textwrap
import traceback
from dataclasses import dataclass

import pytest
from oracle import agree, refusal

import unboxed


def message(function, *args):
    """The text, with this file's name short and its line numbers, which drift, checked here."""
    error = refusal(function, *args)
    with open(__file__) as file:
        assert file.readlines()[error.span.line - 1].strip() == error.span.text
    digits = len(str(error.span.line))
    text = re.sub(rf"(?m)^    (\d+| {{{digits}}}) \|", "    |", str(error))
    return re.sub(r"\S*test_errors.py:\d+", "FILE", text)


def golden(text):
    return textwrap.dedent(text).strip()


@dataclass(frozen=True)
class Point:
    x: int


def arrived(here, goal):
    return here is goal


def search(here):
    return arrived(here, Point(2))


def test_identity_of_values():
    def plan(x):
        return search(Point(x))

    assert message(plan, 1) == golden("""
        `is` cannot compare two Point values, as they have no identity
          FILE, in arrived
            | return here is goal
            |        ^^^^^^^^^^^^
          Reached from:
            FILE  plan(int) calls search(Point)
            FILE  search(Point) calls arrived(Point, Point)
          Fix: write `==` to compare values, or use a class that is not frozen if identity matters.
    """)


def test_unsupported_syntax():
    def build():
        class Local:
            pass

    assert message(build) == golden("""
        a class inside a compiled function is not supported
          FILE, in build
            | class Local:
            | ^^^^^^^^^^^^
          Fix: define it at the top level of the module.
    """)


def test_a_function_with_no_source():
    scope = {}
    exec("def made(): return 1", scope)
    made = scope["made"]

    def use():
        return 1 + made()

    assert message(use) == golden("""
        the source of `made` cannot be found
          FILE, in use
            | return 1 + made()
            |            ^^^^^^
          Fix: define it in a file or a notebook cell, not through `exec` or at a bare prompt.
    """)


def test_a_builtin_that_is_not_supported():
    def use(text):
        return eval(text)

    assert message(use, "1") == golden("""
        `eval` is not supported
          FILE, in use
            | return eval(text)
            |        ^^^^^^^^^^
          Fix: call it outside the compiled function and pass the result in, or write it in Python.
    """)


def test_types_that_never_settle():
    def wrap(value, depth):
        return depth if depth == 0 else wrap(slice(value), depth - 1)

    error = refusal(wrap, 1, 3)
    assert error.reason == "`wrap` calls itself with ever larger types"
    assert len(error.chain) == 2


def test_a_refusal_inside_the_standard_library():
    def use(items):
        return json.dumps(items)

    error = refusal(use, [1])
    assert error.reason.startswith("`json.dumps` is not supported: inside it, ")
    assert error.span.text[error.span.start : error.span.end] == "json.dumps(items)"
    assert error.chain == ()


def test_a_refusal_shows_none_of_the_compiler():
    error = refusal(lambda: eval("1"))
    assert error.__cause__ is None and (error.__context__ is None or error.__suppress_context__)
    assert not [f for f in traceback.extract_tb(error.__traceback__) if "frontend" in f.filename]


class Overdrawn(ValueError):
    def __init__(self, amount):
        super().__init__(f"short by {amount}")
        self.amount = amount


def withdraw(balance, amount):
    try:
        return 100 // (balance - amount)
    except ZeroDivisionError as error:
        raise Overdrawn(amount) from error


def raised_by(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    return caught.value


def test_an_exception_reaches_python_whole():
    def pay(amounts):
        return [withdraw(5, amount) for amount in amounts]

    def lines(error):
        frames = traceback.extract_tb(error.__traceback__)
        return [(f.name, f.lineno) for f in frames if f.name in ("pay", "withdraw")]

    got, wanted = raised_by(unboxed.jit(pay), [1, 5]), raised_by(pay, [1, 5])
    assert (type(got), got.args, got.amount) == (Overdrawn, wanted.args, 5)
    assert type(got.__cause__) is ZeroDivisionError
    assert lines(got) == lines(wanted)


def test_every_form_of_try():
    def attempt(log, which):
        for turn in range(2):
            try:
                try:
                    log.append(str([withdraw(1, which), 2][which] + int("0x"[: which - 2])))
                except (Overdrawn, KeyError) as error:
                    log.append(f"{error!r} {error.amount} {type(error.__cause__).__name__}")
                    if turn:
                        raise
                    continue
                except LookupError as error:
                    log.append(type(error).__name__)
                    raise TypeError from None
                else:
                    log.append("else")
                finally:
                    log.append("inner")
            except ValueError as error:
                return error.args
            finally:
                if which == 3:
                    return "overruled"  # noqa: B012
        return None

    agree(attempt, *(([], which) for which in (-2, 0, 1, 2, 3)))


def test_running_out_of_stack_or_memory_can_be_caught():
    def descend(depth):
        return 1 + descend(depth + 1)

    def use(size):
        log = []
        try:
            descend(0)
        except RecursionError:
            log.append("stack")
        try:
            log.append(str(len([0] * size)))
        except MemoryError:
            log.append("memory")
        return log

    agree(use, (1 << 58,))


class Recorder:
    def __init__(self):
        self.seen = []

    def __enter__(self):
        return self

    def __exit__(self, cls, error, trace):
        if cls is not None:
            self.seen.append((cls is ZeroDivisionError, issubclass(cls, LookupError), cls))
        return cls is not ValueError


def test_the_class_of_a_caught_exception():
    def use(which):
        with Recorder() as recorder:
            try:
                [1, 0][which] // [1, 0][which]
            except ArithmeticError as error:
                raise type(error)("again") from error
        return recorder.seen

    agree(use, (0,), (1,), (2,))
