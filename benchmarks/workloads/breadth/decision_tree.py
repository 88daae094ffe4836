"""A small random forest: trees grown by Gini impurity on resampled rows, and a majority vote."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Union

LABELS = ("low", "middle", "high")


class Sample(NamedTuple):
    features: list[float]
    label: str


@dataclass
class Leaf:
    label: str


@dataclass
class Split:
    feature: int
    threshold: float
    below: Union[Leaf, Split]
    above: Union[Leaf, Split]


def impurity(counts: dict[str, int], total: int) -> float:
    return total - sum(count * count for count in counts.values()) / total


def best_split(samples: list[Sample], features: list[int]) -> tuple[int, float] | None:
    best, best_score = None, float("inf")
    for feature in features:
        ordered = sorted(samples, key=lambda sample: sample.features[feature])
        left = {label: 0 for label in LABELS}
        right = dict(Counter(sample.label for sample in samples))
        for i, (sample, following) in enumerate(zip(ordered, ordered[1:]), 1):
            left[sample.label] += 1
            right[sample.label] -= 1
            here, there = sample.features[feature], following.features[feature]
            if here < there:
                score = impurity(left, i) + impurity(right, len(samples) - i)
                if score < best_score:
                    best, best_score = (feature, (here + there) / 2), score
    return best


def grow(samples: list[Sample], depth: int, rng: random.Random) -> Leaf | Split:
    label, count = Counter(sample.label for sample in samples).most_common(1)[0]
    split = best_split(samples, rng.sample(range(6), 3)) if depth and count < len(samples) else None
    if split is None:
        return Leaf(label)
    feature, threshold = split
    below = [sample for sample in samples if sample.features[feature] <= threshold]
    above = [sample for sample in samples if sample.features[feature] > threshold]
    return Split(feature, threshold, grow(below, depth - 1, rng), grow(above, depth - 1, rng))


def predict(tree: Leaf | Split, features: list[float]) -> str:
    while isinstance(tree, Split):
        tree = tree.below if features[tree.feature] <= tree.threshold else tree.above
    return tree.label


def run(n: int) -> int:
    rng = random.Random(8)
    samples = []
    for _ in range(2000):
        x = [rng.random() for _ in range(6)]
        level = x[0] * x[1] + x[2] - 0.5 * x[3] + 0.3 * rng.random()
        samples.append(Sample(x, LABELS[(level > 0.45) + (level > 0.85)]))
    training, held_out = samples[:1500], samples[1500:]
    forest = [grow(rng.choices(training, k=len(training)), 8, rng) for _ in range(n)]
    votes = (Counter(predict(tree, sample.features) for tree in forest) for sample in held_out)
    return sum(vote.most_common(1)[0][0] == sample.label for vote, sample in zip(votes, held_out))
