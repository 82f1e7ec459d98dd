"""glum: cross-validated ridge under a log link."""

from glum import GeneralizedLinearRegressorCV

from benchmarks.contestants import Answer, Contestant
from benchmarks.contestants.estimator import coefficients


class Entry(Contestant):
    package = "glum"

    def run(self) -> None:
        problem = self.problem
        self.model = GeneralizedLinearRegressorCV(
            family=self.race.family,
            link="log",
            l1_ratio=0,
            alphas=problem.grid / self.race.rows,
            cv=problem.splits,
            n_jobs=self.cores,
        ).fit(problem.X, problem.y)

    def answer(self) -> Answer:
        return Answer(coefficients(self.model))
