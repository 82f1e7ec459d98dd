"""scikit-learn: RidgeCV, LassoCV and LogisticRegressionCV."""

import numpy as np
from sklearn.linear_model import LassoCV, LogisticRegressionCV, RidgeCV, lasso_path

from benchmarks.contestants import Answer, Contestant
from benchmarks.contestants.estimator import best_degree, coefficients
from benchmarks.problems import Problem


class Entry(Contestant):
    package = "scikit-learn"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.X = np.asfortranarray(problem.X) if self.race.penalty == "lasso" else problem.X

    def run(self) -> None:
        problem, race = self.problem, self.race
        if race.classes:
            self.model = LogisticRegressionCV(
                Cs=1 / problem.grid,
                l1_ratios=(0,),
                cv=problem.splits,
                scoring="neg_log_loss",
                n_jobs=self.cores,
                use_legacy_attributes=False,
            ).fit(self.X, problem.y)
        elif race.penalty == "lasso":
            # Tall data spends its time in X'X, where BLAS's own threads are the faster.
            jobs = self.cores if race.columns > race.rows else 1
            lasso = LassoCV(alphas=problem.grid / race.rows, cv=problem.splits, n_jobs=jobs)
            self.model = lasso.fit(self.X, problem.y)
        else:
            self.model = best_degree(
                problem,
                lambda X: RidgeCV(problem.grid).fit(X, problem.y),
                lambda model: -model.best_score_,
            )

    def answer(self) -> Answer:
        if self.race.penalty != "lasso":
            return Answer(coefficients(self.model))
        # LassoCV keeps no path, so this repeats its solver on all rows.
        X, y = self.X, self.problem.y
        centre = X.mean(axis=0)
        coef = lasso_path(X - centre, y - y.mean(), alphas=self.model.alphas_)[1].T
        return Answer(coefficients(self.model), np.column_stack([y.mean() - coef @ centre, coef]))
