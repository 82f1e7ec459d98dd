"""The interface of a likelihood, row by row.

Scores have shape (..., outputs, rows): one output for numbers and for two classes, and one
for each class where there are more. `y` has shape (rows,) and holds numbers or class indices.
"""

from abc import ABC, abstractmethod

from snugfit.spec.arrays import Floats


class Family(ABC):
    # How many scores a row has, and a bound on the loss's curvature in them.
    outputs: int = 1
    max_curvature: float
    # The reported error is this times the loss: squared error has no half.
    error_scale: float = 1.0
    # Whether the loss is half a squared residual, so that one linear solve minimises it.
    quadratic: bool = False

    @abstractmethod
    def mean(self, scores: Floats) -> Floats:
        """The prediction: the value itself, or the probabilities. Shaped as `scores`."""

    @abstractmethod
    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, shape (..., rows), and `mean(scores)`."""

    @abstractmethod
    def curvature(self, mean: Floats, y: Floats) -> Floats:
        """The loss's second derivative in each score. Shaped as `mean`."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """The scores that give this `mean`."""

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        """The loss's first derivative in each score. Shaped as `mean`."""
        return mean - self.targets(y)

    def targets(self, y: Floats) -> Floats:
        """(outputs, rows). The loss's gradient in the scores is `mean - targets`."""
        return y[None, :]

    def errors(self, scores: Floats, y: Floats) -> Floats:
        """Each row's squared error or log loss."""
        return self.error_scale * self.value_and_mean(scores, y)[0]
