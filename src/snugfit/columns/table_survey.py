"""Survey a whole table, again if its first rows or a missing-value code misled the first pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from snugfit.columns.missing_codes import find_codes, notes_on_codes
from snugfit.columns.roles import RowsInUse
from snugfit.columns.selection import Selection
from snugfit.columns.survey import Survey, Surveyor
from snugfit.columns.table_reader import TableReader
from snugfit.columns.tallies import NumberTally
from snugfit.rows.checksums import ORDER, FirstPass
from snugfit.rows.holding import Picked
from snugfit.rows.reading.convert import marker_values
from snugfit.rows.streamed import Stream, run_here
from snugfit.rows.table import Column, GuessContradicted, Table
from snugfit.spec.arrays import Matrix
from snugfit.spec.errors import Note, SnugfitError, listed


class AsStream(NamedTuple):
    """A surveyed table whose columns are read as a stream, which may be `held` in memory."""

    stream: Stream
    held: bool


class AsMatrix(NamedTuple):
    """A surveyed table whose rows in use have all their inputs in one `matrix`."""

    matrix: Matrix
    used: RowsInUse


class Surveyed(NamedTuple):
    reader: TableReader
    survey: Survey
    rows: AsStream | AsMatrix


def infer_and_survey(reader: TableReader, selection: Selection) -> tuple[list[Column], Surveyed]:
    """Guess a stream's columns from its start, and start again if the survey contradicts that."""

    def attempt(table: Table) -> tuple[list[Column], Surveyed]:
        own = structs.replace(reader, table=table)
        _require_a_target(own)
        columns = table.columns(own.roles.inputs)
        return columns, _survey(own, columns, selection, expects_codes=True)

    try:
        return attempt(reader.table.guessing([*reader.roles.filtering, *reader.roles.inputs]))
    except GuessContradicted:
        return attempt(reader.table)


def with_codes_missing(
    columns: list[Column], surveyed: Surveyed, selection: Selection
) -> tuple[list[Column], Surveyed, list[Note]]:
    """If the survey found codes such as -999, survey again with those as gaps.

    A target that lay outside its family, and was no code after all, is then refused.
    """
    reader, survey = surveyed.reader, surveyed.survey
    roles, numbers = reader.roles, {c.name for c in columns if c.kind == "number"}
    tallies = {name: tally for name, tally in survey.tallies.items() if name in numbers}
    suspected = {
        name: tally.code_tally
        for name, tally in ({roles.target: survey.target} | tallies).items()
        if isinstance(tally, NumberTally) and tally.code_tally
    }
    if selection.task == "classification" or survey.labelled:
        suspected.pop(roles.target, None)
    codes = find_codes(suspected, selection.reading.not_missing) if suspected else {}
    if roles.strict:  # A Dask array's inputs are looked at later, as any array's are.
        codes = {name: found for name, found in codes.items() if name == roles.target}
    notes = notes_on_codes({name.lstrip("\0"): v for name, v in codes.items()}, not roles.strict)
    codes, family = {} if roles.strict else codes, selection.family
    if not codes:
        ends = np.array([survey.target.low, survey.target.high] if survey.target else [])
        if not (family and family.outside(ends).any()):
            return columns, surveyed, notes
    columns = [
        structs.replace(c, markers=(*c.markers, *codes[c.name])) if c.name in codes else c
        for c in columns
    ]
    roles = roles._replace(target_codes=marker_values(tuple(codes.get(roles.target, ()))))
    reader = structs.replace(reader, roles=roles, first_pass=None)
    return columns, _survey(reader, columns, selection), notes


def _require_a_target(reader: TableReader) -> None:
    if reader.y is None:
        raise SnugfitError(f"Name the column to predict: one of {listed(reader.table.names, 12)}.")
    for column in reader.filtering:
        if column.kind in ("date", "time"):
            raise SnugfitError(
                f"{column.name} holds {column.kind}s, so it cannot be the "
                f"{reader.roles.others[column.name]}. Turn it into a number, such as days elapsed."
            )


def _survey(
    reader: TableReader,
    columns: Sequence[Column],
    selection: Selection,
    expects_codes: bool = False,
) -> Surveyed:
    table, roles, task, family = reader.table, reader.roles, selection.task, selection.family
    here = reader.runner is run_here and not table.streamed
    matrix = table.matrix(roles.inputs) if here and all(c.plain for c in columns) else None
    if matrix is not None and len(matrix):
        used = reader.in_use(len(matrix))
        X = Picked(used.rows).of(matrix)
        surveyor = Surveyor(roles, (), task, family=family, expects_codes=expects_codes)
        if len(X) and (survey := surveyor.of_matrix(X, len(matrix), used)):
            return Surveyed(reader, survey, AsMatrix(X, used))
    columns = [column for column in columns if column.kind != "empty"]
    stream = reader.stream(columns)
    # Files are known to be unchanged by their size and time. What Dask computes is not.
    computed = any(partition.needs for partition in stream.partitions)
    watched = [*roles.filtering, *(column.name for column in columns)] if computed else []
    watched = [ORDER, *watched] if computed and selection.ordered else watched
    surveyor = Surveyor(roles, columns, task, not here, watched, family, expects_codes)
    survey = surveyor.survey(stream, table.place, "" if here else "Surveying columns")
    if watched:
        reader = structs.replace(reader, first_pass=FirstPass(watched, survey.checksums))
    lengths = [given for given, _ in survey.partition_rows]
    return Surveyed(reader, survey, AsStream(stream._replace(lengths=lengths), here))
