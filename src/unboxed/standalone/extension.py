"""Writes the C source of an extension module, which is one more client of a built library.

Each export becomes a C function of positional arguments. A few lines of Python, which the module
runs as it is imported, give those their signatures and define the exception classes.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
from collections.abc import Iterator
from pathlib import Path

from unboxed.errors import CompileError
from unboxed.standalone.exports import Export, is_by_pointer
from unboxed.standalone.header import c_type, dtype_of, rank_of, shapes_of
from unboxed.standalone.shapes import Shape

_FRAME = Path(__file__).with_name("extension.c")
_ARRAYS = Path(__file__).with_name("extension_arrays.py")
_CLASS_TESTS = {
    bool: "PyBool_Check(from)",
    int: "PyLong_Check(from)",
    float: "PyFloat_Check(from) || PyLong_Check(from)",
    str: "PyUnicode_Check(from)",
    bytes: "PyBytes_Check(from)",
}


def check_for_python(export: Export) -> None:
    """Refuse an export that an extension module could not offer as the file does."""
    for shape in shapes_of([export]):
        if shape.form in ("handle", "protocol", "enum", "cdata") or (
            shape.form == "record" and shape.cls is not tuple
        ):
            raise CompileError(
                f"an extension module has no class `{shape.name}`",
                "pass numbers, strings, arrays and containers of them, or use `unboxed.jit`.",
            )
    for name, parameter in inspect.signature(export.definition).parameters.items():
        if parameter.default is not parameter.empty and not _is_literal(parameter.default):
            raise CompileError(f"the default of `{name}` is not a constant", "make it `None`.")


def _is_literal(value: object) -> bool:
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        hash(value)
        copy = ast.literal_eval(repr(value))
        return bool(copy == value and type(copy) is type(value))
    return False


def extension_source(name: str, header: str, exports: list[Export], errors: list[type]) -> str:
    shapes = {_tag(shape): shape for shape in shapes_of(exports)}
    functions = [
        *(text for shape in shapes.values() for text in _conversions(name, shape)),
        *(_function(name, export) for export in exports),
    ]
    methods = (
        f'    {{"_unboxed_{e.name}", (PyCFunction)(void (*)(void))call_{e.name}, METH_FASTCALL}},'
        for e in exports
    )
    parts = {
        "HEADER": header,
        "FUNCTIONS": "\n\n".join(functions),
        "METHODS": "\n".join(methods),
        "PYTHON": ", ".join(map(str, "\n".join(_python(exports, errors)).encode())),
    }
    frame = _FRAME.read_text().replace("LIBRARY", name).split("$")
    return "".join(parts[piece] if at % 2 else piece for at, piece in enumerate(frame))


def _python(exports: list[Export], errors: list[type]) -> Iterator[str]:
    if any(shape.form == "ndarray" for shape in shapes_of(exports)):
        yield f"exec({_ARRAYS.read_text()!r}, _unboxed_arrays := {{}})"
        yield "_unboxed_new_array = _unboxed_arrays['new_array']"
    yield "_unboxed_errors = {}"
    for cls in sorted(errors, key=lambda cls: len(cls.__mro__)):
        name = cls.__name__
        if getattr(builtins, name, None) is not cls:
            bases = (f"_unboxed_errors[{b.__name__!r}]" for b in cls.__bases__ if b in errors)
            yield f"class {name}({', '.join(bases)}): pass"
        yield f"_unboxed_errors[{name!r}] = {name}"
    for export in exports:
        parameters = inspect.signature(export.definition).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        yield f"def {export.name}{bare}:\n    {export.definition.__doc__!r}"
        callee, names = f"_unboxed_{export.name}", list(export.parameters)
        shapes = enumerate(export.parameters.values())
        if kinds := {at: (dtype_of(s), rank_of(s)) for at, s in shapes if s.form == "ndarray"}:
            callee, names = "_unboxed_arrays['call_with_arrays']", [callee, repr(kinds), *names]
        yield f"    return {callee}({', '.join(names)})"


def _tag(shape: Shape) -> str:
    """Lists and tuples have one type in C, but not in Python."""
    if not shape.parts:
        return shape.name
    kind = getattr(shape.cls, "__name__", "")
    return "_".join([f"{shape.form}{len(shape.parts)}{kind}", *map(_tag, shape.parts.values())])


def _conversions(prefix: str, shape: Shape) -> list[str]:
    """`read_X` fills a C value or gives false, and `make_X` gives a new object or null."""
    written, tag = c_type(prefix, shape), _tag(shape)
    read, make = _BODIES[shape.form](prefix, shape)
    return [
        f"static bool read_{tag}(PyObject *from, {written} *to, PyObject *kept) {{{read}\n}}",
        f"static PyObject *make_{tag}(const {written} *from) {{{make}\n}}",
    ]


def _text(prefix: str, shape: Shape) -> tuple[str, str]:
    maker = "PyUnicode" if shape.cls is str else "PyBytes"
    return (
        f"\n    return (to->data = contents_of_{shape.name}(from, &to->size));",
        f"\n    return {maker}_FromStringAndSize((const char *)from->data, from->size);",
    )


def _optional(prefix: str, shape: Shape) -> tuple[str, str]:
    item = _tag(shape.item)
    return (
        f"\n    return !(to->present = from != Py_None) || read_{item}(from, &to->value, kept);",
        f"\n    return from->present ? make_{item}(&from->value) : Py_NewRef(Py_None);",
    )


def _record(prefix: str, shape: Shape) -> tuple[str, str]:
    count, parts = len(shape.parts), list(enumerate(shape.parts.values()))
    reads = (f"read_{_tag(p)}(PyTuple_GetItem(from, {at}), &to->_{at}, kept)" for at, p in parts)
    makes = (f"make_{_tag(p)}(&from->_{at})" for at, p in parts)
    return (
        f"\n    return is_tuple(from, {count}) && {' && '.join(reads)};",
        f'\n    return Py_BuildValue("({"N" * count})", {", ".join(makes)});',
    )


def _union(prefix: str, shape: Shape) -> tuple[str, str]:
    """Every member of a C union starts where the union does."""
    read, make = "", ""
    for at, part in enumerate(shape.parts.values()):
        read += f"\n    if ({_class_test(part)})"
        read += f" return to->tag = {at}, read_{_tag(part)}(from, (void *)&to->as, kept);"
        make += f"\n    if (from->tag == {at}) return make_{_tag(part)}((const void *)&from->as);"
    if shape.cls is not None:
        read += f"\n    if (from == Py_None) return to->tag = {len(shape.parts)};"
    read += '\n    return expected("a member of its union", from);'
    return read, f"{make}\n    return Py_NewRef(Py_None);"


def _class_test(shape: Shape) -> str:
    if shape.is_mapping or shape.is_set:
        return "PyDict_Check(from)" if shape.is_mapping else "PyAnySet_Check(from)"
    return _CLASS_TESTS.get(shape.cls, "PyList_Check(from) || PyTuple_Check(from)")


def _array(prefix: str, shape: Shape) -> tuple[str, str]:
    item, read = _tag(shape.item), ""
    new = f"Py{'Tuple' if shape.cls is tuple else 'List'}_New(from->count)"
    if shape.is_mapping or shape.is_set:
        wanted = "a dict" if shape.is_mapping else "a set"
        read = f"""
    if (!({_class_test(shape)})) return expected("{wanted}", from);
    if (!(from = listed(from, kept))) return false;"""
        new = "PyDict_New()" if shape.is_mapping else "PySet_New(NULL)"
        new = "PyFrozenSet_New(NULL)" if shape.cls is frozenset else new
    read += f"""
    {c_type(prefix, shape.item)} *items = room_for(from, sizeof *items, &to->count, kept);
    for (int64_t at = 0; items && at < to->count; at++)
        if (!read_{item}(item_of(from, at), &items[at], kept)) return false;
    return (to->items = items);"""
    make = f"""
    PyObject *made = {new};
    for (int64_t at = 0; made && at < from->count; at++)
        if (!set_item(made, at, make_{item}(&from->items[at]))) Py_CLEAR(made);
    return made;"""
    return read, make


def _ndarray(prefix: str, shape: Shape) -> tuple[str, str]:
    rank, size = rank_of(shape), "sizeof *from->data"
    return (
        f"\n    return (to->data = items_in(from, to->shape, {rank}));",
        f'\n    return new_ndarray(from->data, {size}, "{dtype_of(shape)}", from->shape, {rank});',
    )


_BODIES = {
    "ndarray": _ndarray,
    "text": _text,
    "optional": _optional,
    "record": _record,
    "union": _union,
    "array": _array,
}


def _function(prefix: str, export: Export) -> str:
    shapes = list(export.parameters.values())
    lines = [f"{c_type(prefix, shape)} a{at} = {{0}};" for at, shape in enumerate(shapes)]
    checks, passed, updates = [], ["library"], []
    for at, shape in enumerate(shapes):
        checks.append(f"read_{_tag(shape)}(args[{at}], &a{at}, kept)")
        if shape.cls is str:
            checks.append(f"has_no_zero(a{at}.data, a{at}.size)")
            passed.append(f"a{at}.data")
        elif shape.form == "text":
            passed += [f"a{at}.data", f"a{at}.size"]
        elif shape.form == "ndarray":  # which the library itself writes back to
            passed += [f"(void *)a{at}.data", *(f"a{at}.shape[{n}]" for n in range(rank_of(shape)))]
            continue
        elif shape.form == "array":
            passed += [f"(void *)a{at}.items", f"a{at}.count"]
        else:
            passed.append(f"&a{at}" if is_by_pointer(shape) else f"a{at}")
        if shape.is_written_back:
            size = f"sizeof *a{at}.items"
            lines.append(f"const char *old{at};")
            checks.append(f"can_change(args[{at}])")
            checks.append(f"(old{at} = copy_of(a{at}.items, a{at}.count * {size}, kept))")
            updates.append(
                f"for (int64_t at = 0; whole && at < a{at}.count; at++)\n"
                f"        if (memcmp(old{at} + at * {size}, &a{at}.items[at], {size}))\n"
                f"            whole = set_item(args[{at}], at, "
                f"make_{_tag(shape.item)}(&a{at}.items[at]));"
            )
    made = "Py_NewRef(Py_None)"
    if export.result:
        lines.append(f"{c_type(prefix, export.result)} result;")
        passed.append("&result")
        made = f"make_{_tag(export.result)}(&result)"
    changing = (f"{{args[{at}]}}, " for at, shape in enumerate(shapes) if shape.is_written_back)
    lines += [
        f"if (!has_count(count, {len(shapes)})) return NULL;",
        f"changing = (Changing[]){{{''.join(changing)}{{NULL}}}};",
        f"if (!({' && '.join(checks or ['true'])})) return NULL;",
        f"bool whole = true, failed = {prefix}_{export.name}({', '.join(passed)});",
        *updates,
        f"return !whole ? NULL : failed ? raise_error(module) : {made};",
    ]
    body = "".join(f"\n    {line}" for line in lines)
    return f"EXPORT({export.name}) {{{body}\n}}"
