"""adelie: lasso paths by coordinate descent in C++."""

import adelie
import numpy as np
from scipy import sparse

from benchmarks.contestants import Answer, Contestant
from benchmarks.problems import FOLD_SEED, FOLDS, Problem


class Entry(Contestant):
    package = "adelie"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if sparse.issparse(problem.X):
            self.X = adelie.matrix.sparse(problem.X.tocsc(), n_threads=self.cores)
        else:
            self.X = np.asfortranarray(problem.X)
        family = adelie.glm.binomial if self.race.classes else adelie.glm.gaussian
        family = adelie.glm.poisson if self.race.family == "poisson" else family
        self.loss = family(problem.y.astype(np.float64))
        self.settings = {"n_threads": self.cores, "early_exit": False, "progress_bar": False}
        self.settings["groups"] = np.arange(0, self.race.columns, self.race.group)

    def run(self) -> None:
        search = adelie.cv_grpnet(
            self.X,
            self.loss,
            min_ratio=self.race.depth,
            lmda_path_size=len(self.problem.grid),
            n_folds=FOLDS,
            seed=FOLD_SEED,
            **self.settings,
        )
        self.best = search.best_idx
        self.state = adelie.grpnet(self.X, self.loss, lmda_path=search.lmdas, **self.settings)

    def answer(self) -> Answer:
        path = np.column_stack([self.state.intercepts, self.state.betas.toarray()])
        return Answer(path[[self.best]], path)
