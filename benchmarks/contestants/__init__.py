"""One adapter for each library. Each module defines `Entry`, a subclass of `Contestant`."""

import os
from abc import ABC, abstractmethod
from importlib.metadata import version
from typing import NamedTuple

from benchmarks.problems import Floats, Problem

CORES = os.cpu_count() or 1
# With fewer cells than this, handing folds to other threads or processes costs more than it saves.
PARALLEL_CELLS = 20_000


class Answer(NamedTuple):
    """Coefficients, with the intercept first.

    chosen : (outputs, 1 + terms), the model that validation chose.
    path : (candidates, 1 + terms), the fit to all rows at each lasso penalty or subset size.
    """

    chosen: Floats
    path: Floats | None = None


class Contestant(ABC):
    """Only `run` is timed, so a library gets its data in the layout that suits it best."""

    package: str
    most_cores = CORES

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.race = problem.race
        self.cores = self.most_cores if self.race.rows * self.race.columns > PARALLEL_CELLS else 1

    @abstractmethod
    def run(self) -> None:
        """Validate every candidate, and fit the best to all rows."""

    @abstractmethod
    def answer(self) -> Answer:
        """What the last run found."""

    def version(self) -> str:
        return version(self.package)

    def peak_bytes(self) -> int | None:
        """The most memory that a run holds beyond its input, where that can be measured."""
        return None
