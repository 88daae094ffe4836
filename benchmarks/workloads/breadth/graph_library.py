"""A generic graph class with the usual algorithms, used with strings and with grid points."""

from __future__ import annotations

import heapq
import math
import random
from collections import defaultdict, deque
from typing import Callable, Generic, Hashable, Iterator, TypeVar

T = TypeVar("T", bound=Hashable)


class Graph(Generic[T]):
    def __init__(self) -> None:
        self.edges: dict[T, dict[T, float]] = {}

    def add_edge(self, a: T, b: T, weight: float = 1) -> None:
        self.edges.setdefault(a, {})[b] = weight
        self.edges.setdefault(b, {})

    def __iter__(self) -> Iterator[T]:
        return iter(self.edges)

    def __len__(self) -> int:
        return len(self.edges)

    def neighbours(self, node: T) -> Iterator[tuple[T, float]]:
        yield from self.edges[node].items()


def breadth_first(graph: Graph[T], start: T, wanted: Callable[[T], bool]) -> Iterator[tuple[T, int]]:
    seen = {start}
    queue = deque([(start, 0)])
    while queue:
        node, depth = queue.popleft()
        yield node, depth
        for other, _ in graph.neighbours(node):
            if other not in seen and wanted(other):
                seen.add(other)
                queue.append((other, depth + 1))


def dijkstra(graph: Graph[T], start: T) -> dict[T, float]:
    distances: dict[T, float] = {start: 0}
    heap: list[tuple[float, T]] = [(0, start)]
    while heap:
        distance, node = heapq.heappop(heap)
        if distance > distances[node]:
            continue
        for other, weight in graph.neighbours(node):
            if distance + weight < distances.get(other, math.inf):
                distances[other] = distance + weight
                heapq.heappush(heap, (distance + weight, other))
    return distances


def topological_order(graph: Graph[T]) -> list[T]:
    waiting: defaultdict[T, int] = defaultdict(int)
    for node in graph:
        for other, _ in graph.neighbours(node):
            waiting[other] += 1
    ready = [node for node in graph if waiting[node] == 0]
    order = []
    while ready:
        order.append(node := ready.pop())
        for other, _ in graph.neighbours(node):
            waiting[other] -= 1
            if waiting[other] == 0:
                ready.append(other)
    return order


def page_rank(graph: Graph[T], rounds: int = 5, damping: float = 0.85) -> dict[T, float]:
    rank = {node: 1 / len(graph) for node in graph}
    for _ in range(rounds):
        following = dict.fromkeys(graph, (1 - damping) / len(graph))
        for node, links in graph.edges.items():
            for other in links:
                following[other] += damping * rank[node] / len(links)
        rank = following
    return rank


def run(n: int) -> float:
    rng = random.Random(1)
    packages: Graph[str] = Graph()
    for i in range(1, 3000):
        for _ in range(4):
            packages.add_edge(f"pkg-{i}", f"pkg-{rng.randrange(i)}")
    roads: Graph[tuple[int, int]] = Graph()
    for x in range(60):
        for y in range(60):
            for dx, dy in ((1, 0), (0, 1), (-1, 0), (0, -1)):
                roads.add_edge((x, y), (x + dx, y + dy), rng.uniform(1, 5))
    total = 0.0
    for i in range(n):
        total += max(dijkstra(roads, (i % 60, 7 * i % 60)).values())
        total += sum(depth for _, depth in breadth_first(roads, (0, 1), lambda p: p[0] * p[1] % 7 != 3))
        total += topological_order(packages).index("pkg-100")
        total += max(page_rank(packages).values())
    return total
