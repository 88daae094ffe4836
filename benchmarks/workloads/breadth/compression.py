"""LZW and Huffman coding of a text, each there and back."""

from __future__ import annotations

import heapq
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Optional

SYLLABLES = ["an", "ter", "con", "ing", "ly", "re", "sta", "tion", "o", "mi", "qu", "el", "th"]


@dataclass(order=True)
class Node:
    weight: int
    serial: int
    symbol: str = field(default="", compare=False)
    left: Optional[Node] = field(default=None, compare=False)
    right: Optional[Node] = field(default=None, compare=False)


def huffman_tree(text: str) -> Node:
    heap = [Node(count, i, symbol) for i, (symbol, count) in enumerate(Counter(text).items())]
    heapq.heapify(heap)
    serial = len(heap)
    while len(heap) > 1:
        a, b = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, Node(a.weight + b.weight, serial, left=a, right=b))
        serial += 1
    return heap[0]


def code_table(node: Node, prefix: str = "") -> dict[str, str]:
    if node.left is None or node.right is None:
        return {node.symbol: prefix}
    return {**code_table(node.left, prefix + "0"), **code_table(node.right, prefix + "1")}


def huffman_encode(text: str, tree: Node) -> bytes:
    table = code_table(tree)
    bits = "".join(table[char] for char in text)
    bits += "0" * (-len(bits) % 8)
    return bytes(int(bits[i:i + 8], 2) for i in range(0, len(bits), 8))


def huffman_decode(data: bytes, tree: Node, length: int) -> str:
    out = []
    node = tree
    for byte in data:
        for shift in range(7, -1, -1):
            child = node.right if byte >> shift & 1 else node.left
            assert child is not None
            node = child
            if node.symbol:
                out.append(node.symbol)
                node = tree
    return "".join(out[:length])


def lzw_encode(text: str) -> list[int]:
    codes = {chr(i): i for i in range(128)}
    phrase = ""
    out = []
    for char in text:
        if phrase + char in codes:
            phrase += char
        else:
            out.append(codes[phrase])
            codes[phrase + char] = len(codes)
            phrase = char
    return out + [codes[phrase]]


def lzw_decode(codes: list[int]) -> str:
    phrases = [chr(i) for i in range(128)]
    previous = phrases[codes[0]]
    out = [previous]
    for code in codes[1:]:
        entry = phrases[code] if code < len(phrases) else previous + previous[0]
        out.append(entry)
        phrases.append(previous + entry[0])
        previous = entry
    return "".join(out)


def run(n: int) -> int:
    rng = random.Random(9)
    words = ["".join(rng.choices(SYLLABLES, k=rng.randint(1, 4))) for _ in range(500)]
    checksum = 0
    for _ in range(n):
        text = " ".join(rng.choice(words) for _ in range(10_000))
        tree = huffman_tree(text)
        packed = huffman_encode(text, tree)
        codes = lzw_encode(text)
        assert huffman_decode(packed, tree, len(text)) == text == lzw_decode(codes)
        checksum += len(packed) + len(codes)
    return checksum
