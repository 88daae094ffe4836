"""The cross-entropy of a two-layer network on a batch, written with whole arrays."""

import numpy as np

FEATURES, CLASSES, BATCH = 32, 10, 256


def inputs(n):
    return 0.1 * np.sin(np.arange((FEATURES + 1) * n + (n + 1) * CLASSES) ** 2.0)


def loss(x):
    n = (len(x) - CLASSES) // (FEATURES + 1 + CLASSES)
    first = x[: (FEATURES + 1) * n].reshape(FEATURES + 1, n)
    second = x[(FEATURES + 1) * n :].reshape(n + 1, CLASSES)
    batch = np.cos(np.arange(BATCH * FEATURES) * 0.37).reshape(BATCH, FEATURES)
    hidden = np.tanh(batch @ first[:-1] + first[-1])
    scores = hidden @ second[:-1] + second[-1]
    chosen = scores[np.arange(BATCH), np.arange(BATCH) % CLASSES]
    return (np.log(np.exp(scores).sum(axis=1)) - chosen).mean()
