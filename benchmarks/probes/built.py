"""What `benchmarks.interfaces` builds into an extension module, and runs as a script."""

import sys


def collatz(size: int) -> int:
    steps = 0
    for n in range(1, size + 1):
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            steps += 1
    return steps


def dot(a: list[float], b: list[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def main(size: int) -> int:
    return collatz(size)


if __name__ == "__main__":
    print(main(int(sys.argv[1])))
