"""snugfit, through its front door, with every input check."""

import tracemalloc
import warnings

import numpy as np

import snugfit as sf
from benchmarks.contestants import Answer, Contestant
from benchmarks.problems import QUANTILE, Problem

PENALTIES = {"ridge": sf.Ridge, "lasso": sf.Lasso, "subset": sf.Subset, "none": lambda _: None}


class Entry(Contestant):
    package = "snugfit"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        # The grid is fixed for everyone, so its best value may lie at an edge.
        warnings.simplefilter("ignore", sf.FitWarning)
        # The first fit may compile kernels, which then stay on disk.
        self.run()

    def run(self) -> None:
        problem, race = self.problem, self.race
        self.fit = sf.fit(
            problem.X,
            problem.y,
            degree=range(1, race.degrees + 1),
            penalty=PENALTIES[race.penalty](problem.grid),
            cv=problem.splits if race.cv == "folds" else race.cv,
            task="classification" if race.classes else "regression",
            standardize=False,
            family=sf.Quantile(QUANTILE) if race.family == "quantile" else race.family,
        )

    def answer(self) -> Answer:
        fit = self.fit
        chosen = np.column_stack([np.atleast_1d(fit.intercept), np.atleast_2d(fit.coef)])
        if self.race.family == "quantile":
            return Answer(chosen, chosen)
        if self.race.penalty in ("ridge", "none"):
            return Answer(chosen)
        doubts = [note for note in fit.notes if "local search" in note]
        if self.race.proven and doubts:
            raise RuntimeError(f"{self.race.name} asks for proofs, but: {doubts[0]}")
        table = fit.coef_path
        return Answer(chosen, np.column_stack([table[name] for name in ["intercept", *fit.terms]]))

    def peak_bytes(self) -> int:
        tracemalloc.start()
        self.run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak
