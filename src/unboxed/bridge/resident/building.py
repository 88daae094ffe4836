"""Compiles the program of a home: an entry point for each call so far, and three for handles."""

from __future__ import annotations

from unboxed import host
from unboxed.bridge.cache.recorder import record
from unboxed.bridge.compiler import built_from, root, root_for
from unboxed.bridge.program import Built, Call, Options
from unboxed.bridge.resident.home import as_one_call
from unboxed.errors import CompileError
from unboxed.frontend.bindings import Binding
from unboxed.frontend.compile import compile_program
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.program import Program, Specialisation
from unboxed.layouts.heap import CONTEXT
from unboxed.lib.boundary.functions import CallLessons
from unboxed.lib.boundary.generators import reachable
from unboxed.lib.boundary.residents import access, reach, recall, visit
from unboxed.syntax.constructors import order_of_setting
from unboxed.types import UNSET, Instance, Type


def build_home(calls: list[Call], rebound: list[tuple[object, str]]) -> Built:
    """The program. Its last object lists the fields of each class that may be in the heap, and
    those classes come before it, in reverse."""
    chosen: list[Specialisation] = []

    def entries(program: Program) -> list[Specialisation]:
        chosen[:] = [root_for(program, visit, call, at) for at, call in enumerate(calls)]
        chosen.extend(root(program, function) for function in (reach, access, recall))
        program.solve(chosen)
        # An object can stay in native memory alone only if all of its attributes are there.
        for instance in _objects(program):
            for name in order_of_setting(instance.cls):
                instance.field(name)
        return list(dict.fromkeys(chosen))

    lessons = CallLessons(variable={Binding(*binding) for binding in rebound}, is_at_home=True)
    program, module = compile_program(entries, lessons)
    objects = _objects(program)
    residents = [instance.cls for instance in objects if instance.cls in host.RESIDENT_CLASSES]
    if set(_gathered(program, "callouts")) - {CONTEXT} or _gathered(program, "generators"):
        raise CompileError("Python would run while the heap is in use")
    if len(set(residents)) < len(residents):
        raise CompileError("a generic class has several layouts")
    fields: dict[type, list[str]] = {}
    settable: dict[type, list[str]] = {}
    for instance in objects:
        known = fields.get(instance.cls, instance.fields)
        fields[instance.cls] = names = [name for name in known if name in instance.fields]
        settable[instance.cls] = [name for name in names if instance.fields[name].type != UNSET]
    table = tuple(f"{' '.join(fields[cls])}|{' '.join(settable[cls])}" for cls in fields)
    exports = tuple(f"unboxed_{found.function.name}" for found in chosen)
    options = Options(fastmath=all(call.options.fastmath for call in calls))
    built = built_from(program, module, options)
    built = built._replace(exports=exports, objects=(*built.objects, *reversed(fields), table))
    record(as_one_call(calls), built, program.variables.values())
    return built


def _gathered(program: Program, name: str) -> list[Type]:
    return program.gathered.get(name, ([],))[0]


def _objects(program: Program) -> list[Instance]:
    """The types of the user's objects that a resident instance may hold, itself among them."""
    found = dict.fromkeys(reachable(_gathered(program, "residents")))
    return [instance for instance in found if not is_builtin(instance.cls)]
