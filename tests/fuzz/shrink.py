"""Makes a failing program smaller, one edit of its syntax tree at a time."""

import ast
import copy
from collections import Counter

_ENTRY_POINTS = ("main", "calls")
_BODIES = ("body", "orelse", "finalbody")


def shrink(source, still_fails):
    """The smallest program found on which `still_fails(source)` holds."""
    tree, tried = ast.parse(source), {source}
    progress = True
    while progress:
        progress = False
        for edits in (_fewer_calls, _fewer_statements, _fewer_parameters, _simpler_expressions):
            at = 0
            while at < sum(1 for _ in edits(tree)):
                smaller = copy.deepcopy(tree)
                list(edits(smaller))[at]()
                text = _source_of(smaller)
                if text and text not in tried and (tried.add(text) or still_fails(text)):
                    tree, source, progress = ast.parse(text), text, True
                else:
                    at += 1
    return source


def without_line(source, line):
    """The program less the innermost statement on this line, or None if it cannot do without."""
    tree = ast.parse(source)
    holders = [
        (body, statement)
        for body in _bodies(tree)
        for statement in body
        if statement.lineno <= line <= statement.end_lineno
    ]
    if not holders or isinstance(holders[-1][1], ast.FunctionDef | ast.ClassDef):
        return None
    _splice(*holders[-1], [])
    return _source_of(tree)


def without_unused(tree):
    """Drop the imports, definitions and methods that nothing names."""
    while True:
        mentions = _mentions(tree)
        unused = [
            (body, statement)
            for body in (tree.body, *(n.body for n in tree.body if isinstance(n, ast.ClassDef)))
            for statement in body
            if (names := _defined_by(statement))
            and not any(name in _ENTRY_POINTS or name.startswith("__") for name in names)
            and not names & (mentions - _mentions(statement)).keys()
        ]
        if not unused:
            return tree
        for body, statement in unused:
            _splice(body, statement, [])


def _mentions(tree):
    return Counter(getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(tree))


def _defined_by(statement):
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    return {statement.name} if isinstance(statement, ast.FunctionDef | ast.ClassDef) else set()


def _source_of(tree):
    try:
        text = ast.unparse(without_unused(ast.fix_missing_locations(tree))) + "\n"
        compile(text, "<shrunk>", "exec")
    except (SyntaxError, ValueError):
        return None
    return text


def _function(tree, name):
    return next(node for node in tree.body if getattr(node, "name", "") == name)


def _calls(tree):
    return _function(tree, "calls").body[0].value.elts


def _bodies(tree):
    """Every list of statements inside a definition but `calls`, outer ones first."""
    for definition in tree.body:
        if getattr(definition, "name", "calls") != "calls":
            for node in ast.walk(definition):
                for name in _BODIES:
                    if isinstance(body := getattr(node, name, None), list) and body:
                        yield body


def _splice(body, statement, replacement):
    at = body.index(statement)
    body[at : at + 1] = replacement or [ast.Pass()] * (len(body) == 1)


def _edit(function, *args):
    return lambda: function(*args)


def _fewer_calls(tree):
    calls = _calls(tree)
    if len(calls) > 1:
        yield _edit(calls.__delitem__, slice(len(calls) // 2, None))
        yield _edit(calls.__delitem__, slice(len(calls) // 2))
        for call in calls:
            yield _edit(calls.__setitem__, slice(None), [call])


def _fewer_statements(tree):
    def size(place):
        return -sum(1 for _ in ast.walk(place[1]))

    places = [(body, statement) for body in _bodies(tree) for statement in body]
    for body, statement in sorted(places, key=size):
        yield _edit(_splice, body, statement, [])
        if isinstance(statement, ast.FunctionDef):
            continue
        for name in _BODIES:
            if inner := getattr(statement, name, None):
                yield _edit(_splice, body, statement, inner)
                if name != "body":
                    yield inner.clear
        for clauses in (getattr(statement, name, []) for name in ("handlers", "cases")):
            for clause in clauses * (len(clauses) > 1):
                yield _edit(clauses.remove, clause)


def _fewer_parameters(tree):
    parameters = _function(tree, "main").args.args

    def remove(at):
        for items in (parameters, *(call.elts for call in _calls(tree))):
            del items[at]

    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for at, parameter in enumerate(parameters):
        if parameter.arg not in used:
            yield _edit(remove, at)


def _simpler_expressions(tree):
    for definition in tree.body:
        if getattr(definition, "name", "calls") == "calls":
            continue
        for parent in ast.walk(definition):
            for name, value in ast.iter_fields(parent):
                for at, node in enumerate(value if isinstance(value, list) else [value]):
                    for simpler in _simpler(node) if name not in ("func", "decorator_list") else ():
                        if isinstance(value, list):
                            yield _edit(value.__setitem__, at, simpler)
                        else:
                            yield _edit(setattr, parent, name, simpler)
            if isinstance(parent, ast.Tuple | ast.List) and isinstance(parent.ctx, ast.Load):
                for item in parent.elts:
                    yield _edit(parent.elts.remove, item)


def _simpler(node):
    if not isinstance(node, ast.expr) or isinstance(node, ast.Name | ast.Constant | ast.Slice):
        return []
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        return []
    parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [ast.Constant(1), *(part for part in parts if isinstance(part, ast.expr))]
