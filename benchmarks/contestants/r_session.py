"""Run an R package in a process that stays alive, so that R's start-up is never timed."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.contestants import Answer, Contestant
from benchmarks.environments import rscript
from benchmarks.problems import QUANTILE, Problem

HERE = Path(__file__).parent


class RContestant(Contestant):
    """Drives `serve.R`, which takes `run` and `answer` from the script named for the package."""

    blas_threads: str | None = None

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        arrays = {
            "settings": [*problem.X.shape, self.race.classes, self.cores],
            "lasso": self.race.penalty == "lasso",
            "quantile": QUANTILE,
            "y": problem.y,
            "grid": problem.grid,
            "folds": problem.folds + 1,
        }
        if sparse.issparse(problem.X):
            cells = problem.X.tocoo()
            arrays |= {"X": cells.data, "rows": cells.row + 1, "columns": cells.col + 1}
        else:
            arrays["X"] = problem.X
        for name, values in arrays.items():
            np.asarray(values, np.float64).ravel(order="F").tofile(self.folder / name)
        script = HERE / f"{self.package}.R"
        command = [rscript(), HERE / "serve.R", script, self.folder, self.race.family]
        threads = {"OPENBLAS_NUM_THREADS": self.blas_threads} if self.blas_threads else {}
        self.process = subprocess.Popen(
            command,
            env=os.environ | threads,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.release = self.ask("version")

    def ask(self, request: str) -> str:
        print(request, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if not reply:
            raise RuntimeError(f"R stopped while {self.package} was asked for: {request}")
        return reply.strip()

    def run(self) -> None:
        self.ask("run")

    def answer(self) -> Answer:
        self.ask("answer")
        chosen, path = (
            np.fromfile(self.folder / name).reshape(-1, 1 + self.race.columns)
            for name in Answer._fields
        )
        return Answer(chosen, path if len(path) else None)

    def version(self) -> str:
        return self.release
