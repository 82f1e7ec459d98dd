"""Turn the user's `cv` into splits."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.rows.source import MemoryRows, scramble
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed, unknown
from snugfit.spec.spelling import setting, setting_as
from snugfit.spec.validation import DEFAULT_FOLDS, Groups, Holdout, TimeOrder, require_folds
from snugfit.spec.words import counted
from snugfit.validation.copies import find_copies
from snugfit.validation.holdout import notes_on_holdout
from snugfit.validation.splits import (
    MAX_REFITS,
    USUAL_SPLITS,
    Folds,
    Validation,
    dealt_fold,
    partition,
    shuffled_fold,
)

# Past this, least squares in folds needs one pass over the rows where leave-one-out needs two.
MAX_AUTOMATIC_LOO_ROWS = 1_000_000
# Up to this many rows, their classes are brought into memory to stratify the folds.
MAX_STRATIFIED_ROWS = 1_000_000
# Past this, finding each row's fold would be a large part of a pass.
MANY_ROWS = 500_000
# Splits that list their rows are held in memory: this many positions take a gigabyte.
MAX_LISTED_ROWS = 2**27

Scheme = tuple[Validation, list[Note]]


def columns_set_aside(cv: Any) -> list[str]:
    """The names of the columns that serve validation and are not inputs."""
    source = cv.ids if isinstance(cv, Groups) else cv.column if isinstance(cv, TimeOrder) else None
    return [source] if isinstance(source, str) else []


def goes_by_position(cv: Any) -> bool:
    """Whether the splits would lose their meaning if the rows came in another order."""
    return not isinstance(cv, str | Integral | Holdout)


def make_validation(cv: Any, data: Dataset, has_shortcut: bool) -> Scheme:
    """The splits for `cv`, and notes. With `has_shortcut`, leave-one-out needs no refits."""
    count = data.rows.count
    if isinstance(cv, Holdout):
        held = MemoryRows(data.held_out(cv.X, cv.y, cv.exposure))
        validation = Validation(
            "holdout", f"{held.count:,} held-out rows", count, holdout=held, indexed_holdout=held
        )
        return validation, notes_on_holdout(data.rows, held)
    if isinstance(cv, str):
        if cv not in ("auto", "loo"):
            raise unknown("kind of cv", cv, ["auto", "loo"])
        if cv == "loo":
            return _leave_one_out(data)
        fast = has_shortcut and (
            count <= MAX_AUTOMATIC_LOO_ROWS or not data.target.family.quadratic
        )
        if fast:
            return _leave_one_out(data, automatic=True)
        validation, notes = default_folds(data)
        return replace(validation, automatic=True), notes
    if isinstance(cv, Groups):
        return _by_group(data, cv)
    if isinstance(cv, TimeOrder):
        times = _times(cv.column, data)
        validation, notes = _scheme(data, *_forward(times, cv.folds))
        return replace(validation, times=times, structured=True), notes
    if isinstance(cv, Integral):
        require_folds(cv)
        return _shuffled(data, int(cv))
    folds = _listed(_pairs_of(cv, data), data)
    validation, notes = _scheme(data, folds, counted(folds.count, "given split"))
    return replace(validation, structured=True), notes


def default_folds(data: Dataset) -> Scheme:
    return _shuffled(data, max(min(DEFAULT_FOLDS, data.rows.count), 2))


def _targets(data: Dataset) -> Floats:
    return np.concatenate(data.rows.reduce(lambda block: [block.y], 2**20))


def _classes(data: Dataset) -> Ints | None:
    if data.target.classes is None or data.rows.count > MAX_STRATIFIED_ROWS:
        return None
    return _targets(data).astype(np.intp)


def _too_few(count: int, what: str, needed: int, purpose: str) -> SnugfitError:
    return SnugfitError(
        f"{purpose} needs at least {needed:,} {what}, and there {'is' if count == 1 else 'are'} "
        f"{count:,}. Use fewer folds, more rows, or a holdout set."
    )


def _leave_one_out(data: Dataset, automatic: bool = False) -> Scheme:
    count, sizes = data.rows.count, data.target.class_counts
    if count < 2:
        raise SnugfitError(
            "Nothing can be chosen from one row: cross-validation needs more than 1 sample. "
            "Give more rows."
        )
    validation = Validation("loo", "leave-one-out", count, automatic=automatic)
    if sizes is None or sizes.min() > 1 or (classes := _classes(data)) is None:
        return validation, []
    alone = np.flatnonzero(sizes[classes] == 1)
    _require_scored(len(alone) < count)
    notes = [_unscored_note(data, classes[alone])]
    return replace(validation, unscored=tuple(alone.tolist())), notes


def _shuffled(data: Dataset, folds: int) -> Scheme:
    count = data.rows.count
    if folds > count:
        raise _too_few(count, "rows", folds, f"{folds}-fold cross-validation")
    _require_few(folds)
    classes = _classes(data)
    if classes is None:
        cell_of = partial(dealt_fold if count > MANY_ROWS else shuffled_fold, folds=folds)
        return _scheme(data, partition(cell_of, folds), f"{folds} folds")
    cells = np.empty(count, dtype=np.int16)
    cells[np.argsort(classes, kind="stable")] = shuffled_fold(np.arange(count), folds)
    # Dealing runs at random could put both rows of a rare class in one fold. Deal those in turn.
    rare = np.flatnonzero(np.bincount(classes)[classes] < folds)
    if len(rare) and count >= 2 * folds:
        cells[rare[np.argsort(classes[rare], kind="stable")]] = np.arange(len(rare)) % folds
    return _scheme(data, partition(cells.take, folds), f"{folds} stratified folds")


def _require_few(splits: int, most: int = MAX_REFITS) -> None:
    if splits > most:
        raise SnugfitError(
            f"{setting('cv')} asks for more than the limit of {most:,} splits. Use "
            f"{setting_as('cv', 10)}, or {setting_as('cv', 'loo')} for ridge, which needs no "
            "refits."
        )


def keeping_copies_together(data: Dataset) -> Scheme | None:
    """Folds in which copied rows stay on one side, if there are enough copies to matter."""
    classes = data.target.classes
    copies = find_copies((data.indexed or data).rows, 0 if classes is None else len(classes))
    if copies is None:
        return None
    validation, notes = _by_group(replace(data, side=np.asarray), Groups(copies.groups))
    repeats = counted(data.rows.count - int(copies.groups.max()) - 1, "row")
    kind, what = ("copies", "another") if copies.exact else ("replicates", "another's inputs")
    text = (
        f"Validation keeps {kind} together: {repeats} of {data.rows.count:,} repeat {what}. "
        f"To treat them as independent, use {setting_as('cv', DEFAULT_FOLDS)}."
    )
    label = f"{validation.folds.count} folds that keep {kind} together"
    return replace(validation, label=label, automatic=True), [*notes, Note(text)]


def _by_group(data: Dataset, cv: Groups) -> Scheme:
    """Assign groups to folds from the largest, in snake order, so that the folds are even."""
    _, first, group, sizes = np.unique(
        data.side(cv.ids), return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        raise _too_few(len(sizes), "groups", 2, "Validation by group")
    folds = min(cv.folds, len(sizes))
    _require_few(folds)
    turn, place = np.divmod(np.argsort(np.lexsort((scramble(first), -sizes))), folds)
    cells = np.where(turn % 2, folds - 1 - place, place).astype(np.int16)[group]
    validation, notes = _scheme(
        data, partition(cells.take, folds), f"{folds} folds of whole groups"
    )
    return replace(validation, groups=group, structured=True), notes


def _times(column: Any, data: Dataset) -> Floats:
    return np.arange(data.rows.count, dtype=float) if column is None else data.times(column)


def _forward(times: Floats, folds: int) -> tuple[Folds, str]:
    """Expanding-window splits over `folds` + 1 periods. Rows of one moment stay together."""
    _require_few(folds)
    count = len(times)
    if count <= folds:
        raise _too_few(count, "rows", folds + 1, f"Validation in time order with {folds} folds")
    ordered = np.sort(times)
    starts = np.unique(ordered[count - count // (folds + 1) * np.arange(1, folds + 1)])
    starts = starts[starts > ordered[0]]
    if len(starts) == 0:
        raise SnugfitError("Nearly all rows have the same time, so none can be held out as later.")
    cells, shape = np.searchsorted(starts, times, side="right"), (len(starts), len(starts) + 1)
    train, test = np.tri(*shape, dtype=np.uint8), np.eye(*shape, k=1, dtype=np.uint8)
    return Folds(cells.astype(np.int16).take, train, test), f"{len(starts)} forward splits in time"


def _pairs_of(cv: Any, data: Dataset) -> list[Any]:
    most, declared = min(MAX_REFITS, max(MAX_LISTED_ROWS // data.given, USUAL_SPLITS)), 0
    if hasattr(cv, "split") and not isinstance(cv, bytes):
        X, y = np.empty((data.given, 1)), np.zeros(data.given)
        y[data.kept()] = _targets(data)
        try:
            declared = cv.get_n_splits(X, y) if hasattr(cv, "get_n_splits") else 0
            pairs = list(islice(cv.split(X, y), most + 1 if declared <= most else 1))
        except ValueError as error:
            raise SnugfitError(
                f"The splitter given as cv failed: {error} For groups, use cv=sf.Groups(ids)."
            ) from error
    elif isinstance(cv, Iterable):
        pairs = list(islice(cv, most + 1))
    else:
        pairs = []
    if not pairs or not all(hasattr(pair, "__len__") and len(pair) == 2 for pair in pairs):
        raise SnugfitError(
            "cv must be 'auto', 'loo', a number of folds, a list of (train, test) index pairs, a "
            f"splitter, sf.Groups, sf.TimeOrder or sf.Holdout, not {cv!r:.60}."
        )
    _require_few(max(declared, len(pairs)), most)
    return pairs


def _uses(indices: Any, given: int, split: int) -> Ints:
    """How many times one side of a split names each of the given rows."""
    indices = np.asarray(indices)
    if indices.dtype == bool and indices.shape == (given,):
        return indices.astype(np.uint8)
    whole = indices.ndim == 1 and indices.dtype.kind in "iu" and len(indices)
    if not whole or indices.min() < 0 or indices.max() >= given:
        raise SnugfitError(
            f"Split {split} of cv must hold two non-empty lists of row positions from 0 to "
            f"{given - 1:,}."
        )
    uses = np.bincount(indices.astype(np.intp, copy=False), minlength=given)
    return uses.astype(np.min_scalar_type(uses.max()))


def _renumbered(cells: Ints) -> tuple[Ints, int]:
    """The same cells numbered from 0 without gaps, and how many there are."""
    present = np.zeros(cells.max() + 1, dtype=bool)
    present[cells] = True
    return (np.cumsum(present) - 1).take(cells), int(np.count_nonzero(present))


def _listed(pairs: list[Any], data: Dataset) -> Folds:
    """Convert the user's (train, test) pairs to `Folds`, by grouping rows treated alike."""
    count = data.rows.count
    kept = slice(None) if count == data.given else data.kept()
    cells: Ints = np.zeros(count, dtype=np.intp)
    kinds, sides = 1, []
    for split, pair in enumerate(pairs):
        train, test = (_uses(side, data.given, split)[kept] for side in pair)
        if not train.any():
            raise SnugfitError(f"Split {split} of cv trains on no row with a target and a weight.")
        for side in train, test:
            most = int(side.max())
            if kinds * (most + 1) > 4 * count:
                cells, kinds = _renumbered(cells)
            kinds *= most + 1
            cells *= most + 1
            cells += side
            sides.append(side)
    cells = _renumbered(cells)[0]
    example = np.empty(cells.max() + 1, dtype=np.intp)
    example[cells] = np.arange(count)
    uses = np.array([side[example] for side in sides])
    return Folds(cells.take, uses[0::2], uses[1::2])


def _scheme(data: Dataset, folds: Folds, label: str) -> Scheme:
    """Return the validation for these folds, without test rows of a class that training lacks."""
    notes, classes, cell_of = [], _classes(data), folds.cell_of
    if classes is not None:
        kinds = int(classes.max()) + 1
        fine = cell_of(np.arange(len(classes))).astype(np.intp) * kinds + classes
        sizes = np.bincount(fine, minlength=folds.cells * kinds).reshape(-1, kinds)
        unseen = folds.train @ sizes == 0
        missed = (unseen & (folds.test @ sizes > 0)).any(axis=0)
        if missed.any():
            present, cells = np.unique(fine, return_inverse=True)
            cell, kind = np.divmod(present, kinds)
            folds = Folds(cells.take, folds.train[:, cell], folds.test[:, cell] * ~unseen[:, kind])
            notes.append(_unscored_note(data, np.flatnonzero(missed)))
    useful = folds.test.any(axis=1)
    _require_scored(bool(useful.any()))
    if not useful.all():
        folds = Folds(folds.cell_of, folds.train[useful], folds.test[useful])
    return Validation("folds", label, data.rows.count, folds), notes


def _require_scored(scored: bool) -> None:
    if not scored:
        raise SnugfitError(
            "No held-out row can be scored: each has no weight, or a class that its training rows "
            "lack. Use more rows, or other splits."
        )


def _unscored_note(data: Dataset, classes: Ints) -> Note:
    assert data.target.classes is not None
    names = listed(map(repr, data.target.classes[classes].tolist()))
    return Note(
        f"Some training splits have no row of class {names}, so its held-out rows there are left "
        "out of the validation error.",
        doubt=True,
    )
