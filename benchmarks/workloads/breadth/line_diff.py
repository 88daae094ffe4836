"""Myers' diff of two files, printed as hunks, with a similarity score for changed lines."""

import random

WORDS = "if else for while return self value index count total items name result None True".split()


def make_file(rng, size):
    return ["    " * rng.randrange(3) + " ".join(rng.choice(WORDS) for _ in range(rng.randint(1, 6)))
            for _ in range(size)]


def mutate(rng, lines):
    result = []
    for line in lines:
        roll = rng.random()
        if roll < 0.08:
            continue
        if roll < 0.2:
            line = line.replace(rng.choice(WORDS), rng.choice(WORDS)) + " #"
        result.append(line)
        if roll > 0.92:
            result.append(rng.choice(lines))
    return result


def shortest_edit(a, b):
    furthest = {1: 0}
    trace = []
    for d in range(len(a) + len(b) + 1):
        trace.append(furthest.copy())
        for k in range(-d, d + 1, 2):
            if k == -d or (k != d and furthest[k - 1] < furthest[k + 1]):
                x = furthest[k + 1]
            else:
                x = furthest[k - 1] + 1
            y = x - k
            while x < len(a) and y < len(b) and a[x] == b[y]:
                x += 1
                y += 1
            furthest[k] = x
            if x >= len(a) and y >= len(b):
                return trace
    raise AssertionError("unreachable")


def diff(a, b):
    trace = shortest_edit(a, b)
    x, y = len(a), len(b)
    edits = []
    for d in reversed(range(len(trace))):
        furthest = trace[d]
        k = x - y
        down = k == -d or (k != d and furthest[k - 1] < furthest[k + 1])
        previous_k = k + 1 if down else k - 1
        previous_x = furthest[previous_k]
        previous_y = previous_x - previous_k
        while x > previous_x and y > previous_y:
            x, y = x - 1, y - 1
            edits.append((" ", a[x]))
        if d > 0:
            edits.append(("+", b[previous_y]) if down else ("-", a[previous_x]))
        x, y = previous_x, previous_y
    return edits[::-1]


def similarity(old, new):
    kept = sum(1 for mark, _ in diff(old, new) if mark == " ")
    return 200 * kept // (len(old) + len(new))


def render(edits):
    out = []
    for i, (mark, line) in enumerate(edits):
        if any(m != " " for m, _ in edits[max(0, i - 2):i + 3]):
            out.append(mark + line)
            if mark == "+" and i and edits[i - 1][0] == "-":
                out.append(f"? {similarity(edits[i - 1][1], line)}% alike")
        elif out and out[-1] != "@@":
            out.append("@@")
    return "\n".join(out)


def run(n):
    rng = random.Random(7)
    old = make_file(rng, 800)
    checksum = 0
    for _ in range(n):
        new = mutate(rng, old)
        patch = render(diff(old, new))
        checksum = (checksum * 31 + len(patch) + patch.count("\n+")) % 1_000_000_007
    return checksum
