"""Disjoint sets: site percolation on a grid, and Kruskal's spanning tree of its edges."""

from __future__ import annotations

import random


class DisjointSets:
    def __init__(self, size: int) -> None:
        self.parent = list(range(size))
        self.size = [1] * size
        self.count = size

    def find(self, x: int) -> int:
        if self.parent[x] != x:
            self.parent[x] = self.find(self.parent[x])
        return self.parent[x]

    def union(self, a: int, b: int) -> bool:
        a, b = self.find(a), self.find(b)
        if a == b:
            return False
        if self.size[a] < self.size[b]:
            a, b = b, a
        self.parent[b] = a
        self.size[a] += self.size[b]
        self.count -= 1
        return True

    def connected(self, a: int, b: int) -> bool:
        return self.find(a) == self.find(b)


def percolate(side: int, rng: random.Random) -> int:
    """How many sites are open when the top first connects to the bottom."""
    sets = DisjointSets(side * side + 2)
    top, bottom = side * side, side * side + 1
    is_open = [[False] * side for _ in range(side)]
    sites = [(row, col) for row in range(side) for col in range(side)]
    rng.shuffle(sites)
    for opened, (row, col) in enumerate(sites, 1):
        is_open[row][col] = True
        here = row * side + col
        if row == 0:
            sets.union(here, top)
        if row == side - 1:
            sets.union(here, bottom)
        for r, c in [(row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)]:
            if 0 <= r < side and 0 <= c < side and is_open[r][c]:
                sets.union(here, r * side + c)
        if sets.connected(top, bottom):
            return opened
    return len(sites)


def spanning_weight(side: int, rng: random.Random) -> int:
    edges = []
    for node in range(side * side):
        if node % side < side - 1:
            edges.append((int(rng.random() * 1000), node, node + 1))
        if node + side < side * side:
            edges.append((int(rng.random() * 1000), node, node + side))
    sets = DisjointSets(side * side)
    return sum(weight for weight, a, b in sorted(edges) if sets.union(a, b))


def run(n: int) -> int:
    rng = random.Random(11)
    return sum(percolate(150, rng) + spanning_weight(50, rng) for _ in range(n))
