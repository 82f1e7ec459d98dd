"""Decide from a survey how each column is used."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any
from unicodedata import normalize

from msgspec import Struct
from msgspec.structs import replace

from snugfit.columns.identifiers import numbers_identify, text_identifies
from snugfit.columns.references import not_a_category, reference_index, references_by_column
from snugfit.columns.selection import Selection
from snugfit.columns.sources import Level, Source, canonical_key, level_key
from snugfit.columns.tallies import MAX_DISTINCT, LevelTally, NumberTally, Tally
from snugfit.rows.table import SECONDS, Column, LevelOrder
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.reading import option
from snugfit.spec.spelling import spelled
from snugfit.spec.words import counted

DAY, HOUR = 86_400.0, 3_600.0
# A category has at most this many levels; the smallest are pooled into the last of them.
MAX_LEVELS = 500
# A level is rare with one row, or with fewer than this many if they are also under 1% of all.
RARE_ROWS, RARE_SHARE = 5, 0.01
# True and False may come back as 1 and 0, as they do from a spreadsheet or an array.
_TRUTHS: dict[str, tuple[str, ...]] = {"false": ("0",), "true": ("1",)}


class Plan(Struct, frozen=True):
    """One column's `source`, or None if it is set aside, and its `use` in words.

    indicated : for a category, whose source is indexed, the plan that makes indicators of it.
    """

    source: Source | None
    use: str
    missing: int = 0
    note: Note | None = None
    indicated: "Plan | None" = None


def plan_columns(
    columns: Mapping[int, Column],
    tallies: Mapping[str, Tally],
    used: int,
    selection: Selection,
    declared_order: Callable[[str], LevelOrder],
) -> list[Plan]:
    """A plan for each of the columns, which are keyed by position.

    One that the user named is never set aside as an identifier, nor are numbers if nothing
    else would be left.
    """
    references = references_by_column(selection.reference, [v.name for v in columns.values()])

    def plan_all(keep_numbers: bool) -> list[Plan]:
        plans = []
        for at, column in columns.items():
            tally = tallies.get(column.name)
            if tally is None or not tally.present:
                plan = _aside(column, "empty")
            elif isinstance(tally, LevelTally):
                order, reference = declared_order(column.name).levels, references.get(column.name)
                plan = _plan_category(column, at, tally, used, selection, order, reference)
            elif not keep_numbers and column.kind == "number" and numbers_identify(tally.head):
                plan = _aside(column, "an identifier", _how_to_keep())
            else:
                plan = _plan_number(column, at, tally, used)
            if column.name in references and not plan.indicated:
                raise not_a_category(column.name)
            missing = used - (tally.present if tally else 0)
            plans.append(replace(plan, missing=missing) if missing else plan)
        return plans

    for keep_numbers in (selection.columns is not None, True):
        plans = plan_all(keep_numbers)
        if any(plan.source for plan in plans):
            return plans
    reasons = " ".join(plan.note.text for plan in plans[:5] if plan.note)
    raise SnugfitError(f"No column can serve as an input. {reasons}")


def _how_to_keep() -> str:
    return f" To use it, name it {spelled('among the columns', 'with --columns')}."


def _aside(column: Column, what: str, remedy: str = "", doubt: bool = False) -> Plan:
    note = Note(f"{column.name} was set aside: it is {what}.{remedy}", doubt)
    return Plan(None, f"set aside: {what}", note=note)


def _plan_number(column: Column, position: int, tally: NumberTally, used: int) -> Plan:
    gap_label = "missing" if tally.present < used else None
    gaps = ", gaps filled and marked" if gap_label else ""
    if column.kind == "number":
        source = Source(column, position, tally.mean, gap_label=gap_label)
        note = Note(f"{column.name} is used as seconds.") if column.unit == SECONDS else None
        return Plan(source, f"number{gaps}", note=note)
    origin, unit = (tally.low // DAY * DAY, DAY) if column.kind == "date" else (0.0, HOUR)
    fill = (tally.mean - origin) / unit
    source = Source(column, position, fill, origin, unit, gap_label=gap_label)
    scale = source.inputs[0].scale
    note = Note(f"{column.name} is used as {scale}.")
    return Plan(source, scale + gaps, note=note)


def commonest_spellings(rows: Mapping[Any, int]) -> dict[str, Any]:
    """Map each `canonical_key` to the spelling that most rows use, or the first among equals."""
    ranked = sorted(rows, key=lambda label: (-rows[label], len(str(label)), str(label)))
    return {canonical_key(label): label for label in reversed(ranked)}


def _by_key(amounts: Counter[str]) -> Counter[str]:
    merged: Counter[str] = Counter()
    for label, amount in amounts.items():
        merged[canonical_key(label)] += amount
    return merged


def _plan_category(
    column: Column,
    position: int,
    tally: LevelTally,
    used: int,
    selection: Selection,
    order: Sequence[Any],
    reference: Any,
) -> Plan:
    named = selection.columns is not None
    if tally.overflowing:
        what = f"text with over {MAX_DISTINCT:,} different values, the limit for a category"
        if named:
            raise SnugfitError(f"{column.name} is {what}. Group its values, or leave it out.")
        return _aside(column, what)
    rows = _by_key(tally.rows)
    if len(rows) == 1 and tally.present == used:
        return _aside(column, f"{next(iter(tally.rows))!r} in every row")
    if not named and (kind := text_identifies(rows)):
        remedy = _how_to_keep()
        if all(map(str.isdecimal, rows)):
            remedy = f" To use it as a number, add {option('numbers', column.name)}."
        return _aside(column, f"{kind}, with {len(rows):,} different values", remedy)
    gap_label = _unused("missing", rows) if tally.present < used else None
    levels = _levels(tally, column.kind == "boolean", [], order)
    if reference is not None:
        at = reference_index(levels, column.name, reference)
        levels[at] = replace(levels[at], indicated=False)
    source = Source(column, position, levels=tuple(levels), gap_label=gap_label, indexed=True)
    indicated = _plan_indicators(source, tally, selection.all_levels)
    return Plan(source, _category_use(source), indicated=indicated)


def _category_use(source: Source) -> str:
    gaps = ", gaps marked" if source.gap_label else ""
    return f"category, {counted(len(source.levels), 'level')}{gaps}"


def _plan_indicators(indexed: Source, tally: LevelTally, all_levels: bool) -> Plan:
    """Plan a category's indicators. Each costs a column, so rare levels are pooled into one."""
    column, keys = indexed.column, _rare(_by_key(tally.weights), tally.present)
    reference = [key for level in indexed.levels if not level.indicated for key in level.keys]
    keys = [key for key in keys if key not in reference]
    order = [level.label for level in indexed.levels]
    levels = _levels(tally, column.kind == "boolean", keys, order) if keys else list(indexed.levels)
    rare = [indexed.levels[indexed.level_of[key]].label for key in keys]
    # Two levels need only one indicator. With more, only an unpenalised fit needs a baseline level.
    if reference or len(levels) <= 2 or not all_levels:
        at = next((at for at, level in enumerate(levels) if level.keys[0] in reference), 0)
        levels[at] = replace(levels[at], indicated=False)
    source = replace(indexed, levels=tuple(levels), pooled=bool(rare), indexed=False)
    use = _category_use(source)
    if not rare:
        return Plan(source, use)
    text = (
        f"In {column.name}, {len(rare):,} rare levels ({listed(map(repr, rare), 4)}) were pooled "
        f"as {column.name}={levels[-1].label}."
    )
    if len(levels) == MAX_LEVELS:
        text += f" A category may have at most {MAX_LEVELS} levels."
    return Plan(source, f"{use}, {len(rare):,} rare ones pooled", note=Note(text))


def _levels(
    tally: LevelTally, boolean: bool, rare: Sequence[str], order: Sequence[Any]
) -> list[Level]:
    """Return the levels in their declared `order` or else sorted, and last a pool of the `rare`."""
    weights, spelling = _by_key(tally.weights), commonest_spellings(tally.rows)
    total = weights.total()
    also = dict(_TRUTHS if boolean else _without_zeros(weights))
    for written in sorted({*map(level_key, tally.rows)} - weights.keys()):
        also[canonical_key(written)] = (*also.get(canonical_key(written), ()), written)
    rank = {canonical_key(level): at for at, level in enumerate(order)}
    levels = [
        Level(normalize("NFC", spelling[key]), (key, *also.get(key, ())), weights[key] / total)
        for key in sorted(
            weights.keys() - rare, key=lambda v: (rank.get(v, len(rank)), _numbers_first(v))
        )
    ]
    if rare:
        share = sum(weights[key] for key in rare) / total
        keys = (*rare, *(other for key in rare for other in also.get(key, ())))
        levels.append(Level(_unused("other", weights), keys, share))
    return levels


def _without_zeros(keys: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Map codes such as 01234 to the spellings that a spreadsheet gives them: 1234 and 1234.0."""
    if not any(key[0] == "0" and key[1:].isdecimal() for key in keys):
        return {}
    numbers = {key: key.lstrip("0") or "0" for key in keys if key.isdecimal()}
    claims = Counter(numbers.values())
    return {
        key: tuple(other for other in (number, f"{number}.0") if other not in keys)
        for key, number in numbers.items()
        if claims[number] == 1
    }


def _rare(weights: Counter[str], rows: int) -> list[str]:
    """The keys to pool. Weights count as rows, after scaling up any that average under 1."""
    total = weights.total()
    scale = max(rows / total, 1)
    # Rounded, so that the order in which weights were summed cannot tip a level over.
    sizes = {key: float(f"{weight * scale:.9g}") for key, weight in weights.items()}
    least = max(2, min(RARE_ROWS, round(RARE_SHARE * total * scale, 6)))
    ranked = sorted(sizes, key=lambda key: (-sizes[key], key))
    common = sum(size >= least for size in sizes.values()) or len(ranked)
    if len(ranked) - common < 2 and len(ranked) <= MAX_LEVELS:
        return []
    return sorted(ranked[min(common, MAX_LEVELS - 1) :])


def _numbers_first(key: str) -> tuple[bool, float, str]:
    """Sorts levels that are numbers by value, so that 2 comes before 10."""
    numeric = key.removeprefix("-").replace(".", "", 1).isdecimal()
    return not numeric, float(key) if numeric else 0.0, key


def _unused(label: str, keys: Mapping[str, Any]) -> str:
    """Return the label, in as many brackets as it takes to differ from every key."""
    while label in keys:
        label = f"({label})"
    return label


def notes_on_columns(plans: Sequence[Plan]) -> list[Note]:
    notes = [plan.note for plan in plans if plan.note]
    gapped = [
        f"{plan.source.column.name} ({plan.missing:,})"
        for plan in plans
        if plan.source and plan.missing
    ]
    if gapped:
        text = (
            f"Values are missing in {listed(gapped)}. Those rows were kept: a gap in a number was "
            "filled with its mean, and each such column has an indicator of its gaps."
        )
        notes.append(Note(text))
    return notes
