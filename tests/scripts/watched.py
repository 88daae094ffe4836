"""Spends its time on one line, for gdb and perf to find."""

import sys

import unboxed


def step(state):
    return (state * state + 12345) % 1_000_003 + state // 7  # the hot line


def walk(turns):
    state = 1
    for _ in range(turns):
        state = step(state)  # the caller's line
    return state


print(unboxed.jit(walk)(int(sys.argv[1])))
