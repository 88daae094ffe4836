"""Dynamic programming on nested lists: edit distance, a knapsack, and all shortest paths."""

import random

INF = float("inf")


def edit_distance(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        table[i][0] = i
    for j in range(len(b) + 1):
        table[0][j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + cost)
    return table[-1][-1]


def knapsack(items, capacity):
    best = [[0] * (capacity + 1) for _ in range(len(items) + 1)]
    for i, (weight, value) in enumerate(items, 1):
        for room in range(capacity + 1):
            best[i][room] = best[i - 1][room]
            if weight <= room:
                best[i][room] = max(best[i][room], best[i - 1][room - weight] + value)
    chosen, room = [], capacity
    for i in range(len(items), 0, -1):
        if best[i][room] != best[i - 1][room]:
            chosen.append(i - 1)
            room -= items[i - 1][0]
    return best[-1][capacity], chosen


def floyd_warshall(size, edges):
    dist = [[0 if i == j else INF for j in range(size)] for i in range(size)]
    for u, v, w in edges:
        dist[u][v] = min(dist[u][v], w)
    for k in range(size):
        for i in range(size):
            for j in range(size):
                if dist[i][k] + dist[k][j] < dist[i][j]:
                    dist[i][j] = dist[i][k] + dist[k][j]
    return dist


def run(n):
    rng = random.Random(3)
    checksum = 0
    for _ in range(n):
        a = "".join(rng.choice("ACGT") for _ in range(700))
        b = "".join(rng.choice("ACGT") for _ in range(700))
        items = [(rng.randint(1, 60), rng.randint(1, 100)) for _ in range(200)]
        value, chosen = knapsack(items, 2500)
        edges = [(rng.randrange(90), rng.randrange(90), rng.randint(1, 50)) for _ in range(300)]
        dist = floyd_warshall(90, edges)
        reachable = sum(d for row in dist for d in row if d != INF)
        checksum += edit_distance(a, b) + value + len(chosen) + reachable
    return checksum
