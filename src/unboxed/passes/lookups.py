"""Makes one search of a table serve for the next, as in `d[k] = d.get(k, 0) + 1`.

A search is `inlined_late`, so its calls are still there to be compared. A second call with the same
arguments is dropped if nothing has been written since the first. Where only some paths have
written, as that which adds a key to a `defaultdict` has, just those search again.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from unboxed.ir import edit, graph, ops
from unboxed.ir.nodes import Block, Edge, Function, Instr, Value
from unboxed.passes.guards import identity
from unboxed.passes.unit import Unit


class _Search(NamedTuple):
    #: The first call, which dominates.
    call: Instr
    #: Gives its result, and adds any code that this needs. None once memory has been written.
    result: Callable[[], Value] | None


class _State(NamedTuple):
    #: A token that is replaced whenever memory may have been written.
    memory: object
    searches: dict[object, _Search]


def reuse_lookups(function: Function, unit: Unit) -> None:
    counts = Counter(callee for callee in function.callees() if callee.inline == "late")
    repeated = {callee for callee, count in counts.items() if count > 1 and _only_reads(callee)}
    if not repeated:
        return
    graph.sort_blocks(function)
    edges = graph.incoming(function)
    leaving: dict[Block, _State] = {}
    firsts: dict[object, Value] = {}
    equals: dict[Value, Value] = {}
    reused: dict[Value, Value] = {}
    for block in function.blocks:
        memory, searches = _entering(block, edges[block], leaving)
        for instr in block.instrs:
            key = identity(instr, [equals.get(value, value) for value in instr.args])
            if instr.op is ops.CALL and instr.attr in repeated:
                if key in searches and (result := searches[key].result):
                    reused[instr] = result()
                else:
                    searches[key] = _Search(instr, functools.partial(_itself, instr))
            elif _writes(instr):
                memory, searches = object(), _stale(searches)
            elif instr.args and not instr.edges and not instr.effects & ops.COLLECTS:
                when = memory if instr.effects & ops.READS else None
                equals[instr] = firsts.setdefault((key, when), instr)
        block.instrs = [instr for instr in block.instrs if instr not in reused]
        leaving[block] = _State(memory, searches)
    edit.substitute(function.blocks, reused)


def _itself(value: Value) -> Value:
    return value


def _stale(searches: dict[object, _Search]) -> dict[object, _Search]:
    return {key: _Search(search.call, None) for key, search in searches.items()}


def _entering(
    block: Block, sources: list[tuple[Block, Edge]], leaving: dict[Block, _State]
) -> _State:
    """Nothing is known at the top of a loop, or in a handler."""
    if not sources or any(b not in leaving or b.last.op is ops.TRY for b, _ in sources):
        return _State(object(), {})
    states = [leaving[source] for source, _ in sources]
    searches = {}
    for key, first in states[0].searches.items():
        each = [state.searches[key] for state in states if key in state.searches]
        if len(each) == len(states) and all(search.call is first.call for search in each):
            is_same = all(search.result is first.result for search in each)
            merged = functools.cache(functools.partial(_merge, block, sources, each))
            searches[key] = first if is_same else _Search(first.call, merged)
    is_unwritten = all(state.memory is states[0].memory for state in states)
    return _State(states[0].memory if is_unwritten else object(), searches)


def _merge(block: Block, sources: list[tuple[Block, Edge]], searches: list[_Search]) -> Value:
    for (source, edge), (call, result) in zip(sources, searches, strict=True):
        if result is None:
            again = Instr(ops.CALL, call.type, [*call.args], call.attr, call.site)
            source.instrs.insert(-1, again)
        edge.args.append(again if result is None else result())
    return block.add_param(searches[0].call.type)


def _only_reads(function: Function) -> bool:
    reached = graph.postorder([function], Function.callees)
    instrs = (i for callee in reached for i in callee.instrs() if i.op is not ops.CALL)
    return not any(_writes(i) or i.effects & (ops.FAILS | ops.COLLECTS) for i in instrs)


def _writes(instr: Instr) -> bool:
    """Neither comparing bytes nor keeping a string's hash in its header changes a value."""
    match instr:
        case Instr(op=ops.STORE, attr="header"):
            return False
        case Instr(op=ops.CALL_C, args=[Instr(op=ops.SYMBOL, attr="memcmp"), *_]):
            return False
    return bool(instr.effects & ops.WRITES)
