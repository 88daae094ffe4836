"""DPLL with unit propagation on random three-literal formulas."""

import random
from collections import defaultdict


class Solver:
    def __init__(self, variables, clauses):
        self.clauses = clauses
        self.values = [None] * (variables + 1)
        self.trail = []
        self.decisions = 0
        self.occurs = defaultdict(list)
        for clause in clauses:
            for literal in clause:
                self.occurs[literal].append(clause)

    def value(self, literal):
        known = self.values[abs(literal)]
        return None if known is None else known == (literal > 0)

    def assume(self, first):
        pending = [first]
        while pending:
            literal = pending.pop()
            if self.value(literal) is False:
                return False
            if self.value(literal):
                continue
            self.values[abs(literal)] = literal > 0
            self.trail.append(abs(literal))
            for clause in self.occurs[-literal]:
                if any(self.value(other) for other in clause):
                    continue
                free = [other for other in clause if self.value(other) is None]
                if not free:
                    return False
                if len(free) == 1:
                    pending.append(free[0])
        return True

    def solve(self):
        free = [v for v in range(1, len(self.values)) if self.values[v] is None]
        if not free:
            return True
        variable = max(free, key=lambda v: len(self.occurs[v]) * len(self.occurs[-v]))
        for literal in (variable, -variable):
            self.decisions += 1
            mark = len(self.trail)
            if self.assume(literal) and self.solve():
                return True
            while len(self.trail) > mark:
                self.values[self.trail.pop()] = None
        return False


def run(n):
    rng = random.Random(21)
    checksum = 0
    for _ in range(n):
        clauses = [[v if rng.random() < 0.5 else -v for v in rng.sample(range(1, 61), 3)] for _ in range(255)]
        solver = Solver(60, clauses)
        checksum += 1000 * solver.solve() + solver.decisions
    return checksum
