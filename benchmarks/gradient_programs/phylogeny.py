"""The log-likelihood of two-state characters on a tree, by recursion over its nodes.

`inputs(n)` is the log-length of each branch of a tree with n leaves.
"""

import math

import numpy as np

SITES = 200


class Leaf:
    def __init__(self, length, species):
        self.length, self.species = length, species

    def likelihoods(self, site):
        return (1.0, 0.0) if (self.species * 7 + site * site) % 5 < 2 else (0.0, 1.0)


class Ancestor:
    def __init__(self, length, children):
        self.length, self.children = length, children

    def likelihoods(self, site):
        zero = one = 2.0  # so that the product neither vanishes nor overflows
        for child in self.children:
            a, b = child.likelihoods(site)
            change = 0.5 - 0.5 * math.exp(-child.length * (1.0 + site % 4))
            zero *= a + change * (b - a)
            one *= b + change * (a - b)
        return zero, one


def inputs(n):
    return np.sin(np.arange(2 * n - 1) * 0.7) - 1.5


def grow(x, node):
    length = math.exp(x[node])
    if 2 * node + 2 >= len(x):
        return Leaf(length, node)
    return Ancestor(length, [grow(x, 2 * node + 1), grow(x, 2 * node + 2)])


def loss(x):
    root = grow(x, 0)
    return -sum(math.log(sum(root.likelihoods(site))) for site in range(SITES)) / SITES
