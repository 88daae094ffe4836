"""Calls to C: libc, CPython's API, and the functions of our own shared runtime.

An argument that is a constant string is passed as a C string, and any other static value, such as
a class or a function, as the Python object that it is. A C function that several files call is
declared here.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, get_type_hints

from unboxed.frontend.registry import intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Value, integer
from unboxed.layouts.heap import machine_type
from unboxed.runtime.machine import named_type
from unboxed.types import POINTER, STR, Static
from unboxed.types.machine import I32, Address

# The characters of a string follow its length.
TEXT_AT = 8


@intrinsic
def python_object(t: Translator, value: Value) -> Value:
    """The address of the Python object that a constant is. The reference is borrowed."""
    known = t.known(value)
    return t.emit(
        ops.SYMBOL, POINTER, attr=Static(sys.intern(known) if isinstance(known, str) else known)
    )


@intrinsic
def python_global(t: Translator, module: Value, name: Value) -> Value:
    """The address of an object in one of our modules, which is not copied as a global would be."""
    return t.emit(ops.SYMBOL, POINTER, attr=Static(getattr(t.known(module), t.known(name))))


def _argument(t: Translator, value: Value) -> Value:
    if isinstance(value, Const) and value.type is STR:
        return t.emit(ops.OFFSET, POINTER, value, integer(TEXT_AT))
    return python_object.expand(t, value) if isinstance(value.type, Static) else value


def extern(name: str, result: Any = None) -> Any:
    """A C function. Its arguments are passed as they are, so it must not be variadic."""

    def expand(t: Translator, *args: Value) -> Value:
        address = t.emit(ops.SYMBOL, POINTER, attr=name)
        return t.emit(ops.CALL_C, machine_type(result), address, *(_argument(t, a) for a in args))

    return intrinsic(expand)


@intrinsic
def call_address(t: Translator, address: Value, result: Value, *args: Value) -> Value:
    return t.emit(ops.CALL_C, named_type(t, result), address, *args)


#: The functions of the shared runtime, which is compiled once and serves every program.
SHARED: list[FunctionType] = []


def shared(function: Callable[..., Any]) -> Any:
    """Put a function in the shared runtime. It has C's convention, and cannot raise or allocate."""
    assert isinstance(function, FunctionType)
    SHARED.append(unchecked(function))
    result = get_type_hints(function)["return"]
    return extern(f"unboxed_{function.__name__}", None if result is type(None) else result)


abort = extern("abort")
aligned_alloc = extern("aligned_alloc", Address)
calloc = extern("calloc", Address)
free = extern("free")
getenv = extern("getenv", Address)
madvise = extern("madvise")
malloc = extern("malloc", Address)
malloc_trim = extern("malloc_trim")
malloc_usable_size = extern("malloc_usable_size", int)
memchr = extern("memchr", Address)
memcmp = extern("memcmp", I32)
memcpy = extern("memcpy")
memset = extern("memset")
realloc = extern("realloc", Address)
strcmp = extern("strcmp", I32)
strlen = extern("strlen", int)
pthread_attr_destroy = extern("pthread_attr_destroy")
pthread_attr_getstack = extern("pthread_attr_getstack")
pthread_getattr_np = extern("pthread_getattr_np", I32)
pthread_mutex_lock = extern("pthread_mutex_lock")
pthread_mutex_unlock = extern("pthread_mutex_unlock")
pthread_self = extern("pthread_self", int)

Py_DecRef = extern("Py_DecRef")
Py_FatalError = extern("Py_FatalError")
PyErr_NoMemory = extern("PyErr_NoMemory", Address)
Py_IncRef = extern("Py_IncRef")
Py_IsInitialized = extern("Py_IsInitialized", I32)
PyBool_FromLong = extern("PyBool_FromLong", Address)
PyBuffer_Release = extern("PyBuffer_Release")
PyByteArray_AsString = extern("PyByteArray_AsString", Address)
PyByteArray_FromStringAndSize = extern("PyByteArray_FromStringAndSize", Address)
PyBytes_FromString = extern("PyBytes_FromString", Address)
PyBytes_FromStringAndSize = extern("PyBytes_FromStringAndSize", Address)
PyCapsule_GetPointer = extern("PyCapsule_GetPointer", Address)
PyCapsule_New = extern("PyCapsule_New", Address)
PyCell_New = extern("PyCell_New", Address)
PyCell_Set = extern("PyCell_Set", I32)
PyDict_Clear = extern("PyDict_Clear")
PyDict_DelItem = extern("PyDict_DelItem", I32)
PyDict_GetItem = extern("PyDict_GetItem", Address)
PyDict_GetItemWithError = extern("PyDict_GetItemWithError", Address)
PyDict_New = extern("PyDict_New", Address)
PyDict_Next = extern("PyDict_Next", I32)
PyDict_SetDefault = extern("PyDict_SetDefault", Address)
PyDict_SetItem = extern("PyDict_SetItem", I32)
PyDict_Size = extern("PyDict_Size", int)
PyErr_CheckSignals = extern("PyErr_CheckSignals", I32)
PyErr_Clear = extern("PyErr_Clear")
PyErr_ExceptionMatches = extern("PyErr_ExceptionMatches", I32)
PyErr_Fetch = extern("PyErr_Fetch")
PyErr_NormalizeException = extern("PyErr_NormalizeException")
PyErr_Occurred = extern("PyErr_Occurred", Address)
PyErr_Restore = extern("PyErr_Restore")
PyErr_SetObject = extern("PyErr_SetObject")
PyErr_SetString = extern("PyErr_SetString")
PyErr_WriteUnraisable = extern("PyErr_WriteUnraisable")
PyEval_RestoreThread = extern("PyEval_RestoreThread")
PyEval_SaveThread = extern("PyEval_SaveThread", Address)
PyException_GetTraceback = extern("PyException_GetTraceback", Address)
PyException_SetContext = extern("PyException_SetContext")
PyException_SetTraceback = extern("PyException_SetTraceback", I32)
PyFloat_FromDouble = extern("PyFloat_FromDouble", Address)
PyGC_Disable = extern("PyGC_Disable", I32)
PyGC_Enable = extern("PyGC_Enable", I32)
PyIter_Next = extern("PyIter_Next", Address)
PyList_Append = extern("PyList_Append", I32)
PyList_New = extern("PyList_New", Address)
PyList_SetItem = extern("PyList_SetItem", I32)
PyList_SetSlice = extern("PyList_SetSlice", I32)
PyLong_AsLongLongAndOverflow = extern("PyLong_AsLongLongAndOverflow", int)
PyLong_AsVoidPtr = extern("PyLong_AsVoidPtr", Address)
PyLong_FromLongLong = extern("PyLong_FromLongLong", Address)
PyMemoryView_FromObject = extern("PyMemoryView_FromObject", Address)
PyMethod_New = extern("PyMethod_New", Address)
PyObject_CallNoArgs = extern("PyObject_CallNoArgs", Address)
PyObject_GenericGetDict = extern("PyObject_GenericGetDict", Address)
PyObject_GenericSetAttr = extern("PyObject_GenericSetAttr", I32)
PyObject_GetAttr = extern("PyObject_GetAttr", Address)
PyObject_GetBuffer = extern("PyObject_GetBuffer", I32)
PyObject_GetIter = extern("PyObject_GetIter", Address)
PyObject_RichCompareBool = extern("PyObject_RichCompareBool", I32)
PyObject_SetAttr = extern("PyObject_SetAttr", I32)
PyObject_Size = extern("PyObject_Size", int)
PyObject_Vectorcall = extern("PyObject_Vectorcall", Address)
PyObject_VectorcallMethod = extern("PyObject_VectorcallMethod", Address)
PySet_Contains = extern("PySet_Contains", I32)
PySet_Size = extern("PySet_Size", int)
PyThreadState_Get = extern("PyThreadState_Get", Address)
PyThreadState_GetID = extern("PyThreadState_GetID", int)
PyTuple_New = extern("PyTuple_New", Address)
PyType_GenericAlloc = extern("PyType_GenericAlloc", Address)
PyType_IsSubtype = extern("PyType_IsSubtype", I32)
PySys_GetObject = extern("PySys_GetObject", Address)
PyType_Lookup = extern("_PyType_Lookup", Address)
PyUnicode_FromKindAndData = extern("PyUnicode_FromKindAndData", Address)

# Where CPython keeps the fields that we read directly.
TYPE_AT, SIZE_AT = 8, 16
FLOAT_VALUE_AT, LIST_ITEMS_AT, TUPLE_ITEMS_AT = 16, 24, tuple.__basicsize__
BYTES_AT, DIGITS_AT, TRAVERSE_AT = bytes.__basicsize__ - 1, 24, 184
Py_EQ = 2
