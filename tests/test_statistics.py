"""`statistics`."""

import random
import statistics

from numbers_support import FLOATS, INTS, each_of, some_floats, sweep


def samples(pool, count):
    rng = random.Random(0)
    return [(rng.choices(pool, k=rng.randrange(9)),) for _ in range(count)]


def test_means_are_exact():
    def mean(which, data):
        if which == 2:
            return statistics.fmean(data, [n % 3 / 2 for n in range(len(data))])
        return statistics.mean(data) if which else statistics.fmean(iter(data))

    pools = (INTS, range(20), some_floats(200), [0.1, 0.2, 0.7, 1, 3, 1e16], FLOATS + INTS)
    sweep(mean, each_of(3, [([1, 0.5],), *(data for pool in pools for data in samples(pool, 400))]))


def test_medians_modes_and_spreads():
    def summary(data):
        middle = statistics.median(data), statistics.median_low(data)
        try:
            spread = statistics.variance(data), statistics.pstdev(data)
        except statistics.StatisticsError:
            return None
        return middle, spread, statistics.mode(data)

    sweep(summary, [([1, 0.5],), *samples([0, 1, 2, 3, 4, 0.5], 200)])
