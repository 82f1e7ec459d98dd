"""Match the columns that must be monotone with a model's inputs."""

from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.encoding import Encoding
from snugfit.columns.sources import Source
from snugfit.rows.reading import find_name
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.monotone import SIGNS, Monotone
from snugfit.spec.shapes import Shapes
from snugfit.spec.spelling import setting, setting_as, spelled
from snugfit.terms.shapes.choosing import column_index
from snugfit.terms.shapes.predictor import MAX_DENSE_LEVELS

# These two levels ascend without being declared to.
ANSWERS = ["false", "true"], ["no", "yes"]


def _column_signs(monotone: Monotone, encoding: Encoding) -> dict[int, float]:
    signs: dict[int, float] = {}
    for name, direction in monotone:
        try:
            column = encoding.columns.index(find_name(name, encoding.columns))
        except SnugfitError as error:
            aside = " To use one that was set aside as an identifier, name it among the columns."
            raise SnugfitError(
                f"{setting('monotone')} must name the model's input columns. {error}"
                + aside * (len(encoding.columns) < encoding.width)
            ) from None
        if signs.setdefault(column, SIGNS[direction]) != SIGNS[direction]:
            raise SnugfitError(f"{name} cannot be both rising and falling. Give one direction.")
    return signs


def _level_direction(source: Source, data: Dataset) -> int:
    """Return 1 if a category's first input rises with its levels, and -1 if it falls."""
    name, keys = source.column.name, [level.keys[0] for level in source.levels]
    if name not in data.ranked and keys not in ANSWERS:
        raise SnugfitError(
            f"{name} holds categories, which have no order, so the prediction cannot rise or fall "
            f"with it. Give it as numbers{spelled(' or as an ordered categorical', '')}, or leave "
            f"it out of {setting('monotone')}."
        )
    if len(keys) > MAX_DENSE_LEVELS // 2:
        raise SnugfitError(
            f"{name} has {len(keys):,} levels, and the limit for {setting('monotone')} is "
            f"{MAX_DENSE_LEVELS // 2}. Give it as numbers."
        )
    if not source.indexed and len(keys) != 2:
        raise SnugfitError(
            f"Only a sum of shapes can rise or fall with the levels of {name}. Use "
            f"{setting_as('shapes', 'line')} with no degree or penalty, or give it as numbers."
        )
    return 1 if source.indexed or source.levels[1].indicated else -1


def needs_shapes(monotone: Monotone, encoding: Encoding) -> bool:
    """Whether a monotone category has levels that no one slope's sign can keep in order."""
    columns = _column_signs(monotone, encoding)
    return any(len(encoding.used[column].levels) not in (0, 2) for column in columns)


def input_signs(monotone: Monotone, data: Dataset) -> Floats | None:
    """(inputs,): 1 where the prediction must rise, -1 where it must fall, and otherwise 0."""
    if not monotone:
        return None
    if (classes := data.target.family.outputs) > 1:
        raise SnugfitError(
            f"{setting('monotone')} needs one prediction to rise or fall, and {classes:,} classes "
            "have one each. Fit one class against the rest."
        )
    signs = np.zeros(len(data.encoding.column_of))
    for column, sign in _column_signs(monotone, data.encoding).items():
        if (source := data.encoding.used[column]).levels:
            sign *= _level_direction(source, data)
        # A number's own input comes before the indicator of its gaps, which stays free.
        signs[data.encoding.first_inputs[column]] = sign
    return signs


def without_cycles(shapes: Shapes, monotone: Monotone, encoding: Encoding) -> Shapes:
    """Make a plain curve of each monotone date or time, and refuse a shape that has no order."""
    asked = {column_index(name, encoding): shape for name, shape in shapes.by_column}
    curves = []
    for column in _column_signs(monotone, encoding):
        name, is_number = encoding.columns[column], encoding.used[column].column.kind == "number"
        shape = asked.get(column, shapes.numbers if is_number else None)
        if shape not in (None, "line", "curve") and not encoding.used[column].levels:
            raise SnugfitError(
                f"{name} cannot be monotone as {'levels' if shape == 'levels' else 'a cycle'}. "
                f"Make it a 'curve' or a 'line' in {setting('shapes')}, or leave it out of "
                f"{setting('monotone')}."
            )
        if shape is None and encoding.used[column].column.kind in ("date", "time"):
            curves.append((name, "curve"))
    return replace(shapes, by_column=(*shapes.by_column, *curves))
