"""The files of `snugfit demo --output`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from snugfit.cli.fit import DOTS_PER_INCH, plot_writer
from snugfit.cli.outputs import Writer, write_table
from snugfit.lesson import examples
from snugfit.lesson.playground import write_playground
from snugfit.lesson.point_scenes import Cure, cures, solver_scene
from snugfit.lesson.points import Lesson
from snugfit.pictures.drawing.figures import figure_of
from snugfit.pictures.drawing.gif import write_gif
from snugfit.pictures.scenes.records import Scene
from snugfit.spec.request import GradientDescent


class DemoFile(NamedTuple):
    name: str
    about: str
    write: Writer


def demo_files(lesson: Lesson) -> list[DemoFile]:
    cure, lams = cures(lesson), examples.BOUNDARY_LAMS
    boundaries = examples.boundary_fit(lams, cv=10)
    descent = examples.boundary_fit(lams[1], solver=GradientDescent(steps=2000))
    return [
        DemoFile(
            "playground.html",
            "start here: sliders for degree, penalty, noise and rows",
            write_playground,
        ),
        DemoFile("points.csv", "the training points", partial(write_table, lesson.training)),
        DemoFile("test-points.csv", "the test points", partial(write_table, lesson.test)),
        *_cure_files(cure["order"], "the first table", "by-order", "orders.png"),
        *_cure_files(cure["C"], "the second table", "by-c", "penalties.png"),
        DemoFile(
            "solvers.csv",
            "training error as C grows, by three solvers",
            lambda path: write_table(lesson.solver_table, path),
        ),
        DemoFile("solvers.png", "their plot", _drawn(partial(solver_scene, lesson))),
        DemoFile("houses.png", "house prices, overfitted and cured", _drawn(examples.house_scene)),
        DemoFile(
            "rates.png",
            "gradient descent at four learning rates",
            plot_writer(examples.house_descent(), "cost", rates=examples.RATES),
        ),
        DemoFile(
            "budget.png", "ridge's circle and the lasso's diamond", _drawn(examples.budget_scene)
        ),
        DemoFile(
            "boundary.png",
            "a logistic boundary at three penalties",
            plot_writer(boundaries, "compare", over="lam", at=lams),
        ),
        DemoFile(
            "boundary-cost.png",
            "its cost at each step, split into loss and penalty",
            plot_writer(descent, "cost", split=True),
        ),
        DemoFile(
            "report.html",
            "snugfit's usual report on the first table. It names the degree, and calls the test "
            "error the validation error",
            lesson.by_order.report,
        ),
    ]


def _cure_files(cure: Cure, about: str, stem: str, side_by_side: str) -> list[DemoFile]:
    return [
        DemoFile(f"{stem}.csv", about, partial(write_table, cure.table)),
        DemoFile(f"{stem}.png", "its errors", _drawn(lambda: Scene([cure.error_chart()]))),
        DemoFile(side_by_side, f"{len(cure.shown)} of its fits", _drawn(cure.side_by_side)),
        DemoFile(
            f"{stem}.gif",
            f"the fit as {cure.setting} grows",
            lambda path: write_gif(cure.animation(), path),
        ),
    ]


def _drawn(scene: Callable[[], Scene]) -> Writer:
    def write(path: Path) -> None:
        figure_of(scene()).savefig(path, dpi=DOTS_PER_INCH)

    return write
