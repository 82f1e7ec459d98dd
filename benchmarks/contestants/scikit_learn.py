"""scikit-learn: its cross-validated linear models, its GLMs and its robust regressors."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import (
    GammaRegressor,
    HuberRegressor,
    LassoCV,
    LogisticRegressionCV,
    PoissonRegressor,
    QuantileRegressor,
    RidgeCV,
    lasso_path,
)

from benchmarks.contestants import Answer, Contestant
from benchmarks.contestants.estimator import best_degree, coefficients
from benchmarks.problems import FAMILY_ERRORS, QUANTILE, Floats, Ints, Problem

GLMS = {"poisson": PoissonRegressor, "gamma": GammaRegressor}


def _fold_errors(problem: Problem, train: Ints, test: Ints) -> Floats:
    """Its GLMs have no search of their own, so this follows the path with warm starts."""
    family, X, y, errors = problem.race.family, problem.X[train], problem.y[train], []
    model, held = GLMS[family](solver="newton-cholesky", warm_start=True), problem.X[test]
    for lam in problem.grid:
        model.set_params(alpha=lam / len(train)).fit(X, y)
        scores = model.intercept_ + held @ model.coef_
        errors.append(FAMILY_ERRORS[family](scores, problem.y[test]).sum())
    return np.array(errors)


class Entry(Contestant):
    package = "scikit-learn"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.X = np.asfortranarray(problem.X) if self.race.penalty == "lasso" else problem.X

    def run(self) -> None:
        problem, race = self.problem, self.race
        if race.family in GLMS:
            folds = (delayed(_fold_errors)(problem, *split) for split in problem.splits)
            best = problem.grid[np.argmin(sum(Parallel(self.cores)(folds)))]
            model = GLMS[race.family](alpha=best / race.rows, solver="newton-cholesky")
            self.model = model.fit(self.X, problem.y)
        elif race.family == "huber":
            self.model = HuberRegressor(alpha=0).fit(self.X, problem.y)
        elif race.family == "quantile":
            model = QuantileRegressor(quantile=QUANTILE, alpha=0, solver="highs-ipm")
            self.model = model.fit(self.X, problem.y)
        elif race.classes:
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
