"""The three functions that `passes.autodiff` rewrites. Each takes a body with no arguments."""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library import checkpoints, copies, tapes
from unboxed.derivatives.library.marks import ask_forward, ask_record, ask_replay
from unboxed.frontend.registry import Known, outlined
from unboxed.layouts.heap import FOREIGN
from unboxed.runtime.machine import bitcast
from unboxed.runtime.reflection import type_of


@outlined
def _run(body: Any) -> Any:
    return body()


@outlined
def _tools(tape: Any, with_checkpoints: Known) -> None:
    """Never runs. It has the tools compiled for the types that generated code passes."""
    tapes.take(tape, 0, 0)
    tapes.shadow_memory(tape, 0)
    tapes.find_shadow(tape, tape.held)
    tapes.add_shadow(tape, tape.held, tape.held)
    tapes.shadow_foreign(tape, bitcast(tape.held, FOREIGN), 0)
    copies.note_global(copies.new_watch(), tape.held)
    copies.note_callee(copies.new_watch(), tape.frame, False)
    copies.check_unshared(tape.held)
    copies.check_unrelated(tape.held, tape.held)
    if with_checkpoints:
        tapes.fetch_frames(tape.frame, 0, 0)
        pace = checkpoints.start_loop(tape)
        checkpoints.note_root(tape, tape.held, False)
        checkpoint, _ = checkpoints.begin_segment(tape, pace)
        checkpoints.end_segment(tape, pace, checkpoint)
        checkpoints.rewind(tape, checkpoint)
        checkpoints.hand_on_adjoints(tape, checkpoint)
        checkpoints.release(tape, checkpoint)
        checkpoints.put_back(tape)


@outlined
def run_forward(tape: Any, body: Any, lanes: Known) -> Any:
    ask_forward(lanes, True, False, type_of(body))
    _tools(tape, False)
    return _run(body)


@outlined
def record(tape: Any, body: Any, lanes: Known, once: Known) -> Any:
    ask_record(lanes, once, False, type_of(body))
    _tools(tape, True)
    return _run(body)


@outlined
def replay(tape: Any, body_type: Any, lanes: Known, once: Known) -> None:
    ask_replay(lanes, once, False, body_type)


@outlined
def record_thread(tape: Any, body: Any) -> Any:
    ask_record(1, True, True, type_of(body))
    _thread_tools(tape)
    return _run(body)


@outlined
def replay_thread(tape: Any, body_type: Any) -> None:
    ask_replay(1, True, True, body_type)


@outlined
def _thread_tools(tape: Any) -> None:
    tapes.take(tape, 0, 0)
    tapes.shadow_memory(tape, 0)
