"""`snugfit fit`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from snugfit.cli import answers, results
from snugfit.cli.outputs import Writer, check_ending, check_outputs, write_all, write_table
from snugfit.cli.parser import TABLES
from snugfit.cli.settings import keywords_of, validation_of
from snugfit.cli.terminal import show, watching
from snugfit.cli.values import UsageError
from snugfit.fitting import fit
from snugfit.result import Fit
from snugfit.rows.reading import open_table
from snugfit.spec.errors import listed, unknown
from snugfit.spec.results import ResultTable

PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
ANIMATED = ("degree", "lam", "size", "step")
# The kinds of plot that take each option, which is given as --plot-NAME. None is the usual kind.
PLOT_OPTIONS = {
    "columns": ("fit", "boundary", "shapes", None),
    "over": ("curve", "compare"),
    "at": ("compare",),
    "rates": ("cost",),
    "split": ("cost",),
}
DOTS_PER_INCH = 150


def run(options: Namespace) -> None:
    keywords, outputs = keywords_of(options), _output_paths(options)
    _check_kinds(options)
    check_outputs(outputs)
    with watching("Fitting"):
        table, holdout, test, banded = (
            None if files[0] is None else open_table(files, keywords["reading"])
            for files in (options.files, [options.validate], [options.test], [options.band])
        )
        check_outputs(
            outputs, [path for t in (table, holdout, test, banded) if t for path in t.paths]
        )
        _check_endings(options)
        cv = validation_of(options, holdout)
        fitted = fit(table, options.target, cv=cv, threshold=options.threshold, **keywords)
        asked = answers.asked_tables(fitted, options, banded)
        findings = results.Findings(
            fitted,
            None if test is None else fitted.score(test),
            fitted.expected_error if options.expected_error else None,
            {name: results.table_of(fitted, name) for name in options.shown or ()} | asked,
        )
        # The verdict is reached before any file is replaced, since it too can be refused.
        _ = fitted.verdict
        write_all(_writers(fitted, options, asked))
        printed = (
            results.as_json(findings)
            if options.json
            else results.as_lines(findings, outputs, options.details)
        )
    if isinstance(printed, str):
        print(printed)
    else:
        show(printed)


def _output_paths(options: Namespace) -> list[str]:
    paired = [path for _, path in [*options.plot, *options.animate, *options.table]]
    return [path for path in (options.save, options.report, *paired) if path is not None]


def _plot_options(options: Namespace) -> dict[str, object]:
    """Return the --plot-NAME options that were given. A value of 0 counts as given."""
    found = {name: getattr(options, f"plot_{name}") for name in PLOT_OPTIONS}
    return {name: v for name, v in found.items() if v is not False and v not in (None, [])}


def _check_kinds(options: Namespace) -> None:
    """Refuse unknown plots, animations and tables now, and not after a long fit."""
    for kind, path in options.plot:
        from snugfit.pictures.scenes.gallery import KINDS

        _check_choice("plot", kind, KINDS)
        _check_suffix(path, PICTURES)
    for name in _plot_options(options):
        if not any(kind in PLOT_OPTIONS[name] for kind, _ in options.plot):
            kinds = [kind for kind in PLOT_OPTIONS[name] if kind]
            either = listed(kinds, last="or")
            raise UsageError(f"--plot-{name} needs a {either} plot. Add --plot {kinds[0]}=FILE.")
    for over, path in options.animate:
        _check_choice("animation over", over, ANIMATED)
        _check_suffix(path, (".gif",))
    for name, path in options.table:
        if name is None:
            raise UsageError(f"--table takes NAME=FILE, such as curve={path}.")
        _check_choice("table", name, (*TABLES, *answers.ASKED))
    answers.check_options(options)


def _check_endings(options: Namespace) -> None:
    check_ending(options.save, ".json")
    check_ending(options.report, ".html")
    for _, path in options.table:
        check_ending(path, ".csv")


def _check_choice(noun: str, choice: str | None, known: tuple[str, ...]) -> None:
    if choice is not None and choice not in known:
        raise UsageError(str(unknown(noun, choice, known)))


def _check_suffix(path: str, suffixes: tuple[str, ...]) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise UsageError(f"{path!r} must end in {listed(suffixes, last='or')}.")


def _writers(fitted: Fit, options: Namespace, asked: dict[str, ResultTable]) -> dict[str, Writer]:
    writers: dict[str, Writer] = {options.save: fitted.save, options.report: fitted.report}
    for kind, path in options.plot:
        given = _plot_options(options).items()
        suited = {name: value for name, value in given if kind in PLOT_OPTIONS[name]}
        writers[path] = plot_writer(fitted, kind, **suited)
    for over, path in options.animate:
        writers[path] = partial(fitted.animate, over=over)
    for name, path in options.table:
        writers[path] = partial(write_table, asked.get(name) or results.table_of(fitted, name))
    return {path: write for path, write in writers.items() if path is not None}


def plot_writer(fitted: Fit, kind: str | None, **options: object) -> Writer:
    return lambda path: fitted.plot(kind, **options).savefig(path, dpi=DOTS_PER_INCH)
