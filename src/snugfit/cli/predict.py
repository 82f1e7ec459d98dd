"""`snugfit predict`: a stretch of rows at a time, so that a file of any size will do."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from snugfit.cli.outputs import check_outputs, destinations, text_output, write_rows
from snugfit.cli.settings import reading_of
from snugfit.cli.terminal import show_notes, watching
from snugfit.model.model import Model, load
from snugfit.rows.reading import find_name, open_table
from snugfit.rows.reading.cells import text_of
from snugfit.rows.table import Table
from snugfit.spec.arrays import Matrix
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.progress import report
from snugfit.spec.spreadsheets import inert

# Rows become Python objects this many at a time.
BATCH = 8192


def run(options: Namespace) -> None:
    outputs, reading = destinations(options.output), reading_of(options)
    check_outputs(outputs, [options.model])
    model = load(options.model)
    notes: list[Note] = []
    with watching("Reading", with_bar=bool(outputs) or not sys.stdout.isatty()):
        table = open_table(options.files, reading)
        check_outputs(outputs, table.paths)
        copied = [find_name(name, table.names) for name in options.copy]
        copied = [] if options.no_copy else copied or list(table.names)
        rows = _answers(model, table, options.interval, notes)
        if copied:
            rows = _beside(table.written_rows(copied), rows)
        # A refusal of the first rows comes before anything is written.
        first = list(itertools.islice(rows, 1))
        header = _header(model, copied, options.interval)
        with text_output(options.output) as file:
            write_rows(itertools.chain([header], first, rows), file)
    sys.stdout.flush()
    show_notes(notes)


def _header(model: Model, copied: Sequence[str], level: float | None) -> list[str]:
    added = ["prediction", *(["lower", "upper"] if level is not None else [])]
    added += [f"probability_{text_of(v)}" for v in ([] if model.classes is None else model.classes)]
    names = list(copied)
    for name in added:
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        names.append(next(v for v in itertools.chain([name], numbered) if v not in names))
    return list(map(inert, names))


def _answers(
    model: Model, table: Table, level: float | None, notes: list[Note]
) -> Iterator[Sequence[Any]]:
    done = 0
    for inputs in model.chunks(table, notes):
        columns = _columns(model, inputs, level)
        for start in range(0, inputs.shape[0], BATCH):
            yield from zip(*(v[start : start + BATCH].tolist() for v in columns), strict=True)
        done += inputs.shape[0]
        report("Predicting rows", done)


def _columns(model: Model, inputs: Matrix, level: float | None) -> list[Any]:
    ends = [] if level is None else list(model.interval(inputs, level).T)
    if model.classes is None:
        return [model.predict_inputs(inputs), *ends]
    probabilities = model.probabilities(inputs)
    labels = np.array([inert(text_of(label)) for label in model.classes], dtype=object)
    return [labels[probabilities.argmax(axis=1)], *probabilities.T]


def _beside(
    texts: Iterator[Sequence[str]], answers: Iterator[Sequence[Any]]
) -> Iterator[Sequence[Any]]:
    for answer, cells in itertools.zip_longest(answers, texts):
        if answer is None or cells is None:
            raise SnugfitError("The file changed while it was read. Wait until it is complete.")
        yield (*map(inert, cells), *answer)
