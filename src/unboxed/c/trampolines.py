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
from unboxed.layouts.declarations import declaration_of
from unboxed.layouts.target import target_for

#: C may keep a callback anywhere, so none is ever freed.
_MADE: dict[tuple[Any, Any], tuple[Any, ...]] = {}

_TEXT = """
define {result} @trampoline({parameters}) {{
  %words = alloca [{count} x i64]
  %call = alloca [3 x ptr]
  store [{count} x i64] zeroinitializer, ptr %words
{stores}
  %lock = call i32 {PyGILState_Ensure}()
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
  {leave}
}}
"""
_API = """PyGILState_Ensure PyGILState_Release PyLong_FromVoidPtr PyObject_Vectorcall Py_DecRef
    PyErr_WriteUnraisable"""


def callback_for(prototype: Any, function: Callable[..., Any]) -> Any:
    if not (isinstance(prototype, type) and hasattr(prototype, "_argtypes_")):
        raise TypeError("the prototype must be a class made by `ctypes.CFUNCTYPE`")
    key = prototype, plain_function(function)
    if key not in _MADE:
        _MADE[key] = _make(*key)
    return _MADE[key][0]


def _make(prototype: Any, function: Any) -> tuple[Any, ...]:
    """The callback, and what its code needs."""
    lib.load()
    from unboxed.lib.modules.ctypes.callbacks import run_callback
    from unboxed.lib.modules.ctypes.prototypes import signature_for

    signature = signature_for(prototype())
    arguments = [_register(cls) for cls in signature.arguments]
    result = _register(signature.result) if signature.result else "void"
    if result == "ptr" and signature.result is not ctypes.c_void_p:
        raise CompileError(
            f"a callback that returns a {signature.result.__name__} is not supported",
            "return an address as a `c_void_p`.",
        )
    entry = make_jit(run_callback)
    entry(function, prototype, 0)

    addresses = {name: _address_of(ctypes.pythonapi[name]) for name in _API.split()}
    addresses |= {"function": id(function), "prototype": id(prototype), "entry": id(entry)}
    # A narrow result has been extended to fill its word.
    returned = "i64" if result.startswith("i") else result
    text = _TEXT.format(
        result=returned,
        parameters=", ".join(f"{held} %a{at}" for at, held in enumerate(arguments)),
        count=len(arguments) + 1,
        stores="\n".join(
            f"  %w{at} = getelementptr i64, ptr %words, i64 {at + 1}\n"
            f"  store {held} %a{at}, ptr %w{at}"
            for at, held in enumerate(arguments)
        ),
        leave="ret void"
        if result == "void"
        else f"%result = load {returned}, ptr %words\n  ret {returned} %result",
        **{name: f"inttoptr (i64 {address} to ptr)" for name, address in addresses.items()},
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), target_for().machine())
    return prototype(engine.get_function_address("trampoline")), engine, entry


def _address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _register(cls: Any) -> str:
    declared = declaration_of(cls)
    if not isinstance(declared, CScalar):
        raise CompileError(
            f"a callback that takes or returns a `{cls.__name__}` by value is not supported",
            "pass a pointer to it.",
        )
    return declared.llvm
