"""The files of `snugfit demo --output`. Data beyond the lesson's own points is generated."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from snugfit.cli.fit import DOTS_PER_INCH, plot_writer
from snugfit.cli.lesson import HUGE_C, ORDERS, USUAL_C, Lesson
from snugfit.cli.outputs import Writer, write_table
from snugfit.fitting import fit
from snugfit.pictures.drawing.figures import Figure, figure_of
from snugfit.pictures.scenes.records import Axis, Chart, Line, Points, Scene
from snugfit.spec.arrays import Floats
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import GradientDescent
from snugfit.spec.results import ResultTable

DESCENT_STEPS = 10_000
# Six powers of two inputs, as in Andrew Ng's microchip exercise.
BOUNDARY_DEGREE = 6
BOUNDARY_LAMS = (1e-5, 0.1, 30.0)


class LessonFile(NamedTuple):
    name: str
    about: str
    write: Writer


def lesson_files(lesson: Lesson) -> list[LessonFile]:
    orders, penalties = lesson.by_order, lesson.by_c
    solvers = cache(partial(_solver_errors, lesson))
    return [
        LessonFile("points.csv", "the points", partial(write_table, lesson.points)),
        LessonFile("by-order.csv", "the first table", partial(write_table, lesson.order_table)),
        LessonFile("by-order.png", "its errors", plot_writer(orders, "curve")),
        LessonFile("orders.png", "underfit, good and overfit", plot_writer(orders, "compare")),
        LessonFile("by-order.gif", "the fit as the degree grows", orders.animate),
        LessonFile("by-c.csv", "the second table", partial(write_table, lesson.c_table)),
        LessonFile("by-c.png", "its errors, against lam = 1/C", plot_writer(penalties, "curve")),
        LessonFile(
            "by-c.gif", "the fit as the penalty weakens", partial(penalties.animate, over="lam")
        ),
        LessonFile(
            "solvers.csv",
            "training error as C grows, by three solvers",
            lambda path: write_table(solvers(), path),
        ),
        LessonFile("solvers.png", "their plot", _drawn(lambda: _solver_figure(solvers()))),
        LessonFile("houses.png", "house prices, overfitted and cured", _drawn(_house_figure)),
        LessonFile("boundary.png", "a logistic boundary at three penalties", _drawn(_boundaries)),
        LessonFile("boundary-cost.png", "its cost under gradient descent", _drawn(_boundary_cost)),
        LessonFile("report.html", "the report, with a slider over the degrees", orders.report),
    ]


def _drawn(draw: Callable[[], Figure]) -> Writer:
    def write(path: Path) -> None:
        draw().savefig(path, dpi=DOTS_PER_INCH)

    return write


def _solver_errors(lesson: Lesson) -> ResultTable:
    C = USUAL_C + HUGE_C
    # A search compares exact fits, so each descent is a fit of its own.
    descents = [lesson.penalised([v], solver=GradientDescent(steps=DESCENT_STEPS)) for v in C]
    return ResultTable(
        {
            "C": C,
            "pseudo-inverse": [_pseudo_inverse_error(lesson, value) for value in C],
            "gradient descent": [descent.train_error for descent in descents],
            "exact": lesson.c_table["train_error"],
        }
    )


def _pseudo_inverse_error(lesson: Lesson, C: float) -> float:
    """The textbook formula, which snugfit avoids: X'X squares the condition number."""
    X, y = np.vander(lesson.x, ORDERS[-1], increasing=True), lesson.y_train
    coef = np.linalg.pinv(X.T @ X + np.eye(X.shape[1]) / C) @ X.T @ y
    return float(np.mean((X @ coef - y) ** 2))


def _solver_figure(errors: ResultTable) -> Figure:
    names = errors.columns[1:]
    lines = [Line(errors["C"], errors[name], at, name, "marked") for at, name in enumerate(names)]
    note = (
        "The pseudo-inverse of X'X + I/C stalls in rounding error, and gradient descent is far "
        f"from done after {DESCENT_STEPS:,} steps."
    )
    chart = Chart(Axis("C", "log"), Axis("training error"), lines)
    return figure_of(Scene([chart], "Only the exact solve reaches 0", note))


def _house_figure() -> Figure:
    size = np.array([0.5, 1.0, 1.5, 2.2, 3.0])
    price = 420 - 55 * (size - 3) ** 2 + 35 * np.array([-1, 1, -1, 1, -1])
    higher = {"intercept": 0, "size": 0, "size^2": 0, "size^3": 1000, "size^4": 1000}
    grid = np.linspace(0.4, 3.2, 200)
    axes = Axis("size (100 m²)"), Axis("price (thousands)", limits=(0, 560))

    def chart(title: str, degree: int, penalty: Ridge | None) -> Chart:
        houses = {"size": size, "price": price}
        fitted = fit(houses, "price", degree=degree, penalty=penalty, standardize=False)
        curve = Line(grid, fitted.predict({"size": grid}), "model", "fit")
        return Chart(*axes, [Points(size, price, "training", "houses"), curve], title)

    charts = [
        chart("A line underfits", 1, None),
        chart("A quartic overfits", 4, None),
        chart("1000 on powers 3 and 4", 4, Ridge(1, factors=higher)),
        chart("lam = 1e10 leaves the mean", 4, Ridge(1e10)),
    ]
    return figure_of(Scene(charts, "Five houses"))


def _chips() -> dict[str, Floats]:
    """Parts that pass if two test results lie within a noisy ellipse."""
    rng = np.random.default_rng(0)
    first, second = rng.uniform(-1, 1, size=(2, 120))
    passed = first**2 + second**2 + 0.6 * first * second + rng.normal(0, 0.17, 120) < 0.55
    return {"test 1": first, "test 2": second, "part": np.where(passed, "passed", "failed")}


def _boundary_fit(lam: float | Sequence[float], **settings: Any) -> Any:
    settings |= {"degree": BOUNDARY_DEGREE, "standardize": False}
    return fit(_chips(), "part", penalty=Ridge(lam), **settings)


def _boundaries() -> Figure:
    return _boundary_fit(BOUNDARY_LAMS, cv=10).plot("compare", over="lam", at=BOUNDARY_LAMS)


def _boundary_cost() -> Figure:
    return _boundary_fit(BOUNDARY_LAMS[1], solver=GradientDescent(steps=2000)).plot("cost")
