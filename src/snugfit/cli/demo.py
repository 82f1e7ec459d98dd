"""`snugfit demo`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from snugfit.cli.outputs import check_outputs, write_all
from snugfit.cli.terminal import paragraph, show, watching
from snugfit.lesson.points import CREDIT, HUGE_C, Lesson, c_name, order_name
from snugfit.printing.text import Line
from snugfit.spec.errors import SnugfitError
from snugfit.spec.results import ResultTable

TRY = "  snugfit fit points.csv --target y --validate test-points.csv --degree 1..15 --penalty none"


def run(options: Namespace) -> None:
    lesson = Lesson()
    if options.output is None:
        hint = "For the playground, plots and report, run `snugfit demo --output DIR`."
        show([*_lesson(lesson), Line(), *paragraph(hint)])
        return
    from snugfit.cli.demo_files import demo_files

    folder, files = _folder(options.output), demo_files(lesson)
    check_outputs([folder / file.name for file in files])
    with watching("Drawing the lesson"):
        write_all({folder / file.name: file.write for file in files})
    lines = [*_lesson(lesson), Line(), Line(f"Written to {options.output}", "bold")]
    for file in files:
        lines += paragraph(file.about, f"  {file.name:<19}")
    lines += [Line(), Line("To search the degrees yourself, run this in that folder:"), Line(TRY)]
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
    order, C = lesson.best_order, lesson.best_c
    yield Line("Overfitting and its two cures", "bold")
    yield from paragraph(
        f"A polynomial is fitted to {len(lesson.x)} noisy points, and tested on other values at "
        f"the same x. The errors are mean squared errors. {CREDIT}"
    )
    yield from [Line(), Line("1. Use fewer terms", "bold")]
    yield from paragraph("The order is the number of terms: the degree plus one.")
    yield from _table(lesson.order_table, order)
    yield from paragraph(
        "More terms always fit the training points better, but the best is "
        f"{order_name(order)}: beyond it they fit the noise."
    )
    yield from [Line(), Line("2. Keep every term, and penalise the coefficients", "bold")]
    yield from paragraph(
        "Ridge adds lam times the sum of their squares to the sum of squared errors. C is 1 / lam."
    )
    yield from _table(lesson.c_table, C)
    yield from paragraph(
        f"The best is {c_name(C)}. As C grows the penalty fades, and the training error does "
        f"reach 0: it is {lesson.c_table['train_error'][-1]:.1e} at C = {HUGE_C[-1]:g}."
    )


def _table(table: ResultTable, best: float) -> Iterator[Line]:
    """The first column is the post's setting, and the last the same in snugfit's words."""
    first, *_, last = table.columns
    yield from [Line(), Line(f"  {first:>7}  training error  test error  {last:>8}", "dim")]
    for setting, training, test, own in zip(*table.values(), strict=True):
        text = f"  {setting:>7g}  {training:14.4f}  {test:10.4f}  {own:8.3g}"
        yield Line(f"{text}  <- best", "bold") if setting == best else Line(text)
    yield Line()
