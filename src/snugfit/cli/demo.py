"""`snugfit demo`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from snugfit.cli.lesson import CREDIT, HUGE_C, Lesson
from snugfit.cli.outputs import check_outputs, write_all
from snugfit.cli.terminal import paragraph, show, watching
from snugfit.printing.text import Line
from snugfit.spec.errors import SnugfitError
from snugfit.spec.results import ResultTable


def run(options: Namespace) -> None:
    lesson = Lesson()
    if options.output is None:
        hint = "For the plots, animations and report, run `snugfit demo --output DIR`."
        show([*_lesson(lesson), Line(), *paragraph(hint)])
        return
    from snugfit.cli.lesson_files import lesson_files

    folder, files = _folder(options.output), lesson_files(lesson)
    check_outputs([folder / file.name for file in files])
    with watching("Drawing the lesson"):
        write_all({folder / file.name: file.write for file in files})
    lines = [*_lesson(lesson), Line(), Line(f"Written to {options.output}", "bold")]
    for file in files:
        lines += paragraph(file.about, f"  {file.name:<22}")
    show(lines)


def _folder(given: str) -> Path:
    folder = Path(given).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = str(error.strerror).lower()
        raise SnugfitError(f"Cannot make the folder {given!r}: {reason}. Choose another.") from None
    return folder


def _lesson(lesson: Lesson) -> Iterator[Line]:
    order, C = lesson.by_order.degree + 1, 1 / lesson.by_c.lam
    yield Line("Overfitting and its two cures", "bold")
    yield from paragraph(
        f"A polynomial is fitted to {len(lesson.x)} noisy points, and tested on other values at "
        f"the same x. The errors are mean squared errors. {CREDIT}"
    )
    yield from [Line(), Line("1. Use fewer terms", "bold")]
    yield from paragraph("The order is the number of terms: the degree plus one.")
    yield from _table(lesson.order_table, order)
    yield from paragraph(
        f"More terms always fit the training points better, but the best order is {order}: "
        "beyond it they fit the noise."
    )
    yield from [Line(), Line("2. Keep every term, and penalise the coefficients", "bold")]
    yield from paragraph("Ridge adds the sum of their squares, divided by C, to the squared error.")
    yield from _table(lesson.c_table, C)
    yield from paragraph(
        f"The best C is {C:g}. As C grows the penalty fades, and the training error does reach 0: "
        f"it is {lesson.c_table['train_error'][-1]:.1e} at C = {HUGE_C[-1]:g}."
    )


def _table(table: ResultTable, best: float) -> Iterator[Line]:
    yield from [Line(), Line(f"  {table.columns[0]:>7}  training error  test error", "dim")]
    for setting, training, test in zip(*(table[name] for name in table), strict=True):
        text = f"  {setting:>7g}  {training:14.4f}  {test:10.4f}"
        yield Line(f"{text}  <- best", "bold") if round(best) == setting else Line(text)
    yield Line()
