"""Objects that use compiled code as the interpreter ends, and a file that only its end flushes."""

import sys

import unboxed


class Last:
    def __del__(self):
        self.counter.count += 1
        print(self.counter.add(2), self.counter.log, self.total([1, 2]), *self.steps)


def arm(last):
    last.counter, last.total, last.steps = Counter(), total, steps(3)
    last.counter.count = last.counter.add(1) + total([1]) + next(last.steps)
    return last


early = Last()


@unboxed.jit
class Counter:
    count: int

    def __init__(self):
        self.count = 0
        self.log = [0]

    def add(self, n):
        self.count += n
        self.log.append(n)
        return self.count


@unboxed.jit
def total(items):
    return sum(items) + len([items[0] / at for at in range(1, 300)])


@unboxed.jit
def steps(n):
    yield from range(n)


arm(early)
in_a_cycle = arm(Last())
in_a_cycle.itself = in_a_cycle
file = open(sys.argv[1], "w")
file.write("flushed")
