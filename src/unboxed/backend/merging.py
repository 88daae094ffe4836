"""Gives one body to functions that differ only in what kinds of object they make and touch.

Each list or dict in a program has a type of its own, so the code that grows one comes many times.
A header that differs becomes a parameter, and each function becomes a call that passes its own.

The shared body keeps the memory regions of one of them. That is sound because they all divide their
accesses among regions in the same way, and no access moves out of the body. Those of a callee may
move into it, so the regions that callees touch must be the very same.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from unboxed.ir.graph import postorder

#: A shorter function costs LLVM little more than the call that would replace it.
_FEWEST_LINES = 30

_HEAD = re.compile(
    r'define internal fastcc (?P<result>[^@]*) (?P<name>@"[^"]*")\((?P<params>.*)\) (?P<rest>.*)\n'
)
_HEADER = re.compile(r"(?m)(?<=^  store i64 )\d+(?=, ptr %v\d+, !tbaa )")
_NAMED = re.compile(r'@"[^"]*"|@unboxed_[\w.]+|!tbaa !\d+|!llvm.loop !\d+')


class _Definition(NamedTuple):
    at: int
    head: re.Match[str]
    body: str
    headers: tuple[str, ...]


def merge_alike(texts: list[str]) -> list[str]:
    """Takes the text of each function of a module, and gives those that replace them."""
    merged, names = list(texts), []
    for group in _groups(texts):
        names.append(f'@"shared.{group[0].head["name"][2:]}')
        merged.append(_share(group, names[-1], merged))
    if names:  # or LLVM might move a load from one into its callers
        used = f"[{len(names)} x ptr] [{', '.join(f'ptr {name}' for name in names)}]"
        merged.append(f'@llvm.compiler.used = appending global {used}, section "llvm.metadata"')
    return merged


def _groups(texts: list[str]) -> list[list[_Definition]]:
    # Each function's own name comes first, and then its callees and its regions.
    mentions = {found[0]: found[1:] for found in map(_NAMED.findall, texts)}
    groups: dict[tuple[str, ...], list[_Definition]] = defaultdict(list)
    for at, text in enumerate(texts):
        head = _HEAD.match(text)
        if head and "noinline" in head["rest"] and text.count("\n") >= _FEWEST_LINES:
            callees = [name for name in mentions[head["name"]] if name.startswith("@")]
            below = postorder(callees, lambda name: list(mentions.get(name, ())))
            body = text[head.end() :]
            key = *head.group("result", "params", "rest"), _pattern(body, set(below))
            groups[key].append(_Definition(at, head, body, tuple(_HEADER.findall(body))))
    return [group for group in groups.values() if len(group) > 1]


def _pattern(body: str, fixed: set[str]) -> str:
    """The text without its headers, and with other regions and loops numbered as they appear."""
    numbers: dict[str, int] = {}

    def rename(match: re.Match[str]) -> str:
        name = match[0]
        return name if name in fixed else f"#{numbers.setdefault(name, len(numbers))}"

    return _NAMED.sub(rename, _HEADER.sub("", body))


def _share(group: list[_Definition], name: str, texts: list[str]) -> str:
    """Turn each member's text into a call of `name`, and give the definition of that."""
    _, head, body, headers = group[0]
    result, params = head.group("result", "params")
    varying = [n for n in range(len(headers)) if any(m.headers[n] != headers[n] for m in group)]
    for member in group:
        arguments = params + "".join(f", i64 {member.headers[n]}" for n in varying)
        call = f"call fastcc {result} {name}({arguments})"
        code = f"{call}\n  ret void" if result == "void" else f"%v = {call}\n  ret {result} %v"
        start = f"define internal fastcc {result} {member.head['name']}({params})"
        texts[member.at] = f"{start} nounwind alwaysinline {{\n  {code}\n}}"
    operands = (f"%header{n}" if n in varying else header for n, header in enumerate(headers))
    params += "".join(f", i64 %header{n}" for n in varying)
    body = _HEADER.sub(lambda _: next(operands), body)
    return f"define internal fastcc {result} {name}({params}) {head['rest']}\n{body}"
