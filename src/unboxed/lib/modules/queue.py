"""`Queue`, `LifoQueue` and `PriorityQueue`, made and used within one compiled call.

No other thread can reach such a queue, so an operation that would wait for ever ends the call.
"""

from __future__ import annotations

import heapq
import queue
from collections import deque
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.runtime.reflection import fatal


@implements(queue.Queue)
class _Queue:
    _stands_for_ = queue.Queue

    def __init__(self, maxsize: int = 0) -> None:
        self.maxsize = maxsize
        self.unfinished_tasks = 0
        self.queue = self._storage()

    def _storage(self) -> Any:
        return deque()

    def _add(self, item: Any) -> None:
        self.queue.append(item)

    def _take(self) -> Any:
        return self.queue.popleft()

    def qsize(self) -> int:
        return len(self.queue)

    def empty(self) -> bool:
        return not self.queue

    def full(self) -> bool:
        return 0 < self.maxsize <= len(self.queue)

    def put(self, item: Any, block: bool = True, timeout: Any = None) -> None:
        if self.maxsize > 0:
            _check_timeout(block, timeout)
        if self.full():
            _give_up(queue.Full, block, timeout)
        self._add(item)
        self.unfinished_tasks += 1

    def get(self, block: bool = True, timeout: Any = None) -> Any:
        _check_timeout(block, timeout)
        if not self.queue:
            _give_up(queue.Empty, block, timeout)
        return self._take()

    def put_nowait(self, item: Any) -> None:
        self.put(item, False)

    def get_nowait(self) -> Any:
        return self.get(False)

    def task_done(self) -> None:
        if self.unfinished_tasks == 0:
            raise ValueError("task_done() called too many times")
        self.unfinished_tasks -= 1


@implements(queue.LifoQueue)
class _LifoQueue(_Queue):
    def _storage(self) -> Any:
        return []

    def _take(self) -> Any:
        return self.queue.pop()


@implements(queue.PriorityQueue)
class _PriorityQueue(_LifoQueue):
    def _add(self, item: Any) -> None:
        heapq.heappush(self.queue, item)

    def _take(self) -> Any:
        return heapq.heappop(self.queue)


def _check_timeout(block: bool, timeout: Any) -> None:
    if block and timeout is not None and timeout < 0:
        raise ValueError("'timeout' must be a non-negative number")


def _give_up(error: Any, block: bool, timeout: Any) -> None:
    if block and timeout is None:
        fatal(RuntimeError, "this queue would wait for ever, as no other thread can reach it")
    raise error
