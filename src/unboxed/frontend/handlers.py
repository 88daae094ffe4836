"""Raising and handling exceptions, and the clean-up that `finally` and `with` run."""

from __future__ import annotations

import ast
import builtins
import contextlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NoReturn, TypeGuard

from unboxed.errors import CompileError
from unboxed.frontend.flow import UNBOUND, Join, Scope, attempt
from unboxed.frontend.loops import Action
from unboxed.frontend.parallel import Parallel
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Value, boolean, static
from unboxed.layouts.heap import FAILURE
from unboxed.types import STR, Instance, Static, widen

CONTEXT_READERS = "readers of __context__"


def _has_plain_message(cls: object) -> bool:
    """Whether the class is a built-in exception that a `Failure` can stand for."""
    return (
        isinstance(cls, type)
        and issubclass(cls, BaseException)
        and cls in vars(builtins).values()
        and not issubclass(cls, StopIteration | SystemExit | UnicodeError | BaseExceptionGroup)
    )


def _is_failure(cls: Value, args: list[Value]) -> bool:
    plain = isinstance(cls.type, Static) and _has_plain_message(cls.type.value)
    return plain and len(args) == 1 and args[0].type is STR


# Statements that are made only of these cannot raise anything that matters.
_INERT = (ast.Pass, ast.Break, ast.Continue, ast.Return, ast.Assign, ast.Constant, ast.Name)


def _holds(body: list[ast.stmt], test: Callable[[ast.AST], bool]) -> bool:
    return any(test(node) for statement in body for node in ast.walk(statement))


def _may_raise(node: ast.AST) -> bool:
    is_bare = isinstance(node, ast.Raise) and node.exc is None
    return not (is_bare or isinstance(node, (*_INERT, ast.expr_context)))


def _yields(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield | ast.YieldFrom)


def _catches_as(node: ast.AST, name: str) -> TypeGuard[ast.ExceptHandler]:
    return isinstance(node, ast.ExceptHandler) and node.name == name


def _is_read_outside_handlers(name: str, node: ast.AST) -> bool:
    """If not, nothing can tell whether `except ... as name` unbinds it on every way out."""
    if _catches_as(node, name):
        return _holds(node.body, partial(_catches_as, name=name))
    if isinstance(node, ast.Name):
        return node.id == name
    return any(_is_read_outside_handlers(name, child) for child in ast.iter_child_nodes(node))


class Handlers(Parallel):
    #: The exception of the innermost `except` block that we are inside.
    _handling: Value | None = None

    @contextlib.contextmanager
    def _now_handling(self, error: Value | None) -> Iterator[None]:
        outer, self._handling = self._handling, error
        try:
            yield
        finally:
            self._handling = outer

    @property
    def _reads_context(self) -> bool:
        """If the program does, a link cannot wait until its exception leaves the handler."""
        return self.is_noted(CONTEXT_READERS)

    def _handled(self) -> Value | None:
        """The exception that is being handled here, where that is needed at once."""
        if self.source.is_library:
            return None
        if self._handling:
            return self._handling
        return self.helper("handled_now") if self._reads_context else None

    def _Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            if not self._handling:
                raise CompileError(
                    "a bare `raise` outside an `except` block is not supported",
                    "pass the exception in, and raise it by name.",
                )
            self.throw(self._handling, new=False)
        cause = node.cause
        if self.source.is_library and isinstance(cause, ast.Constant):
            cause = None  # the library's handlers leave no context to suppress
        match node.exc:
            case ast.Call(
                args=[] | [ast.Constant() | ast.JoinedStr() | ast.Name() | ast.BinOp()], keywords=[]
            ):
                callee = self.expression(node.exc.func)
                args = [self.expression(argument) for argument in node.exc.args]
                with self.at(node.exc):
                    if cause is None:
                        self.raise_new(callee, args)
                    error = self._new_error(callee, args)
            case _:
                error = self.expression(node.exc)
                if handled := self._handled():
                    error = self.helper("raised_again", error, handled)
        error = self.split(error, self._instantiated)
        if cause is not None:
            given = self.split(self.expression(cause), self._instantiated)
            error = self.helper("with_cause", error, given)
        self.throw(error)

    def raise_new(self, cls: Value, args: list[Value]) -> NoReturn:
        """Raise `cls(*args)`. A built-in exception with a fixed message allocates nothing."""
        if _is_failure(cls, args) and isinstance(args[0], Const) and args[0].value:
            self.fail(self.known(cls), args[0].value)
        self.throw(self._new_error(cls, args))

    def _new_error(self, cls: Value, args: list[Value]) -> Value:
        if _is_failure(cls, args):
            return self.helper("new_failure", cls, args[0])
        return self.call(cls, args)

    def _instantiated(self, error: Value) -> Value:
        is_class = isinstance(error.type, Static) and isinstance(error.type.value, type)
        return self.call(error, []) if is_class else error

    def throw(self, error: Value, new: bool = True) -> NoReturn:
        def throw_one(one: Value) -> NoReturn:
            widen(self.program.thrown, one.type)
            self.stop(ops.RAISE, one, attr=new)

        self.partition(
            error,
            lambda held: (
                held is FAILURE
                or (isinstance(held, Instance) and issubclass(held.cls, BaseException))
            ),
            throw_one,
            lambda _: self.fail(TypeError, "exceptions must derive from BaseException"),
        )
        raise AssertionError("both arms end their paths")

    def _Assert(self, node: ast.Assert) -> None:
        if not __debug__:
            return
        passed, failed = Join(self), Join(self)
        self.condition(node.test, passed, failed)
        with attempt():
            failed.finish()
            self.raise_new(static(AssertionError), [self.expression(node.msg)] if node.msg else [])
        passed.finish()

    def _try_block(
        self, body: Action, live: Collection[str], on_exit: Action | None = None
    ) -> tuple[Join, Join]:
        """Translate `body` under a handler. Give the joins where it ends and where it raises."""
        ended, caught = Join(self), Join(self)
        self.scopes.append(
            Scope(caught=caught, live=live, on_exit=on_exit, handling=self._handling)
        )
        with attempt():
            self.protect()
            body()
            ended.arrive()
        self.scopes.pop()
        return ended, caught

    def _catch(self, caught: Join, live: Collection[str]) -> Value:
        caught.finish(live)
        error = self.emit(ops.CAUGHT, self.read(self.program.thrown))
        # Only the entry point, which hands every error to Python, may see a fatal one.
        if self.is_unchecked:
            return error
        return self.helper("accept", error, boolean(not self.source.is_library))

    def _Try(self, node: ast.Try) -> None:
        live = self.liveness.before[node]

        def guarded() -> None:
            if node.handlers:
                self._try_except(node, live)
            else:
                self.statements(node.body)

        if not node.finalbody:
            guarded()
            return

        def on_error(error: Value) -> None:
            error = self._for_handler(error, node.finalbody)
            self._while_handling(error, node.finalbody)
            self.throw(error, new=False)

        self._with_cleanup(guarded, live, lambda: self.statements(node.finalbody), on_error)

    def _with_cleanup(
        self,
        body: Action,
        live: Collection[str],
        on_exit: Action,
        on_error: Callable[[Value], None],
    ) -> None:
        ended, caught = self._try_block(body, live, on_exit)
        done = Join(self)
        with attempt():
            ended.finish(live)
            on_exit()
            done.arrive()
        with attempt():
            on_error(self._catch(caught, live))
            done.arrive()
        done.finish(live)

    def _try_except(self, node: ast.Try, live: Collection[str]) -> None:
        ended, caught = self._try_block(lambda: self.statements(node.body), live)
        done = Join(self)
        with attempt():
            ended.finish(live)
            self.statements(node.orelse)
            done.arrive()
        with attempt():
            error = self._catch(caught, live)
            for handler in node.handlers:
                with self.at(handler):
                    error = self._except(handler, error, done)
            self.throw(error, new=False)
        done.finish(live)

    def _except(self, node: ast.ExceptHandler, error: Value, done: Join) -> Value:
        """Translate one `except` clause, and give the exception as it is if that does not match."""
        classes = self.expression(node.type) if node.type else static(BaseException)
        named = self.known(classes)
        for cls in named if isinstance(named, tuple) else [named]:
            if not (isinstance(cls, type) and issubclass(cls, BaseException)):
                self.fail(TypeError, "only classes that inherit from BaseException can be caught")
        verdict, unmatched = self.class_test(classes), Join(self)

        def unbind() -> None:
            if node.name:
                self.store(node.name, UNBOUND)

        def unbind_and_raise(later: Value) -> None:
            unbind()
            self.throw(later, new=False)

        def handle() -> None:
            matched = self._for_handler(self.given(error, verdict, True), node.body, node.name)
            body = partial(self._while_handling, matched, node.body)
            if node.name:
                self.store(node.name, matched)
            if node.name and self._outlives_handler(node.name):
                live = self.liveness.before[node.body[0]]
                self._with_cleanup(body, live, unbind, unbind_and_raise)
            else:
                body()
                unbind()
            done.arrive()

        self.branch(
            self.is_instance(error, classes),
            handle,
            lambda: unmatched.arrive(self.given(error, verdict, False)),
        )
        return unmatched.finish()

    def _outlives_handler(self, name: str) -> bool:
        is_shared = name in self.source.cells or name not in self.source.locals
        return is_shared or _is_read_outside_handlers(name, self.source.node)

    def _for_handler(self, error: Value, body: list[ast.stmt], name: str | None = None) -> Value:
        """The exception, made ready for a handler that may look at it or link others to it."""
        if self.source.is_library:
            return error
        if (name or self._reads_context) and (handled := self._handled()):
            return self.helper("with_context", error, handled)
        if name or _holds(body, lambda node: isinstance(node, ast.Try | ast.With)):
            return self.helper("unshared", error)
        return error

    def _while_handling(self, error: Value, body: list[ast.stmt]) -> None:
        with self._now_handling(error):
            if _holds(body, _yields) and not self.source.is_library and self._reads_context:
                raise CompileError(
                    "a program that reads `__context__` cannot `yield` while it handles an error",
                    "yield after the `try` statement, or read `__cause__`.",
                )
            if _holds(body, _may_raise):
                self._chaining(error, lambda: self.statements(body), self.liveness.before[body[0]])
            else:
                self.statements(body)

    def _chaining(self, handled: Value, body: Action, live: Collection[str]) -> None:
        """Whatever `body` raises gets `handled` as its context."""
        if self.source.is_library:
            body()
            return
        outer = self.helper("begin_handling", handled) if self._reads_context else None

        def restore() -> None:
            if outer:
                self.helper("end_handling", handled, outer)

        first = len(self.function.blocks)
        ended, caught = self._try_block(body, live, restore if outer else None)
        instrs = (instr for block in self.function.blocks[first:] for instr in block.instrs)
        may_raise = any(i.op.effects & ops.FAILS and i.op is not ops.CHECKED for i in instrs)
        with attempt():
            caught.finish(live)
            error = self.emit(ops.CAUGHT, self.read(self.program.thrown))
            restore()
            if not may_raise:  # but for an overflow, which ends the call
                self.throw(error, new=False)
            error = self.helper("accept", error, boolean(False))
            self.throw(self.helper("with_context", error, handled), new=False)
        ended.finish(live)
        restore()

    def _With(self, node: ast.With) -> None:
        self._with_items(node, node.items)

    def _with_items(self, node: ast.With, items: list[ast.withitem]) -> None:
        if not items:
            self.statements(node.body)
            return
        manager = self.expression(items[0].context_expr)
        problem = "'{}' object does not support the context manager protocol"
        manager = self.partition(
            manager,
            lambda held: self.has_special(held, "__exit__"),
            lambda usable: usable,
            lambda other: self.require_special(other, "__exit__", problem),
        )
        entered = self.require_special(manager, "__enter__", problem)

        def body() -> None:
            if items[0].optional_vars:
                self.assign(items[0].optional_vars, entered)
            self._with_items(node, items[1:])

        def leave(*details: Value) -> Value:
            return self.require_special(manager, "__exit__", problem, *details)

        def on_error(error: Value) -> None:
            def swallow() -> None:
                swallowed = self.truth(leave(*self.parts(self.helper("exception_details", error))))
                self.choose(swallowed, lambda: NOTHING, lambda: self.throw(error, new=False))

            error = self._for_handler(error, [node], "error")
            self._chaining(error, swallow, self.liveness.before[node])

        self._with_cleanup(
            body, self.liveness.before[node], lambda: leave(NOTHING, NOTHING, NOTHING), on_error
        )

    def leave(
        self, until: Callable[[Scope], object], finish: Callable[[Scope | None], None]
    ) -> None:
        """Clean up each scope inside the first that `until` accepts, and then `finish`."""
        scopes = self.scopes
        try:
            for depth in reversed(range(len(scopes))):
                if until(scopes[depth]):
                    finish(scopes[depth])
                    return
                self.scopes = scopes[:depth]
                if on_exit := scopes[depth].on_exit:
                    self.keep_protected()
                    with self._now_handling(scopes[depth].handling):
                        on_exit()
            finish(None)
        finally:
            self.scopes = scopes
