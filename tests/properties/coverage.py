"""Which of the library's declarations no row uses. The rows are run in CPython to find out."""

import ast
import importlib
import re
import warnings

from oracle import load

from properties import scope
from properties.driver import made
from properties.outcomes import Outcome
from unboxed.frontend.lookup import lookup
from unboxed.frontend.registry import replacement_for


class _Watch(ast.NodeTransformer):
    def visit_Attribute(self, node):
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node = ast.Call(ast.Name("_get", ast.Load()), [node.value, ast.Constant(node.attr)], [])
        return node

    def visit_Name(self, node):
        is_read = isinstance(node.ctx, ast.Load)
        return ast.Call(ast.Name("_saw", ast.Load()), [node], []) if is_read else node


def _used_by(tables):
    """The ids of the values and the declarations that the rows reach."""
    used = {}

    def saw(value):
        classes = (value if isinstance(value, type) else type(value)).__mro__
        used.update({id(part): part for part in (value, replacement_for(value), *classes)})
        return value

    def get(owner, name):
        found = lookup(owner if isinstance(owner, type) else type(owner), name)
        if found:
            used[id(found.value)] = found.value
        return saw(getattr(saw(owner), name))

    namespace = vars(scope) | {"_saw": saw, "_get": get}
    for table in tables:
        for row in table.rows if table.tier != "long" else ():
            tree = ast.fix_missing_locations(_Watch().visit(ast.parse(row.definition("row"))))
            exec(compile(tree, "<row>", "exec"), namespace)
            for source in table.arguments(row, count=20):
                if Outcome(namespace["row"], made(source)).error is None:
                    break
    return used


def _declared():
    """The name of each thing on the page of what is supported, and the object to look for."""
    for section in load("scripts/supported.py").page().split("\n## ")[1:]:
        title, functions, *classes = section.split("\n\n")
        if title.startswith("`unboxed"):  # these have no counterpart, and tests of their own
            continue
        module = importlib.import_module(title.strip("`"))
        for name in _quoted(functions):
            yield f"{module.__name__}.{name}", getattr(module, name)
        for line in "".join(classes).splitlines()[2:]:
            owners, methods = map(_quoted, line.split("|")[1:3])
            for owner in owners:
                for name in methods:
                    yield f"{owner}.{name}", lookup(getattr(module, owner), name).value


def _quoted(text):
    return re.findall(r"`(\w+)`", text)


def missing(tables):
    declared = list(_declared())  # which loads the library
    with warnings.catch_warnings(action="ignore"):
        used = _used_by(tables)
    return [name for name, value in declared if id(value) not in used]
