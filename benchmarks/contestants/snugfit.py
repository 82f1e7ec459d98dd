"""snugfit, through its front door, with every input check."""

import tracemalloc
import warnings
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

import snugfit as sf
from benchmarks.contestants import Answer, Contestant
from benchmarks.problems import QUANTILE, Problem

PENALTIES = {"ridge": sf.Ridge, "lasso": sf.Lasso, "subset": sf.Subset, "none": lambda _: None}


def _grouped(problem: Problem) -> tuple[Any, list[str]]:
    """The columns that a group lasso's terms were made from, and those terms' names."""
    size, count = problem.race.group, problem.race.columns // problem.race.group
    if not problem.race.levels:
        powers = ["", *(f"^{power}" for power in range(2, size + 1))]
        return problem.X[:, ::size].copy(), [f"x{at}{p}" for at in range(count) for p in powers]
    codes, levels = problem.X.reshape(-1, count, size).argmax(axis=2), list(ascii_lowercase[:size])
    table = {f"x{at}": pd.Categorical.from_codes(codes[:, at], levels) for at in range(count)}
    return pd.DataFrame(table), [f"{name}={level}" for name in table for level in levels]


class Entry(Contestant):
    package = "snugfit"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        # The grid is fixed for everyone, so its best value may lie at an edge.
        warnings.simplefilter("ignore", sf.FitWarning)
        self.X, self.terms = _grouped(problem) if self.race.group > 1 else (problem.X, None)
        self.model = {
            "degree": range(1, self.race.degrees + 1),
            "penalty": PENALTIES[self.race.penalty](problem.grid),
        }
        if self.race.group > 1:
            self.model = {
                "degree": 1 if self.race.levels else self.race.group,
                "penalty": sf.Lasso(problem.grid, by="column"),
                "interactions": False,
            }
        # The first fit may compile kernels, which then stay on disk.
        self.run()

    def run(self) -> None:
        problem, race = self.problem, self.race
        self.fit = sf.fit(
            self.X,
            problem.y,
            **self.model,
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
        table, names = fit.coef_path, ["intercept", *(self.terms or fit.terms)]
        if self.terms:
            found = dict(zip(["intercept", *fit.terms], chosen[0], strict=True))
            chosen = np.array([[found[name] for name in names]])
        return Answer(chosen, np.column_stack([table[name] for name in names]))

    def peak_bytes(self) -> int:
        tracemalloc.start()
        self.run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak
