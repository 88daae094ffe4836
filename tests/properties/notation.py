"""A table is lines of Python, called rows, and a pool of values for each variable that they use.

math.`sin cos`(x)        one row for each word between backticks, which may span lines
xs[i] = j; xs.pop()      statements may come first, and the last expression is the result
np.exp(a)  # close       notes, which are:

close       floats may differ in their last places
overflows   an int may leave 64 bits on the way to a result that fits
raises      no call succeeds
3.12        the first Python that has it
"""

import ast
import itertools
import random
import re
import sys
from dataclasses import dataclass, field
from functools import cached_property

_LINE = re.compile(r"(?=\S)(?:[^`\n]|`[^`]*`)+")


@dataclass(frozen=True)
class Row:
    text: str
    notes: tuple[str, ...]
    variables: tuple[str, ...]

    def definition(self, name):
        """A function of its variables, on one line."""
        body = ast.parse(self.text).body
        if isinstance(body[-1], ast.Expr):
            body[-1] = ast.Return(body[-1].value)
        return f"def {name}({', '.join(self.variables)}): {'; '.join(map(ast.unparse, body))}"


@dataclass
class Table:
    name: str
    text: str
    pools: dict
    #: How many times each row is called.
    calls: int = 200
    #: "default" and "thorough" are the two sets of tests. "long" runs only from the command line.
    tier: str = "thorough"
    #: Whether every row is written to succeed on these pools, unless it is noted as raising.
    must_succeed: bool = True
    _drawn: dict = field(default_factory=dict)

    @cached_property
    def rows(self):
        rows = []
        for line in _LINE.findall(self.text):
            pattern, _, notes = line.partition("  # ")
            if all(sys.version_info >= (3, int(n)) for n in re.findall(r"3\.(\d+)", notes)):
                rows += [Row(t, tuple(notes.split()), self._used_in(t)) for t in _expanded(pattern)]
        return rows

    def _used_in(self, text):
        names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        return tuple(sorted(names & self.pools.keys()))

    def arguments(self, row, seed=0, count=None):
        """For each call, the source of a tuple of arguments. Rows with the same variables share."""
        key = row.variables, seed, count
        if key not in self._drawn:
            pools = [self.pools[name] for name in row.variables]
            calls = _draw(pools, count or self.calls, random.Random(f"{self.name} {key}"))
            self._drawn[key] = [*dict.fromkeys(f"({''.join(f'{v}, ' for v in c)})" for c in calls)]
        return self._drawn[key]


def _expanded(pattern):
    parts = pattern.split("`")
    choices = [part.split() if at % 2 else [part] for at, part in enumerate(parts)]
    return map("".join, itertools.product(*choices))


def _draw(pools, count, rng):
    """Every mix of edges if there are few enough, and then values at random."""
    yield from itertools.islice(mixes := itertools.product(*(p.edges for p in pools)), 1)
    if len(rest := [*itertools.islice(mixes, 2 * count)]) < 2 * count:
        yield from rest
    for _ in range(count):
        theme = rng.getrandbits(32)
        yield [pool.draw(rng, theme) for pool in pools]
