"""abess: subsets by splicing, a local search."""

from typing import Any

import numpy as np
from abess import LinearRegression

from benchmarks.contestants import Answer, Contestant
from benchmarks.contestants.estimator import coefficients
from benchmarks.problems import FOLDS, Problem

# On tall data these take about a sixth off the defaults' time.
FASTEST = {"covariance_update": True, "important_search": 0}


class Entry(Contestant):
    package = "abess"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.X = np.asfortranarray(problem.X)

    def run(self) -> None:
        search = LinearRegression(
            support_size=self.problem.grid, cv=FOLDS, thread=self.cores, **FASTEST
        )
        self.model = search.fit(self.X, self.problem.y, cv_fold_id=self.problem.folds)

    def answer(self) -> Answer:
        # A search keeps only its winner, so each size is fitted again.
        path = [coefficients(self.of_size(size)) for size in self.problem.grid]
        return Answer(coefficients(self.model), np.vstack(path))

    def of_size(self, size: int) -> Any:
        return LinearRegression(support_size=[size], **FASTEST).fit(self.X, self.problem.y)
