"""Seeded data that the tests of several solvers share."""

import numpy as np


def columns_and_classes(rows, inputs, classes=2, strength=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    scores = strength * X @ rng.normal(size=(inputs, classes)) / np.sqrt(inputs)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return X * rng.uniform(0.01, 50, inputs) + 20, y, rng.uniform(0.5, 2, rows)
