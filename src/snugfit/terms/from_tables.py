"""Prepare frames, files and Dask collections: survey them once, then encode their rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows import arrays
from snugfit.rows.checksums import checked
from snugfit.rows.cluster import is_dask, is_dask_array
from snugfit.rows.holding import Picked, hold, never_changes
from snugfit.rows.opening import as_table, choose_runner
from snugfit.rows.reading import find_name
from snugfit.rows.source import Block, MemoryRows, Rows, sample_numbers, stack
from snugfit.rows.streamed import Stream, StreamedRows, run_here
from snugfit.rows.table import Column, Values
from snugfit.spec.arrays import Floats, Ints, Matrix
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.terms.dataset import ColumnUse, Dataset, Selection
from snugfit.terms.encoder import Surprises
from snugfit.terms.encoding import Encoding
from snugfit.terms.held_out import HeldOut
from snugfit.terms.leaks import notes_on_leaks, sample_size
from snugfit.terms.planning import Plan, commonest_spellings, notes_on_columns, plan_columns
from snugfit.terms.roles import (
    GIVEN_SIDE,
    GIVEN_TARGET,
    Roles,
    Used,
    assign_roles,
    notes_on_rows,
    ranks,
    time_ranks,
)
from snugfit.terms.sources import level_key
from snugfit.terms.survey import Survey, Surveyor
from snugfit.terms.table_reader import BlockMaker, TableReader
from snugfit.terms.target import Place, Target, choose_classes

# A table whose inputs would pass this many values (1 GiB), and several times its own size, is
# encoded afresh at each pass.
MAX_HELD_VALUES, MAX_GROWTH = 2**27, 4


class Surveyed(NamedTuple):
    """The `stream` may be `held` in memory.

    It lacks the inputs if they are all in one `matrix`, of which some rows are `used`.
    """

    survey: Survey
    stream: Stream
    held: bool
    matrix: Matrix | None = None
    used: Used | None = None


def prepare_table(X: Any, y: Any, selection: Selection) -> Dataset:
    table = as_table(X, selection.reading)
    if selection.columns is None and _is_own_column(X, y, table.names):
        y = y.name
    roles = replace(assign_roles(table.names, y, selection), strict=is_dask_array(X))
    runner = choose_runner(X, table, selection.scheduler)
    reader = TableReader(table, roles, y, selection.weights, runner)
    _require_a_target(reader)
    columns = table.columns(roles.inputs)
    surveyed = _survey(reader, columns, selection.task)
    survey = surveyed.survey
    notes = notes_on_rows(roles.target_name, survey.given, survey.used, survey.without_target)
    target, spellings = _choose_target(survey, roles, selection.task, notes)

    position = roles.positions(table.names)
    offered = {position[column.name]: column for column in columns}
    if roles.strict:
        selection = replace(selection, columns=roles.inputs)
    plans = plan_columns(offered, survey.tallies, survey.used, selection)
    encoding = Encoding(len(position), tuple(plan.source for plan in plans if plan.source))
    maker = BlockMaker(roles, encoding.used, target, spellings)
    rows, check_unchanged = _make_rows(reader, surveyed, maker)
    kept, place, values = _row_lookups(reader, surveyed, selection.aside)
    side, times = _rankers(values, place, _dtypes(X, table.names, selection.aside))
    notes = [*table.notes, *notes, *notes_on_columns(plans)]
    centre = _means(encoding, survey)
    if roles.strict:
        encoding = Encoding(len(position)).only(list(offered))
    else:
        notes += notes_on_leaks(_sample(rows, survey, maker), encoding, target)

    uses = () if roles.strict else _uses(reader, zip(columns, plans, strict=True), survey)
    return Dataset(
        rows,
        encoding,
        target,
        notes,
        survey.given,
        kept,
        place,
        side,
        times,
        HeldOut(encoding, target, notes, maker, selection.reading),
        check_unchanged,
        centre,
        uses,
        table.paths,
    )


def _is_own_column(X: Any, y: Any, names: Sequence[str]) -> bool:
    """Whether y is `X[name]`, which must then not be an input as well."""
    name = getattr(y, "name", None)
    if len(names) == 1 or not hasattr(X, "dtypes") or name not in list(X.columns):
        return False
    column = X[name]
    if not isinstance(name, str) or type(column) is not type(y):
        return False
    return column.__dask_keys__() == y.__dask_keys__() if is_dask(y) else column.equals(y)


def _require_a_target(reader: TableReader) -> None:
    if reader.y is None:
        raise SnugfitError(f"Name the column to predict: one of {listed(reader.table.names, 12)}.")
    for column in reader.judging:
        if column.kind in ("date", "time"):
            raise SnugfitError(
                f"{column.name} holds {column.kind}s, so it cannot be the "
                f"{reader.roles.others[column.name]}. Turn it into a number, such as days elapsed."
            )


def _survey(reader: TableReader, columns: Sequence[Column], task: str) -> Surveyed:
    table, roles = reader.table, reader.roles
    here = reader.runner is run_here and not table.streamed
    matrix = table.matrix(roles.inputs) if here and all(c.plain for c in columns) else None
    if matrix is not None and len(matrix):
        surveyor, stream = Surveyor(roles, (), task), reader.stream([])
        survey = surveyor.survey(stream, table.place)
        (used,) = stream.gather(lambda chunk: roles.in_use(chunk, table.place))
        if survey.used and (tallies := surveyor.of_matrix(matrix, used)):
            return Surveyed(replace(survey, tallies=tallies), stream, here, matrix, used)
    columns = [column for column in columns if column.kind != "empty"]
    stream = reader.stream(columns)
    # Files are known to be unchanged by their size and time. What Dask computes is not.
    computed = any(stretch.needs for stretch in stream.stretches)
    watched = [roles.target, *(column.name for column in columns[:1])] if computed else []
    surveyor = Surveyor(roles, columns, task, sampling=not here, watched=watched)
    survey = surveyor.survey(stream, table.place, "" if here else "Surveying columns")
    lengths = [given for given, _ in survey.stretches]
    if watched:
        stream = checked(stream, watched, survey.checksums)
    return Surveyed(survey, replace(stream, lengths=lengths), here)


def _choose_target(
    survey: Survey, roles: Roles, task: str, notes: list[Note]
) -> tuple[Target, dict[str, Any] | None]:
    """The target, and for a column of labels the one spelling of each."""
    name, labels, spellings = roles.target_name, survey.labels, None
    if labels and survey.labelled and roles.target != GIVEN_TARGET:
        spellings, labels = commonest_spellings(labels), Counter()
        respelled = []
        for label, count in (survey.labels or {}).items():
            usual = spellings[level_key(label)]
            labels[usual] += count
            respelled += [f"{label!r} as {usual!r}"] * (label != usual)
        if respelled:
            notes.append(Note(f"In {name}, labels were matched: {listed(sorted(respelled), 4)}."))
    elif labels and roles.target != GIVEN_TARGET and not any(label % 1 for label in labels):
        # A table's numbers are all read as floats, but whole labels were surely written as such.
        labels = Counter({int(label): count for label, count in labels.items()})
    target, found = choose_classes(name, labels, task, survey.labelled)
    notes += found
    if target is not None:
        return target, spellings
    assert survey.target is not None
    return Target(name, mean=survey.target.mean), None


def _make_rows(
    reader: TableReader, surveyed: Surveyed, maker: BlockMaker
) -> tuple[Rows, Callable[[], None]]:
    survey, stream, held, matrix, used = surveyed
    place, roles = reader.table.place, reader.roles
    if matrix is not None and used is not None:
        picked = Picked(used.rows)
        if len(maker.sources) < len(roles.inputs):
            names = {source.column.name for source in maker.sources}
            picked = Picked(used.rows, np.flatnonzero([name in names for name in roles.inputs]))
        return hold(picked.of(matrix), Picked(), maker.targets(used), used.weights)
    width = sum(source.width for source in maker.sources)
    counts = [count for _, count in survey.stretches]
    if not held:
        rows = StreamedRows(stream, maker, counts, width)
        rows.weight = survey.weight
        return rows, never_changes
    if survey.used * width <= MAX_HELD_VALUES or width <= MAX_GROWTH * len(maker.sources):
        return MemoryRows(maker.whole(stream.chunks(), place, Surprises())), never_changes
    copies = [arrays.copy_of(chunk) for chunk in stream.chunks()]
    return StreamedRows(Stream.holding(copies), maker, counts, width), never_changes


def _row_lookups(
    reader: TableReader, surveyed: Surveyed, aside: Sequence[str]
) -> tuple[Callable[[], Ints], Place, Callable[[Any], Values]]:
    """A dataset's `kept`, `place` and side values. A stream pays for their passes only if asked."""
    survey, table = surveyed.survey, reader.table
    given, complete = survey.given, survey.used == survey.given

    @cache
    def lost_some() -> Ints:
        return reader.kept(reader.stream([]))

    def kept() -> Ints:
        return np.arange(given) if complete else lost_some()

    def place(row: int) -> str:
        return table.place(row if complete else int(kept()[row]))

    named = cache(reader.column)

    def side(column: Any) -> Values:
        if isinstance(column, str):
            return named(column)
        column = column.compute() if is_dask(column) else column
        values = arrays.as_values(column, GIVEN_SIDE, given)
        return values if complete else arrays.take(values, kept())

    if surveyed.held:
        # The caller may change a frame later, so all that can be asked of it is read now.
        if not complete:
            kept()
        for name in aside:
            named(name)
    return kept, place, side


def _dtypes(X: Any, names: Sequence[str], wanted: Sequence[str]) -> dict[str, Any]:
    """The types that a frame declares for some of its columns."""
    declared = list(getattr(X, "dtypes", ())) if wanted and len(names) > 1 else []
    if len(declared) != len(names):
        return {}
    return {name: declared[list(names).index(find_name(name, names))] for name in wanted}


def _rankers(
    values: Callable[[Any], Values], place: Place, dtypes: dict[str, Any]
) -> tuple[Callable[[Any], Floats], Callable[[Any], Floats]]:
    """A dataset's `side` and `times`."""

    def side(column: Any) -> Floats:
        named = isinstance(column, str)
        return ranks(values(column), column if named else GIVEN_SIDE, place, exact=not named)

    def times(column: Any) -> Floats:
        if isinstance(column, str):
            return time_ranks(values(column), column, place, dtypes.get(column))
        return time_ranks(values(column), GIVEN_SIDE, place, getattr(column, "dtype", None))

    return side, times


def _means(encoding: Encoding, survey: Survey) -> Floats:
    means = []
    for source in encoding.used:
        present = survey.tallies[source.column.name].present / survey.used
        if source.levels:
            means += [level.share * present for level in source.levels if level.indicated]
        else:
            means.append(source.fill or 0.0)
        means += [1 - present] * (source.gap_label is not None)
    return np.array(means)


def _sample(rows: Rows, survey: Survey, maker: BlockMaker) -> Block:
    if survey.samples:
        return stack([block for sample in survey.samples for block in maker(sample.chunk)])
    return rows.pick(sample_numbers(rows.count, sample_size(rows.width)))


def _uses(
    reader: TableReader, plans: Iterable[tuple[Column, Plan]], survey: Survey
) -> list[ColumnUse]:
    roles = reader.roles
    uses = {c.name: ColumnUse(c.name, c.describe(), p.use, p.missing) for c, p in plans}
    for column in reader.judging:
        missing = survey.without_target if column.name == roles.target else 0
        uses[column.name] = ColumnUse(
            column.name, column.describe(), roles.others[column.name], missing
        )
    return [
        uses.get(name) or ColumnUse(name, "", roles.others.get(name, "not chosen"))
        for name in reader.table.names
    ]
