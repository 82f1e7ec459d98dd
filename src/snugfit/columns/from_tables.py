"""Prepare frames, files and Dask collections: survey them once, then encode their rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from snugfit.columns.block_encoder import BlockEncoder
from snugfit.columns.checks import Place
from snugfit.columns.dataset import ColumnUse, Dataset, Indicators
from snugfit.columns.encoder import UNSEEN, UnseenCounts
from snugfit.columns.encoding import Encoding
from snugfit.columns.held_out import HeldOutEncoder
from snugfit.columns.leaks import notes_on_leaks, sample_size
from snugfit.columns.planning import Plan, commonest_spellings, notes_on_columns, plan_columns
from snugfit.columns.ranks import GIVEN_SIDE, order_of_dtype, ranks, time_ranks
from snugfit.columns.roles import GIVEN_TARGET, assign_roles, notes_on_rows
from snugfit.columns.selection import Selection
from snugfit.columns.sources import canonical_key
from snugfit.columns.survey import Survey
from snugfit.columns.table_reader import TableReader
from snugfit.columns.table_survey import AsMatrix, Surveyed, infer_and_survey, with_codes_missing
from snugfit.columns.tallies import NumberTally
from snugfit.columns.target import Target, choose_classes, given_column, numeric_target
from snugfit.rows import arrays
from snugfit.rows.cluster import computed_together, is_dask, is_dask_array
from snugfit.rows.holding import Picked, hold, never_changes
from snugfit.rows.opening import as_table, choose_runner, values_in_memory
from snugfit.rows.reading import find_name
from snugfit.rows.reading.libraries import collected
from snugfit.rows.source import Block, MemoryRows, Rows, sample_numbers, stack
from snugfit.rows.streamed import StreamedRows
from snugfit.rows.table import Column, Table, Values
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, listed


def prepare_table(X: Any, y: Any, selection: Selection) -> Dataset:
    X = collected(X)
    table = as_table(X, selection.reading)
    if selection.columns is None and _is_own_column(X, y, table.names):
        y = table.names[list(X.columns).index(y.name)]
    if is_dask(X):
        X, (y, weights, exposure) = computed_together(X, [y, selection.weights, selection.exposure])
        table = as_table(X, selection.reading)
        selection = replace(selection, weights=weights, exposure=exposure)
    roles = assign_roles(table.names, y, selection)
    if is_dask_array(X):
        roles = roles._replace(strict=True)
    runner = choose_runner(X, table, selection.scheduler)
    regression = selection.task == "regression"
    reader = TableReader(
        table, roles, y, selection.weights, runner, regression, exposure=selection.exposure
    )
    columns, surveyed = infer_and_survey(reader, selection)
    columns, surveyed, notes = with_codes_missing(columns, surveyed, selection)
    reader, survey = surveyed.reader, surveyed.survey
    table, roles = reader.table, reader.roles
    notes += notes_on_rows(roles.target_name, survey.given, survey.used, survey.without_target)
    target, spellings = _choose_target(surveyed, selection, notes)
    target = _with_columns(target, reader)

    position = roles.positions(table.names)
    offered = {position[column.name]: column for column in columns}
    if roles.strict:
        selection = replace(selection, columns=roles.inputs)
    plans = plan_columns(offered, survey.tallies, survey.used, selection, table.declared_order)
    encoding = Encoding(len(position), tuple(plan.source for plan in plans if plan.source))
    block_encoder = BlockEncoder(roles, encoding.used, target, spellings)
    rows, check_unchanged = _make_rows(surveyed, block_encoder)
    kept, place, values = _row_lookups(surveyed, selection.aside)
    side, times = _rankers(values, place, table)
    notes = [*table.notes, *notes, *notes_on_columns(plans)]
    centre, ends = _centre_and_ends(encoding, survey)
    if roles.strict:
        encoding = Encoding(len(position)).only(list(offered))
    else:
        notes += notes_on_leaks(_sample(rows, survey, block_encoder), encoding, target)

    uses = () if roles.strict else _uses(reader, zip(columns, plans, strict=True), survey)
    indicators = None
    if any(plan.indicated for plan in plans):
        made = [structs.replace(plan.indicated or plan, missing=plan.missing) for plan in plans]
        expanded = Encoding(encoding.width, tuple(plan.source for plan in made if plan.source))
        indicators = Indicators(
            expanded,
            [plan.indicated.note for plan in plans if plan.indicated and plan.indicated.note],
            _uses(reader, zip(columns, made, strict=True), survey),
            *_centre_and_ends(expanded, survey),
        )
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
        HeldOutEncoder(encoding, target, notes, block_encoder, selection.reading),
        check_unchanged,
        centre,
        uses,
        table.paths,
        None if encoding.sources is None else ends,
        indicators,
        not_missing=selection.reading.not_missing,
        ranked=[
            source.column.name
            for source in encoding.sources or ()
            if source.levels and table.declared_order(source.column.name).ranked
        ],
    )


def _is_own_column(X: Any, y: Any, names: Sequence[str]) -> bool:
    """Return whether y is a column of X, which must then not be an input as well."""
    name = getattr(y, "name", None)
    if name is None or len(names) == 1 or not hasattr(type(X), "dtypes"):
        return False
    if name not in X.columns or type(column := X[name]) is not type(y):
        return False
    return column.__dask_keys__() == y.__dask_keys__() if is_dask(y) else column.equals(y)


def _choose_target(
    surveyed: Surveyed, selection: Selection, notes: list[Note]
) -> tuple[Target, dict[str, Any] | None]:
    """Return the target and, for text labels, the commonest spelling of each class."""
    survey, roles, task = surveyed.survey, surveyed.reader.roles, selection.task
    name, labels, spellings = roles.target_name, survey.labels, None
    if labels and survey.labelled and roles.target != GIVEN_TARGET:
        spellings, labels = commonest_spellings(labels), Counter()
        respelled = []
        for label, count in (survey.labels or {}).items():
            usual = spellings[canonical_key(label)]
            labels[usual] += count
            respelled += [f"{label!r} as {usual!r}"] * (label != usual)
        if respelled:
            notes.append(Note(f"In {name}, labels were matched: {listed(sorted(respelled), 4)}."))
    elif labels and roles.target != GIVEN_TARGET and not any(label % 1 for label in labels):
        # A table's numbers are all read as floats, but whole labels were surely written as such.
        labels = Counter({int(label): count for label, count in labels.items()})
    target, found = choose_classes(name, labels, task, survey.labelled, selection.positive)
    notes += found
    if target is not None:
        return target, spellings
    assert survey.target is not None
    return numeric_target(name, survey.target.mean, selection.family), None


def _with_columns(target: Target, reader: TableReader) -> Target:
    """Record how the weights count, and where new rows will have their exposure and sigma."""
    roles, read = reader.roles, {column.name: column for column in reader.filtering}

    def column(key: str | None, keyword: str) -> Column | None:
        return None if key is None else read.get(key) or given_column(keyword, reader.table.names)

    sigma = column(roles.weights, "sigma") if roles.weighting == "sigma" else None
    exposure = column(roles.exposure, "exposure")
    return replace(target, exposure=exposure, weighting=roles.weighting, sigma=sigma)


def _make_rows(surveyed: Surveyed, block_encoder: BlockEncoder) -> tuple[Rows, Callable[[], None]]:
    reader, survey, found = surveyed
    place, roles = reader.table.place, reader.roles
    if isinstance(found, AsMatrix):
        matrix, used = found
        if len(block_encoder.sources) < len(roles.inputs):
            names = {source.column.name for source in block_encoder.sources}
            matrix = matrix[:, [name in names for name in roles.inputs]]
        return hold(
            matrix, Picked(), block_encoder.targets(used), used.weights, used.offset, checked=True
        )
    stream, held = found
    width = sum(source.width for source in block_encoder.sources)
    counts = [count for _, count in survey.partition_rows]
    if not held:
        stream = reader.guarded(stream, [source.column.name for source in block_encoder.sources])
        rows = StreamedRows(stream, block_encoder, counts, width)
        rows.weight = survey.weight
        return rows, never_changes
    return MemoryRows(block_encoder.whole(stream.chunks(), place, UnseenCounts())), never_changes


def _row_lookups(
    surveyed: Surveyed, aside: Sequence[str]
) -> tuple[Callable[[], Ints], Place, Callable[[Any], Values]]:
    """Return a dataset's `kept` and `place`, and a function that reads groups or times.

    For a streamed table each takes a pass, which is made only when it is first called.
    """
    reader, survey = surveyed.reader, surveyed.survey
    table, given, complete = reader.table, survey.given, survey.used == survey.given

    def kept() -> Ints:
        return np.arange(given) if complete else reader.kept

    def place(row: int) -> str:
        return table.place(row if complete else int(kept()[row]))

    known: dict[str, Values] = {}

    def side(column: Any) -> Values:
        if isinstance(column, str):
            if column not in known:
                known[column] = reader.column(column)
            return known[column]
        values = values_in_memory(column, GIVEN_SIDE, given)
        return values if complete else arrays.take(values, kept())

    if isinstance(surveyed.rows, AsMatrix) or surveyed.rows.held:
        # The caller may change a frame later, so all that can be asked of it is read now.
        if not complete:
            kept()
        for name in aside:
            side(name)
    return kept, place, side


def _rankers(
    values: Callable[[Any], Values], place: Place, table: Table
) -> tuple[Callable[[Any], Floats], Callable[[Any], Floats]]:
    """Return a dataset's `side` and `times` functions, which rank a column for validation."""

    def side(column: Any) -> Floats:
        named = isinstance(column, str)
        return ranks(values(column), column if named else GIVEN_SIDE, place, exact=not named)

    def times(column: Any) -> Floats:
        if isinstance(column, str):
            order = table.declared_order(find_name(column, table.names))
            return time_ranks(values(column), column, place, order.levels if order.ranked else ())
        return time_ranks(values(column), GIVEN_SIDE, place, order_of_dtype(column))

    return side, times


def _centre_and_ends(encoding: Encoding, survey: Survey) -> tuple[Floats, Floats]:
    """Return each input's mean, and its range as (2, inputs). An indicator's is 0 to 1."""
    found: list[float] = []
    for source in encoding.used:
        tally = survey.tallies[source.column.name]
        if source.indexed:
            found += 0, UNSEEN, len(source.levels)
            continue
        if isinstance(tally, NumberTally):
            origin, unit = source.origin, source.unit
            found += source.fill or 0.0, (tally.low - origin) / unit, (tally.high - origin) / unit
        for level in source.levels:
            if level.indicated:
                found += level.share * (tally.present / survey.used), 0, 1
        if source.gap_label is not None:
            found += 1 - tally.present / survey.used, 0, 1
    by_input = np.array(found, np.float64).reshape(-1, 3).T.copy()
    return by_input[0], by_input[1:]


def _sample(rows: Rows, survey: Survey, block_encoder: BlockEncoder) -> Block:
    if survey.samples:
        return stack([block for sample in survey.samples for block in block_encoder(sample.chunk)])
    return rows.pick(sample_numbers(rows.count, sample_size(rows.width)))


def _uses(
    reader: TableReader, plans: Iterable[tuple[Column, Plan]], survey: Survey
) -> list[ColumnUse]:
    roles = reader.roles
    uses = {c.name: ColumnUse(c.name, c.describe(), p.use, p.missing) for c, p in plans}
    for column in reader.filtering:
        missing = survey.without_target if column.name == roles.target else 0
        uses[column.name] = ColumnUse(
            column.name, column.describe(), roles.others[column.name], missing
        )
    return [
        uses.get(name) or ColumnUse(name, "", roles.others.get(name, "not chosen"))
        for name in reader.table.names
    ]
