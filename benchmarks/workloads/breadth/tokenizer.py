"""A hand-written lexer for a small C-like language, and some statistics of its tokens."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import Iterator

KEYWORDS = {"if", "else", "while", "return", "let", "fn", "true", "false"}
PAIRS = ("==", "!=", "<=", ">=", "&&", "||", "->", "+=")
ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
TEMPLATE = """
// step {i} of the pipeline
fn stage_{i}(input, limit) -> float {{
    let total_{j} = {i}.25;
    while (input <= limit && total_{j} != {k}) {{
        if (input % {j} == 0 || false) {{ total_{j} += weights[input] * 3.5; }}
        else {{ log("skipped \\"{k}\\"\\n", input); }}
        input += 1;
    }}
    return total_{j} / (limit - {k});
}}
"""


class Kind(Enum):
    NAME = auto()
    KEYWORD = auto()
    NUMBER = auto()
    STRING = auto()
    OPERATOR = auto()


@dataclass
class Token:
    kind: Kind
    text: str
    line: int
    column: int


class LexError(Exception):
    pass


class Lexer:
    def __init__(self, source: str) -> None:
        self.source = source
        self.pos = 0
        self.line = 1
        self.column = 1

    def peek(self, ahead: int = 0) -> str:
        index = self.pos + ahead
        return self.source[index] if index < len(self.source) else ""

    def advance(self) -> str:
        char = self.source[self.pos]
        self.pos += 1
        if char == "\n":
            self.line += 1
            self.column = 1
        else:
            self.column += 1
        return char

    def string(self) -> str:
        self.advance()
        text = ""
        while self.peek() != '"':
            if not self.peek():
                raise LexError(f"unterminated string on line {self.line}")
            char = self.advance()
            text += ESCAPES[self.advance()] if char == "\\" else char
        self.advance()
        return text

    def tokens(self) -> Iterator[Token]:
        while self.pos < len(self.source):
            char, start, line, column = self.peek(), self.pos, self.line, self.column
            if char.isspace():
                self.advance()
            elif self.source.startswith("//", self.pos):
                while self.peek() not in ("\n", ""):
                    self.advance()
            elif char.isalpha() or char == "_":
                while self.peek().isalnum() or self.peek() == "_":
                    self.advance()
                word = self.source[start:self.pos]
                yield Token(Kind.KEYWORD if word in KEYWORDS else Kind.NAME, word, line, column)
            elif char.isdigit():
                while self.peek().isdigit() or (self.peek() == "." and self.peek(1).isdigit()):
                    self.advance()
                yield Token(Kind.NUMBER, self.source[start:self.pos], line, column)
            elif char == '"':
                yield Token(Kind.STRING, self.string(), line, column)
            elif char + self.peek(1) in PAIRS:
                yield Token(Kind.OPERATOR, self.advance() + self.advance(), line, column)
            elif char in "+-*/%=<>(){}[],;!":
                yield Token(Kind.OPERATOR, self.advance(), line, column)
            else:
                raise LexError(f"unexpected {char!r} at {line}:{column}")


def run(n: int) -> int:
    source = "".join(TEMPLATE.format(i=i, j=i % 17 + 1, k=i * 37 % 1000) for i in range(200))
    checksum = 0
    for _ in range(n):
        tokens = list(Lexer(source).tokens())
        names = Counter(token.text for token in tokens if token.kind is Kind.NAME)
        numbers = sum(float(token.text) for token in tokens if token.kind is Kind.NUMBER)
        depth = deepest = 0
        for token in tokens:
            if token.kind is Kind.OPERATOR:
                depth += (token.text == "{") - (token.text == "}")
                deepest = max(deepest, depth)
        checksum += len(names) + names["input"] + int(numbers) + deepest + tokens[-1].line
    return checksum
