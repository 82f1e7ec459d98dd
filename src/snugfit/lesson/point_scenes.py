"""Pictures of the lesson's 30 points, in the same words as its tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from snugfit.lesson.points import DESCENT_STEPS, ORDERS, USUAL_C, Lesson, c_name, order_name
from snugfit.pictures.scenes.records import (
    Animation,
    Axis,
    Chart,
    Frame,
    Line,
    Marker,
    Points,
    Scene,
)
from snugfit.pictures.scenes.scales import log_padded, padded, whole_axis
from snugfit.result import Fit
from snugfit.spec.arrays import Floats
from snugfit.spec.results import ResultTable

SAME_X = (
    "The test points have the same x as the training points, so the test error does not count how "
    "a fit swings between them."
)
GRID = np.linspace(-1, 1, 600)
X_AXIS, Y_AXIS = Axis("x", limits=(-1.06, 1.06)), Axis("y", limits=(-2.3, 2.3))


@dataclass(frozen=True)
class Cure:
    """One of the lesson's two cures for overfitting, as a setting to vary.

    values : those of the setting to draw, from the simplest fit. They are the first of `table`.
    shown : those whose fits go side by side.
    """

    lesson: Lesson
    setting: str
    axis: Axis
    values: Sequence[float]
    shown: Sequence[float]
    table: ResultTable
    fit_at: Callable[[float], Fit]
    name_of: Callable[[float], str]

    @property
    def errors(self) -> Floats:
        """(values, 2): the training and the test error."""
        both = np.column_stack([self.table["train_error"], self.table["test_error"]])
        return both[: len(self.values)]

    @property
    def best(self) -> int:
        return int(self.errors[:, 1].argmin())

    def error_chart(self) -> Chart:
        x, (training, test), best = np.array(self.values, float), self.errors.T, self.best
        layers = [
            Line(x, training, "training", "training error", "dashed"),
            Line(x, test, "validation", "test error", "marked"),
        ]
        y = Axis("mean squared error", limits=padded(self.errors, 0.06))
        note = "The training error only falls. The test error falls, and then rises again."
        marker = Marker(x[best], [test[best]], f"best: {self.name_of(x[best])}")
        return Chart(self.axis, y, [*layers, marker], f"Error against {self.setting}", note)

    def side_by_side(self) -> Scene:
        charts = []
        for value in self.shown:
            at = list(self.values).index(value)
            title = "Best" if at == self.best else "Underfit" if at < self.best else "Overfit"
            chart = self._points().plus(self._curve(value))
            note = f"{self.name_of(value)}\n{self._error_words(at)}"
            charts.append(replace(chart, title=title, note=note))
        return Scene(charts, f"The fit as {self.setting} grows", SAME_X)

    def animation(self) -> Animation:
        frames = [
            Frame(
                self.name_of(value) + self._remark(at),
                f"{self._error_words(at)}. The test points have the same x as the training points.",
                [[self._curve(value)], [Marker(value, self.errors[at].tolist(), moving=True)]],
            )
            for at, value in enumerate(self.values)
        ]
        return Animation([self._points(), self.error_chart()], frames, self.best, self.setting)

    def _remark(self, at: int) -> str:
        if self.errors[at, 0] < 1e-9:
            return ": through every point, and far off the chart between"
        return ": the best" * (at == self.best)

    def _error_words(self, at: int) -> str:
        return "training error {:.4f}, test error {:.4f}".format(*self.errors[at])

    def _points(self) -> Chart:
        lesson = self.lesson
        training = Points(lesson.x, lesson.y_train, "training", "training points")
        test = Points(lesson.x, lesson.y_test, "validation", "test points", held_out=True)
        return Chart(X_AXIS, Y_AXIS, [training, test])

    def _curve(self, value: float) -> Line:
        # Far enough off the chart that the line leaves it at the right slope.
        return Line(GRID, self.fit_at(value).predict({"x": GRID}).clip(-200, 200), "model")


def cures(lesson: Lesson) -> Mapping[str, Cure]:
    """Fewer terms under "order", and a penalty under "C"."""
    orders = whole_axis("order (the degree plus one)", ORDERS)
    c_axis = Axis("C (1 / lam; the penalty weakens →)", "log", log_padded(np.array(USUAL_C)))
    some_orders, some_c = (4, lesson.best_order, 20), (10, 50, lesson.best_c, 2e4, 1e7)
    return {
        "order": Cure(
            lesson,
            "the order",
            orders,
            ORDERS,
            some_orders,
            lesson.order_table,
            lesson.of_order,
            order_name,
        ),
        "C": Cure(lesson, "C", c_axis, USUAL_C, some_c, lesson.c_table, lesson.of_c, c_name),
    }


def solver_scene(lesson: Lesson) -> Scene:
    errors = lesson.solver_table
    names = errors.columns[1:]
    lines = [Line(errors["C"], errors[name], at, name, "marked") for at, name in enumerate(names)]
    note = (
        "The pseudo-inverse of X'X + I/C stalls in rounding error, and gradient descent is far "
        f"from done after {DESCENT_STEPS:,} steps."
    )
    chart = Chart(Axis("C", "log"), Axis("training error"), lines)
    return Scene([chart], "Only the exact solve reaches 0", note)
