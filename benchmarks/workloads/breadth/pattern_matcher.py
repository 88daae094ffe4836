"""A regular expression parser, Thompson's construction, and a search by sets of states."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(eq=False)
class State:
    accepts: str = ""
    following: list[State] = field(default_factory=list)
    seen_at: int = -1


class Parser:
    """Each method gives the first and the last state of a fragment."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.at = 0

    def take(self, options: str) -> str:
        char = self.pattern[self.at:self.at + 1]
        if char and char in options:
            self.at += 1
            return char
        return ""

    def alternatives(self) -> tuple[State, State]:
        start, end = State(), State()
        while True:
            last = State()
            start.following.append(last)
            while self.at < len(self.pattern) and self.pattern[self.at] not in "|)":
                first, final = self.repeated()
                last.following.append(first)
                last = final
            last.following.append(end)
            if not self.take("|"):
                return start, end

    def repeated(self) -> tuple[State, State]:
        first, last = self.atom()
        start, end = State(following=[first]), State()
        last.following.append(end)
        mark = self.take("*+?")
        if mark in ("*", "+"):
            last.following.append(first)
        if mark in ("*", "?"):
            start.following.append(end)
        return start, end

    def atom(self) -> tuple[State, State]:
        if self.take("("):
            fragment = self.alternatives()
            self.take(")")
            return fragment
        if self.take("["):
            close = self.pattern.index("]", self.at)
            chars, self.at = self.pattern[self.at:close], close + 1
        else:
            chars, self.at = self.pattern[self.at], self.at + 1
        end = State()
        return State(chars, [end]), end


def reach(state: State, step: int, found: list[State]) -> None:
    if state.seen_at != step:
        state.seen_at = step
        if state.accepts:
            found.append(state)
        else:
            for other in state.following:
                reach(other, step, found)


def count_matches(pattern: str, text: str) -> int:
    start, end = Parser(pattern).alternatives()
    current: list[State] = []
    count = 0
    for step, char in enumerate(text):
        reach(start, step, current)
        moved: list[State] = []
        for state in current:
            if char in state.accepts:
                reach(state.following[0], step + 1, moved)
        count += end.seen_at == step + 1
        current = moved
    return count


def run(n: int) -> int:
    seed, letters = 1, []
    for _ in range(1000 * n):
        seed = (seed * 1103515245 + 12345) % 2147483648
        letters.append("acgt"[seed >> 16 & 3])
    text = "".join(letters)
    patterns = ["agggtaaa|tttaccct", "[cgt]gg(ta)+a?", "(a|c)*gt(ac|ca)+t", "a[act]*ggg"]
    return sum(count_matches(pattern, text) for pattern in patterns)
