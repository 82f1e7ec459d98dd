"""bbai: ridge logistic regression by approximate leave-one-out. It takes no grid."""

from bbai.glm import LogisticRegression

from benchmarks.contestants import Answer, Contestant
from benchmarks.contestants.estimator import coefficients


class Entry(Contestant):
    package = "bbai"

    def run(self) -> None:
        self.model = LogisticRegression().fit(self.problem.X, self.problem.y)

    def answer(self) -> Answer:
        return Answer(coefficients(self.model))
