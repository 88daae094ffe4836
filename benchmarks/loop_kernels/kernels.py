"""Loops of the kinds that vectorise, as anyone would write them. `kernels.c` has their twins.

Each takes three float64 arrays, three int64 arrays, an int32 permutation and an array of records.
It returns a number, and gives the same results however often it runs.
"""

import math


def triad(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        a[i] = b[i] + 2.5 * c[i]
    return 0


def smooth(a, b, c, x, y, z, index, records):
    for i in range(1, len(a) - 1):
        a[i] = 0.25 * b[i - 1] + 0.5 * b[i] + 0.25 * b[i + 1]
    return 0


def reverse(a, b, c, x, y, z, index, records):
    n = len(a)
    for i in range(n):
        a[i] = b[n - 1 - i] + 1.0
    return 0


def every_other(a, b, c, x, y, z, index, records):
    for i in range(0, len(a), 2):
        a[i] = b[i] * c[i]
    return 0


def conditional_store(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        if b[i] > 0.0:
            a[i] = b[i] * c[i]
    return 0


def conditional_load(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        a[i] = b[i] if y[i] > 0 else c[i]
    return 0


def three_ways(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        if b[i] < -0.3:
            a[i] = c[i] * c[i]
        elif b[i] < 0.3:
            x[i] = y[i]
        else:
            a[i] = b[i] + c[i]
    return 0


def float_divide(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        a[i] = float(b[i]) / float(c[i])
    return 0


def square_root(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        if b[i] >= 0.0:
            a[i] = math.sqrt(b[i])
    return 0


def int_add(a, b, c, x, y, z, index, records):
    for i in range(len(x)):
        x[i] = int(y[i]) + int(z[i])
    return 0


def int_polynomial(a, b, c, x, y, z, index, records):
    for i in range(len(x)):
        value = int(y[i])
        x[i] = 3 * value * value - value + i
    return 0


def int_divide(a, b, c, x, y, z, index, records):
    for i in range(len(x)):
        x[i] = int(index[i]) // int(z[i])
    return 0


def int_sum(a, b, c, x, y, z, index, records):
    total = 0
    for i in range(len(y)):
        total += int(y[i])
    return total


def int_dot(a, b, c, x, y, z, index, records):
    total = 0
    for i in range(len(y)):
        total += int(y[i]) * int(z[i])
    return total


def count(a, b, c, x, y, z, index, records):
    found = 0
    for i in range(len(b)):
        if b[i] > c[i]:
            found += 1
    return found


def float_max(a, b, c, x, y, z, index, records):
    best = b[0]
    for i in range(len(b)):
        if b[i] > best:
            best = b[i]
    return best


def int_min(a, b, c, x, y, z, index, records):
    least = y[0]
    for i in range(len(y)):
        least = min(least, y[i])
    return least


def arg_max(a, b, c, x, y, z, index, records):
    best, at = b[0], 0
    for i in range(len(b)):
        if b[i] > best:
            best, at = b[i], i
    return at


def search(a, b, c, x, y, z, index, records):
    for i in range(len(y)):
        if y[i] == 1_000_000:
            return i
    return -1


def find_jump(a, b, c, x, y, z, index, records):
    for i in range(1, len(b)):
        if abs(b[i] - b[i - 1]) > 5.0:
            return i
    return -1


def gather(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        a[i] = b[index[i]] + c[i]
    return 0


def masked_gather(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        if y[i] > 0:
            a[i] = b[index[i]] + 0.5
    return 0


def masked_scatter(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        if y[i] > 0:
            a[index[i]] = b[i] + 0.5
    return 0


def record_fields(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        if records[i]["left"] > 0.0:
            a[i] = records[i]["right"] + 0.5
    return 0


def count_down(a, b, c, x, y, z, index, records):
    for i in range(len(a) - 1, 0, -1):
        a[i] = b[i - 1] + c[i]
    return 0


def in_place(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        a[i] = 0.5 * a[i] + b[i]
    return 0


def neighbours(a, b, c, x, y, z, index, records):
    for i in range(1, len(a)):
        a[i] = b[i]
        a[i - 1] += c[i]
    return 0


def previous(a, b, c, x, y, z, index, records):
    before = b[0]
    for i in range(len(a)):
        value = b[i]
        a[i] = 0.5 * (value + before)
        before = value
    return 0


def conditional_sum(a, b, c, x, y, z, index, records):
    total = 0
    for i in range(len(y)):
        if b[i] > 0.0:
            total += y[i]
    return total


def last_match(a, b, c, x, y, z, index, records):
    found = -1
    for i in range(len(b)):
        if b[i] < 0.0:
            found = i
    return found


def store_until(a, b, c, x, y, z, index, records):
    for i in range(len(a)):
        a[i] = b[i] * c[i]
        if c[i] > 5.0:
            break
    return 0


def pack(a, b, c, x, y, z, index, records):
    kept = 0
    for i in range(len(b)):
        if b[i] > 0.0:
            a[kept] = b[i]
            kept += 1
    return kept


def unpack(a, b, c, x, y, z, index, records):
    taken = 0
    for i in range(len(a)):
        if b[i] > 0.0:
            a[i] = c[taken]
            taken += 1
    return taken
