"""`snugfit predict`, which works in batches of rows so that a file of any size will do."""

import itertools
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from snugfit.cli.outputs import check_ending, check_outputs, destinations, text_output, write_rows
from snugfit.cli.settings import reading_of
from snugfit.cli.terminal import show_notes, watching
from snugfit.cli.values import UsageError
from snugfit.model.model import Model, load
from snugfit.model.predictor import Encoded, Given
from snugfit.rows.reading import find_name, open_table
from snugfit.rows.reading.cells import text_of
from snugfit.rows.table import Table
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.names import made_unique
from snugfit.spec.progress import report
from snugfit.spec.spreadsheets import inert

# Rows become Python objects this many at a time.
BATCH = 8192
# Matches the start of a cell that might be a formula, in cells joined by NULs. Words, numbers and
# prices do not match.
_ODD_START = re.compile(r"\0(?![\w$€£\0]|\Z|-[\d.]*\d(?:[eE][-+]?\d+)?\0)")
_SPECIAL = ',"\r\n'
_QUOTED = re.compile(f"[{_SPECIAL}]")

# Columns of cells, ready to be written.
Batch = Sequence[Sequence[str]]


def run(options: Namespace) -> None:
    outputs, reading = destinations(options.output), reading_of(options)
    check_outputs(outputs, [options.model])
    model = load(options.model)
    model = model if options.threshold is None else model.with_threshold(options.threshold)
    notes: list[Note] = []
    with watching("Reading", with_bar=bool(outputs) or not sys.stdout.isatty()):
        table = open_table(options.files, reading, empty_rows=True)
        check_outputs(outputs, table.paths)
        check_ending(options.output, ".csv")
        copied = [find_name(name, table.names) for name in options.copy]
        copied = [] if options.no_copy else copied or list(table.names)
        batches = _answers(model, table, options, notes)
        if copied:
            batches = _beside(table.written_rows(copied), batches)
        # A refusal of the first rows comes before anything is written.
        first = list(itertools.islice(batches, 1))
        header = _header(model, copied, options)
        with text_output(options.output) as file:
            write_rows([header], file)
            file.writelines(map(_lines, itertools.chain(first, batches)))
    sys.stdout.flush()
    show_notes(notes)


def _explains(options: Namespace) -> bool:
    return options.explain or options.explain_class is not None


def _header(model: Model, copied: Sequence[str], options: Namespace) -> list[str]:
    added = ["prediction", *(["lower", "upper"] if options.interval is not None else [])]
    added += [f"probability_{text_of(v)}" for v in ([] if model.classes is None else model.classes)]
    if _explains(options):
        # Without a prefix, a shape would have the same name as its column.
        shapes = {shape.name for shape in model.decomposition.shapes}
        added += [f"effect_{name}" if name in shapes else name for name in model.explanation_names]
    return list(map(inert, [*copied, *made_unique(added, copied)]))


def _answers(model: Model, table: Table, options: Namespace, notes: list[Note]) -> Iterator[Batch]:
    """The added columns as text, a batch of rows at a time."""
    done, level = 0, options.interval
    exposure, sigma = (_column_or_number(v, table) for v in (options.exposure, options.sigma))
    if sigma is not None and level is None:
        raise UsageError("--sigma only changes intervals. Add --interval 0.9.")
    given = Given(exposure, sigma, for_intervals=level is not None)
    chosen = model.explained_class(options.explain_class)

    def answer(rows: Encoded) -> list[Any]:
        explained = model.explanation(rows, chosen) if _explains(options) else []
        if explained and model.family.outputs > 1:
            explained[0] = np.array(_cells(list(map(text_of, explained[0]))), dtype=object)
        return [*_columns(model, rows, level), *explained]

    for columns in model.answers(table, answer, notes, given):
        for start in range(0, len(columns[0]), BATCH):
            yield [list(map(str, column[start : start + BATCH].tolist())) for column in columns]
        done += len(columns[0])
        report("Predicting rows", done)


def _column_or_number(text: str | None, table: Table) -> str | float | None:
    try:
        return text if text is None or text in table.names else float(text)
    except ValueError:
        return text


def _columns(model: Model, rows: Encoded, level: float | None) -> list[Any]:
    ends = [] if level is None else list(model.interval(rows, level).T)
    if model.classes is None:
        return [model.predictions(rows), *ends]
    probabilities = model.probabilities_of(scores := model.scores(rows))
    labels = np.array(_cells(list(map(text_of, model.classes))), dtype=object)
    return [labels[model.decisions(scores)], *probabilities.T]


def _beside(rows: Iterator[Sequence[str]], answers: Iterator[Batch]) -> Iterator[Batch]:
    """Put the copied input columns before each batch of answers, and check that they line up."""
    changed = SnugfitError("The file changed while it was read. Wait until it is complete.")
    for added in answers:
        copied = list(itertools.islice(rows, len(added[0])))
        if len(copied) < len(added[0]):
            raise changed
        yield [*map(_cells, zip(*copied, strict=True)), *added]
    if next(rows, None) is not None:
        raise changed


def _cells(texts: Sequence[str]) -> Sequence[str]:
    """A column's texts as CSV cells that no spreadsheet runs as formulas.

    One search of them all shows that most columns need no change.
    """
    joined = "\0" + "\0".join(texts) + "\0"
    if _ODD_START.search(joined) or joined.count("\0") > len(texts) + 1:
        texts = list(map(inert, texts))
    if any(mark in joined for mark in _SPECIAL):
        return ['"' + v.replace('"', '""') + '"' if _QUOTED.search(v) else v for v in texts]
    return texts


def _lines(batch: Batch) -> str:
    return "\n".join(map(",".join, zip(*batch, strict=True))) + "\n"
