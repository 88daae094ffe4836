"""Python code that runs in the middle of a compiled call: signal handlers and streams."""

import contextlib
import re
import signal

import numpy as np
import pytest

import unboxed


@contextlib.contextmanager
def handling(handler, interval=0.0):
    before = signal.signal(signal.SIGVTALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.005, interval)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class State:
    def __init__(self):
        self.stop, self.turns, self.log, self.table, self.last = 0, 0, [0], {"a": 1}, None


limit = halt = 0


def work(state, flags, turns):
    global limit
    limit += 0
    state.log.append(1)
    state.last = State()
    while not (state.stop or limit or halt or flags[0]) and len(state.table) and turns:
        state.turns += 1
        turns -= 1
    del state.last.stop
    state.last.log.append(2)
    return len(state.log)


compiled_work = unboxed.jit(work)
CHANGES = {
    "attribute": (lambda state, _: setattr(state, "stop", 7), lambda state, _: state.stop == 7),
    "list": (lambda state, _: state.log.append(9), lambda state, _: state.log == [0, 1, 9]),
    "dict": (lambda state, _: state.table.clear(), lambda state, _: not state.table),
    "variable": (lambda *_: globals().update(limit=3), lambda *_: limit == 3),
    "constant": (lambda *_: globals().update(halt=3), lambda *_: halt == 3),
    "array": (lambda _, flags: flags.fill(1), lambda _, flags: flags[0] == 1),
}


@pytest.mark.parametrize("place", CHANGES)
def test_a_change_by_a_handler_ends_the_call_and_loses_nothing(place):
    change, is_kept = CHANGES[place]
    state, flags, seen = State(), np.zeros(1), []
    compiled_work(State(), flags, 0)
    try:
        with handling(lambda: (seen.append(state.turns), change(state, flags))):
            with pytest.raises(RuntimeError, match="signal handler"):
                compiled_work(state, flags, -1)
        assert is_kept(state, flags) and state.log[:2] == [0, 1]
        assert state.turns == seen[0] > 0
    finally:
        globals().update(limit=0, halt=0)


def test_a_handler_sees_the_progress_and_may_change_what_the_call_does_not_use():
    state, flags, turns = State(), np.zeros(1), 1
    compiled_work(State(), flags, 0)
    state.seen = ()
    with handling(lambda: setattr(state, "seen", (*state.seen, state.turns)), 0.005):
        while len(state.seen) < 3:
            state.turns, state.seen, turns = 0, (), turns * 4
            compiled_work(state, flags, turns)
    assert 0 < state.seen[1] < turns == state.turns
    assert state.last.log == [0, 2] and not hasattr(state.last, "stop")


def in_parallel(state, sums, turns):
    state.log.append(1)
    for at in unboxed.prange(len(sums)):
        left = turns
        while left and not state.stop:
            sums[at] = sums[at] * 0.5 + 1.0
            left -= 1


def test_a_change_by_a_handler_ends_a_parallel_loop():
    compiled, state, seen = unboxed.jit(in_parallel), State(), []
    compiled(state, np.zeros(4), 0)
    with handling(lambda: seen.append(1), 0.005):
        while not seen:
            compiled(state, np.zeros(4), 3_000_000)
    with handling(lambda: setattr(state, "stop", 7)), pytest.raises(RuntimeError, match="handler"):
        compiled(state, np.zeros(4), -1)
    assert state.stop == 7


def wait_for(flags, stop, turns):
    total = 0.0
    while turns and not (flags[0] or stop[0]):
        total, turns = total * 0.5 + turns, turns - 1
    return total


@pytest.mark.thorough
def test_a_change_by_a_handler_ends_a_call_that_has_released_the_gil():
    compiled, flags, stop, seen = unboxed.jit(wait_for, nogil=True), np.zeros(1), [0], []
    compiled(flags, stop, 0)
    with handling(lambda: seen.append(1), 0.005):
        compiled(flags, stop, 50_000_000)
    for change in (lambda: flags.fill(1), lambda: stop.insert(0, 1)):
        flags.fill(0)
        with handling(change), pytest.raises(RuntimeError, match="handler"):
            compiled(flags, stop, 1 << 30)
    assert seen and stop == [1, 0]


def wait_in_parallel(flags, sums, turns):
    for at in unboxed.prange(len(sums)):
        left = turns
        while left and not flags[-1]:
            sums[at] = sums[at] * 0.5 + left
            left -= 1


@pytest.mark.thorough
@pytest.mark.parametrize(("size", "threads"), [(1, 3), (3_000_000, 1)])
def test_a_write_to_any_buffer_is_noticed(size, threads):
    compiled, flags, seen = unboxed.jit(wait_in_parallel), np.zeros(size, np.int64), []
    unboxed.set_num_threads(threads)
    try:
        compiled(flags, np.zeros(4), 0)
        with handling(lambda: seen.append(1), 0.005):  # the team's own writes are no change
            while len(seen) < 5:
                compiled(flags, np.zeros(4), 3_000_000)
        with handling(lambda: flags.fill(1)), pytest.raises(RuntimeError, match="handler"):
            compiled(flags, np.zeros(4), 1 << 30)
    finally:
        unboxed.set_num_threads(None)


def guarded(state):
    try:
        while state.stop != 2:
            state.turns += 1
    except TimeoutError:
        return state.stop


def test_compiled_code_catches_a_handlers_exception_only_if_it_has_seen_every_change():
    def expire(stop):
        state.stop = stop
        raise TimeoutError

    compiled, state = unboxed.jit(guarded), State()
    state.stop = 2
    compiled(state)
    state.stop = 0
    with handling(lambda: expire(0)):
        assert compiled(state) == 0
    with handling(lambda: expire(1)), pytest.raises(RuntimeError, match="signal handler"):
        compiled(state)
    assert state.stop == 1
    compiled_work(State(), np.zeros(1), 0)
    state = State()
    with handling(lambda: expire(1)), pytest.raises(TimeoutError):
        compiled_work(state, np.zeros(1), -1)
    assert state.stop == 1 and state.turns > 0


def test_a_stream_of_the_users_sees_and_changes_the_calls_data():
    scope = {}
    exec("class Stream:\n def write(self, text): self.lines.append(len(self.lines))", scope)

    @unboxed.jit
    def talk(lines):
        lines.append(-1)
        print("hello")
        lines.append(-len(lines))

    stream = scope["Stream"]()
    talk([])
    stream.lines = []
    with contextlib.redirect_stdout(stream):
        talk(stream.lines)
    assert stream.lines == [-1, 1, -2]


def test_a_handler_is_noticed_while_the_library_is_in_cpython():
    @unboxed.jit
    def match(state):
        while not state.stop:
            state.turns += bool(re.search("b$", "a" * 100))
            print(end="")

    state = State()
    state.stop = 1
    match(state)
    state.stop = 0
    with handling(lambda: setattr(state, "stop", 2)), pytest.raises(RuntimeError, match="handler"):
        match(state)
    assert state.stop == 2


@pytest.mark.parametrize("parameters", ["number, frame", "*details"])
def test_so_is_a_handler_from_an_installed_package(parameters):
    @unboxed.jit
    def match(state, text):
        while not state.stop:
            re.search("a*b", text)

    state = State()
    state.stop, scope = 1, {"state": state}
    match(state, "")
    state.stop = 0
    exec(compile(f"def stop({parameters}): state.stop = 2", "site-packages/a.py", "exec"), scope)
    with handling(None), pytest.raises(RuntimeError, match="handler"):
        signal.signal(signal.SIGVTALRM, scope["stop"])
        match(state, "a" * 20_000)
