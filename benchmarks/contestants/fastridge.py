"""fastridge: leave-one-out ridge from one SVD."""

from fastridge import RidgeLOOCV

from benchmarks.contestants import Answer, Contestant
from benchmarks.contestants.estimator import best_degree, coefficients


class Entry(Contestant):
    package = "fastridge"

    def run(self) -> None:
        problem = self.problem
        self.model = best_degree(
            problem,
            lambda X: RidgeLOOCV(problem.grid, normalize=False).fit(X, problem.y),
            lambda model: model.sigma_square_,
        )

    def answer(self) -> Answer:
        return Answer(coefficients(self.model))
