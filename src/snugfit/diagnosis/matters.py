"""What matters most in a model, and in which direction, in a few words each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from snugfit.diagnosis.effects import Effect, Effects
from snugfit.diagnosis.importance import Sizes, is_plain_line
from snugfit.diagnosis.study import Study
from snugfit.families.links import MAX_EXPONENT
from snugfit.model.explanation import Shape
from snugfit.model.formula import Formula
from snugfit.model.model import Model
from snugfit.rows.reading.cells import text_of
from snugfit.spec.arrays import Floats
from snugfit.spec.words import rounded

MOST_LISTED = 60
# A curve is described between these shares of the rows, since its ends are uncertain.
MIDDLE = 0.02, 0.98
# A curve "rises" or "falls" if it never goes back by more than this share of its net change.
SETBACK = 0.15
LONGEST_LEVEL = 20
TIED = "tied to other columns"


class Matter(NamedTuple):
    """A shape or a column, its share of the importance, and its effect in words.

    dof : its effective degrees of freedom, or NaN where only the whole model's are known.
    """

    name: str
    share: float
    effect: str
    dof: float = np.nan


def _change(amount: float, model: Model) -> tuple[str, str]:
    """Words for a change in the score. Under a log or logit link it is a factor.

    Also returns the word that goes on to what it is compared with.
    """
    family = model.family
    if family.ratio_name and family.outputs == 1:
        return f"{rounded(np.exp(min(amount, MAX_EXPONENT)))}× as high", "as"
    return f"{rounded(abs(amount))} {'less' if amount < 0 else 'more'}", "than"


def value_words(value: Any) -> str:
    """A column's value, kept short for a sentence or a label."""
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[D]"))
    if isinstance(value, str):
        return value if len(value) <= LONGEST_LEVEL else f"{value[: LONGEST_LEVEL - 3]}..."
    # Years and other short whole numbers read best without a thousands mark.
    return (
        "missing" if np.isnan(value) else f"{value:.0f}" if 1e3 <= value < 1e4 else rounded(value)
    )


def _two_values(one: Any, other: Any) -> tuple[str, str]:
    """As `value_words`, with more digits if two numbers would read the same."""
    words = value_words(one), value_words(other)
    alike = words[0] == words[1] and isinstance(one, float | np.floating)
    return (rounded(one, 6), rounded(other, 6)) if alike else words


def _of_class(values: Floats, model: Model) -> tuple[str, Floats]:
    """Of `values`, (outputs, cells), the row that varies most, and words that name its class."""
    if len(values) == 1 or model.classes is None:
        return "", values[0]
    at = int(np.abs(values).sum(axis=1).argmax())
    return f"{value_words(text_of(model.classes[at]))} ", values[at]


def _gaps_matter_most(values: Floats, mass: Floats) -> bool:
    """Whether the last cell, of the gaps, moves the rows more than the curve's own values do."""
    sizes = np.abs(values - values[:-1] @ mass[:-1] / max(mass[:-1].sum(), 1e-300)) * mass
    return bool(sizes[-1] > sizes[:-1].sum())


def _direction(effect: Effect, mass: Floats, model: Model) -> str:
    """Say whether a shape of one column rises or falls, or else where it is highest.

    mass : the share of the rows in each of its cells. Cells without rows are passed over.
    """
    (grid,), (whose, values) = effect.grids, _of_class(effect.values, model)
    axis, names = grid.axis, grid.values
    cells = np.flatnonzero(mass > 0)
    if not axis.discrete:
        present = mass[: len(axis.knots)]
        first, last = (np.cumsum(present) / max(present.sum(), 1e-300)).searchsorted(MIDDLE)
        inner = np.arange(len(present))[first : last + 1]
        gap = axis.gap is not None and _gaps_matter_most(values, mass)
        if len(inner) > 1:
            cells = np.append(inner, len(mass) - 1) if gap else inner
        change = values[cells[-1]] - values[cells[0]]
        climb = np.sign(change) * values[cells]
        steady = (np.maximum.accumulate(climb) - climb).max() < SETBACK * abs(change)
        if steady and axis.period is None and cells[-1] < len(present):
            low, high = _two_values(*names[cells[[0, -1]]])
            way = "rises" if change > 0 else "falls"
            amount, than = _change(change, model)
            return f"{whose}{way}: {amount} at {high} {than} at {low}"
    low, high = cells[values[cells].argmin()], cells[values[cells].argmax()]
    amount, than = _change(values[high] - values[low], model)
    word = "for" if grid.is_named else "at"
    at = f"{word} day" if axis.part == "season" else word
    highest, lowest = _two_values(names[high], names[low])
    return f"{whose}highest {at} {highest}: {amount} {than} {at} {lowest}"


def _shape_words(shape: Shape, effects: Effects) -> str:
    if len(shape.sides) > 1:
        return "they act together"
    effect = effects.of(shape)
    return _direction(effect, effects.mass(effect), effects.model)


def leading_shapes(study: Study, columns: Sequence[int]) -> dict[int, Shape]:
    """By column, the shape of that column alone, if it has one.

    A line may have very many columns, so only the shapes of the given `columns` are built for it.
    """
    model = study.centred
    if is_plain_line(model):
        (part,) = model.formula.parts
        wanted = np.isin(np.arange(part.basis.width) - 1, columns)
        model = replace(model, formula=Formula((replace(part, coef=part.coef * wanted),)))
    shapes = (shape for shape in model.decomposition.shapes if len(shape.sides) == 1)
    return {shape.sides[0].column: shape for shape in shapes if shape.sides[0].part is None}


def _ranked(sizes: Sizes) -> list[tuple[int, float]]:
    """The indices of the largest sizes that are not 0, each with its share of the importance."""
    order = np.argsort(-sizes.net, kind="stable")[:MOST_LISTED].tolist()
    return [(at, sizes.net[at] ** 2 / (sizes.net @ sizes.net)) for at in order if sizes.net[at]]


def matters(study: Study) -> list[Matter]:
    """The leading shapes of a sum of shapes, or else the leading columns."""
    model, found = study.model, []
    if model.degree is None:
        effects, sizes = study.effects, study.shape_sizes
        for at, share in _ranked(sizes):
            shape = effects.model.decomposition.shapes[at]
            words = TIED if sizes.tied[at] else _shape_words(shape, effects)
            found.append(Matter(shape.name, share, words, effects.dof(shape)))
        return found
    sizes = study.column_sizes
    alone = leading_shapes(study, [at for at, _ in _ranked(sizes)])
    for at, share in _ranked(sizes):
        words = TIED if sizes.tied[at] else "only with other columns"
        if at in alone and not sizes.tied[at]:
            words = _shape_words(alone[at], study.effects)
        found.append(Matter(model.encoding.columns[at], share, words))
    return found
