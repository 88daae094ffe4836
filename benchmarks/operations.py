"""The library operations that are timed, one to a line, and the inputs that they name."""

from __future__ import annotations

from random import Random
from typing import Any

MODULES = (
    "bisect cmath collections copy functools heapq itertools math operator random statistics struct"
).split()


def _ints(rng: Random) -> list[int]:
    return [rng.randrange(100_000) for _ in range(1000)]


def _floats(rng: Random) -> list[float]:
    return [rng.random() for _ in range(1000)]


def _words(rng: Random, letters: str = "abcdefghijklmnop") -> list[str]:
    return ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(1000)]


def _array(rng: Random, *shape: int) -> Any:
    import numpy

    return numpy.random.default_rng(rng.randrange(100)).random(shape)


#: Containers hold 1,000 items, and texts 1,000 words.
INPUTS = {
    "n": lambda rng: rng.randrange(10**5, 10**6),
    "x": lambda rng: rng.uniform(1, 100),
    "digits": lambda rng: str(rng.randrange(10**9)),
    "decimal": lambda rng: str(rng.random()),
    "word": lambda rng: "".join(rng.choices("stuvwxyz", k=8)),
    "ints": _ints,
    "others": lambda rng: _ints(rng)[::-1],
    "ordered": lambda rng: sorted(_ints(rng)),
    "floats": _floats,
    "pairs": lambda rng: list(zip(_ints(rng), _floats(rng), strict=True)),
    "words": _words,
    "text": lambda rng: " ".join(_words(rng)),
    "greek": lambda rng: " ".join(_words(rng, "βγδεζηθλμξπφψω")),
    "data": lambda rng: " ".join(_words(rng)).encode(),
    "table": lambda rng: dict(zip(_ints(rng), _ints(rng), strict=True)),
    "index": lambda rng: dict(zip(_words(rng), _ints(rng), strict=True)),
    "members": lambda rng: set(_ints(rng)),
    "evens": lambda rng: set(range(0, 2000, 2)),
    "vector": lambda rng: _array(rng, 10_000),
    "matrix": lambda rng: _array(rng, 100, 100),
}

GROUPS = {
    "numbers": """
        divmod(n, 97)
        pow(n, 65537, 1000003)
        round(x)
        round(x, 3)
        x ** 1.5
        n.bit_length()
        math.sin(x)
        math.log(x)
        math.hypot(x, 2.0)
        math.gcd(n, 720720)
        math.isqrt(n)
        math.comb(n % 20 + 30, 12)
        math.fsum(floats)
        cmath.exp(complex(1.0, x))
        statistics.fmean(floats)
        random.random()
        random.randint(0, n)
        random.gauss(0.0, x)
        random.choice(words)
        c = ints[:]; random.shuffle(c); c
    """,
    "formatting": """
        str(n)
        repr(x)
        int(digits)
        float(decimal)
        hex(n)
        f"{word}: {n}"
        f"{x:10.3f}"
        f"{n:,}"
        "%s %5d" % (word, n)
        "{} {:>8}".format(n, word)
        repr(ints)
        struct.pack("<id", n, x)
    """,
    "strings": """
        word + digits
        word * 100
        text[100:4000]
        text[::-1]
        text == text[:-1] + "!"
        word in text
        text.find("z")
        text.rfind(word)
        text.count("ab")
        text.replace("a", "xy")
        text.split()
        text.split("a")
        text.partition("pp")
        " ".join(words)
        text.upper()
        greek.upper()
        text.title()
        word.strip("st")
        word.startswith("st")
        word.isalpha()
        word.center(30)
        list(text)
        text.encode()
        greek.encode()
        data.decode()
        data.split()
        data.find(b"zz")
        bytearray(data)
    """,
    "lists": """
        ints[:]
        ints[::2]
        ints + others
        [n] * 1000
        list(range(n, n + 1000))
        tuple(ints)
        ints == ints[:]
        -1 in ints
        word in words
        ints.count(n)
        ints.index(ints[-1])
        ints.reverse(); ints[0]
        ints.insert(0, n); ints.pop(0)
        c = []; c.extend(words); c
        sorted(ints)
        sorted(ordered)
        sorted(floats)
        sorted(words)
        sorted(pairs)
        sorted(words, key=len)
        copy.deepcopy(pairs)
    """,
    "dicts and sets": """
        table.get(n, 0)
        word in index
        dict(pairs)
        {w: 1 for w in words}
        dict.fromkeys(ints, 0)
        table.copy()
        table == table.copy()
        list(index.items())
        c = {}; c.update(index); c
        table[-1] = n; table.pop(-1)
        set(ints)
        set(words)
        members | evens
        members & evens
        members - evens
        members.copy()
        frozenset(ints)
    """,
    "iteration": """
        sum(ints)
        sum(floats)
        min(ints)
        max(words)
        max(words, key=len)
        all(floats)
        list(enumerate(ints))
        list(zip(ints, floats))
        list(map(abs, ints))
        list(filter(None, ints))
        list(reversed(ints))
        list(itertools.accumulate(ints))
        list(itertools.chain(ints, others))
        list(itertools.islice(ints, 500))
        list(itertools.product(ints[:30], others[:30]))
        list(itertools.permutations(ints[:6]))
        list(itertools.combinations(ints[:20], 3))
        [k for k, _ in itertools.groupby(ordered)]
        functools.reduce(operator.xor, ints)
    """,
    "collections": """
        bisect.bisect(ordered, n // 10)
        c = ints[:]; heapq.heapify(c); c
        heapq.heappush(ordered, n); heapq.heappop(ordered)
        heapq.nsmallest(10, ints)
        collections.Counter(words)
        collections.Counter(text).most_common(3)
        collections.deque(ints)
        c = collections.deque(ints); c.rotate(300); c.popleft()
    """,
    "numpy": """
        np.zeros(n % 2 + 10_000)
        vector.copy()
        vector * x + vector
        vector * x + vector[vector > 0.5].sum()
        np.exp(-vector * vector) * x
        ((matrix - matrix[0]) ** 2).sum(axis=1)
        np.sqrt(vector)
        np.exp(vector)
        np.sin(vector)
        vector.sum()
        vector.max()
        vector.argmax()
        vector.std()
        np.cumsum(vector)
        np.sort(vector)
        vector[vector > 0.5]
        np.where(vector > 0.5, vector, 0.0)
        np.concatenate((vector, vector))
        np.dot(vector, vector)
        matrix.sum(axis=0)
        matrix.T + matrix
        matrix @ matrix
        np.array(floats)
    """,
}
