"""Recursion with and without memory: queens, partitions, Collatz chains, and a subset tour."""

import math
from functools import lru_cache


def queens(size, placed=()):
    row = len(placed)
    if row == size:
        return 1
    return sum(
        queens(size, placed + (col,))
        for col in range(size)
        if all(col != c and abs(col - c) != row - r for r, c in enumerate(placed))
    )


def count_partitions(total):
    @lru_cache(maxsize=None)
    def ways(left, largest):
        if left == 0:
            return 1
        if left < 0 or largest == 0:
            return 0
        return (ways(left - largest, largest) + ways(left, largest - 1)) % 1_000_000_007

    return ways(total, total)


def chain_length(start, memo):
    if start not in memo:
        memo[start] = 1 + chain_length(3 * start + 1 if start % 2 else start // 2, memo)
    return memo[start]


def shortest_tour(cities):
    dist = [[round(math.hypot(ax - bx, ay - by)) for bx, by in cities] for ax, ay in cities]
    everyone = (1 << len(cities)) - 1
    memo = {}

    def visit(city, seen):
        if seen == everyone:
            return dist[city][0]
        if (city, seen) in memo:
            return memo[city, seen]
        best = math.inf
        for other in range(len(cities)):
            if not seen & (1 << other):
                best = min(best, dist[city][other] + visit(other, seen | 1 << other))
        memo[city, seen] = best
        return best

    return visit(0, 1)


def run(n):
    checksum = 0
    for i in range(n):
        memo = {1: 1}
        cities = [((k * 37 + i) * 73 % 101, (k * k + 11 * i) % 89) for k in range(13)]
        checksum += queens(8) + count_partitions(250 + i % 10) + shortest_tour(cities)
        checksum += max(range(1, 30_000), key=lambda start: chain_length(start, memo))
    return checksum
