"""C functions that lead to compiled code.

Each takes the GIL, writes its arguments to words on its stack, and makes a plain call of a `jit`
function with their address. So a callback has the guards and the errors of any other call.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from unboxed import lib
from unboxed.bridge.function import make_jit, plain_function
from unboxed.errors import CompileError
from unboxed.layouts.c import CScalar
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import target_for
from unboxed.runtime.census import COMPILED_CALLBACKS

_TEXT = """
define void @enter(ptr %words) {{
  %call = alloca [3 x ptr]
  %lock = call i32 {PyGILState_Ensure}()
  %interpreter = call ptr {PyInterpreterState_Get}()
  %evaluator = call ptr {_PyInterpreterState_GetEvalFrameFunc}(ptr %interpreter)
  %is_usual = icmp eq ptr %evaluator, {_PyEval_EvalFrameDefault}
  br i1 %is_usual, label %start, label %announce
announce:
  %heard = call ptr {PyObject_Vectorcall}(ptr {announce}, ptr null, i64 0, ptr null)
  call void {Py_DecRef}(ptr %heard)
  %was_heard = icmp ne ptr %heard, null
  br i1 %was_heard, label %start, label %report
start:
  %address = call ptr {PyLong_FromVoidPtr}(ptr %words)
  %is_made = icmp ne ptr %address, null
  br i1 %is_made, label %run, label %report
run:
  %vector = insertvalue [3 x ptr] [ptr {function}, ptr {prototype}, ptr null], ptr %address, 2
  store [3 x ptr] %vector, ptr %call
  %none = call ptr {PyObject_Vectorcall}(ptr {entry}, ptr %call, i64 3, ptr null)
  call void {Py_DecRef}(ptr %address)
  call void {Py_DecRef}(ptr %none)
  %has_failed = icmp eq ptr %none, null
  br i1 %has_failed, label %report, label %leave
report:
  call void {PyErr_WriteUnraisable}(ptr {function})
  br label %leave
leave:
  call void {PyGILState_Release}(i32 %lock)
  ret void
}}
"""
_API = """PyGILState_Ensure PyGILState_Release PyLong_FromVoidPtr PyObject_Vectorcall Py_DecRef
    PyErr_WriteUnraisable PyInterpreterState_Get _PyInterpreterState_GetEvalFrameFunc
    _PyEval_EvalFrameDefault"""


def _announce() -> None:
    """A compiled caller that is listening for Python's frames must hear of this callback too."""


def callback_for(prototype: Any, function: Callable[..., Any]) -> Any:
    if not (isinstance(prototype, type) and hasattr(prototype, "_argtypes_")):
        raise TypeError("the prototype must be a class made by `ctypes.CFUNCTYPE`")
    key = prototype, plain_function(function)
    if key not in COMPILED_CALLBACKS:
        COMPILED_CALLBACKS[key] = _make(*key)
    return COMPILED_CALLBACKS[key][0]


def _make(prototype: Any, function: Any) -> tuple[Any, ...]:
    """The callback, and what its code needs."""
    lib.load()
    from unboxed.backend.c_calls import receiver
    from unboxed.lib.modules.ctypes.callbacks import run_callback
    from unboxed.lib.modules.ctypes.classes import address_of
    from unboxed.lib.modules.ctypes.prototypes import signature_for

    signature = signature_for(prototype())
    if isinstance(signature.prototype.result, CScalar) and signature.prototype.result.llvm == "ptr":
        _check_address(signature.result)
    entry = make_jit(run_callback)
    entry(function, prototype, 0)

    addresses = {name: address_of(ctypes.pythonapi[name]) for name in _API.split()}
    addresses |= {"function": id(function), "prototype": id(prototype), "entry": id(entry)}
    addresses["announce"] = id(_announce)
    text = _TEXT.format(**{name: f"inttoptr (i64 {at} to ptr)" for name, at in addresses.items()})
    layouts = Layouts(target_for())
    module = llvm.parse_assembly(receiver("trampoline", signature.prototype, layouts, "enter"))
    module.link_in(llvm.parse_assembly(text))
    module.verify()
    engine = llvm.create_mcjit_compiler(module, layouts.target.machine())
    return prototype(engine.get_function_address("trampoline")), engine, entry


def _check_address(result: Any) -> None:
    if result is not ctypes.c_void_p:
        raise CompileError(
            f"a callback that returns a {result.__name__} is not supported",
            "return an address as a `c_void_p`.",
        )
