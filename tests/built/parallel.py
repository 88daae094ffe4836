"""A library whose loops use threads."""

from unboxed import prange


def digits(n: int, divisor: int) -> int:
    texts = [""] * n
    for i in prange(n):
        texts[i] = str(i * i // divisor)
    return sum(len(texts[i]) for i in prange(n))
