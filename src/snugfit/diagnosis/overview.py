"""The plain record behind `print(fit)`, the notebook view and the top of the report."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.bias_variance import complexity_steps
from snugfit.diagnosis.coefficients import coefficient_rows
from snugfit.diagnosis.dispersion import chi_squared_tail
from snugfit.diagnosis.resampling import has_quick_estimate
from snugfit.diagnosis.selection import kept_columns
from snugfit.diagnosis.study import Study
from snugfit.diagnosis.training import unchanged_rows
from snugfit.diagnosis.verdict import Verdict
from snugfit.model.model import Model
from snugfit.search.designs import shape_name
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.words import counted, plainly
from snugfit.validation.choice import Choice

SHOWN_TERMS = 12
SHOWN_STEPS = 9
SHOWN_COLUMNS = 30
# clip(...) around a name that may hold two more levels of brackets, as in clip(log(area (m2))).
_CLIP = re.compile(r"clip\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")


class CurvePoint(NamedTuple):
    """One model on the printed error curve."""

    label: str
    train_error: float
    cv_error: float
    chosen: bool


@dataclass(frozen=True)
class Overview:
    """What is shown first of a fit, already in words.

    facts : (label, text) pairs.
    terms : (name, a coefficient for each of `outputs`), the intercept first, as they read within
        the training range. Where there are too many to read there are none, and `columns` gives
        (name, share of importance) instead.
    axis : what `steps` run along: "degree", "lam" or "size".
    """

    title: str
    verdict: Verdict
    facts: Sequence[tuple[str, str]]
    outputs: Sequence[str]
    terms: Sequence[tuple[str, Sequence[float]]]
    columns: Sequence[tuple[str, float]]
    axis: str
    steps: Sequence[CurvePoint]
    notes: Sequence[Note]


def _chosen(study: Study, size: int) -> str:
    path = study.outcome.choice.path
    penalty = path.problem.penalty.describe(study.outcome.choice.settings)
    return f"{shape_name(path.design)}, {penalty}, {counted(size, 'term')}"


def _penalty_facts(study: Study) -> list[tuple[str, str]]:
    """How the listed penalties compared, and which columns a sparse model kept."""
    facts, outcome, names = [], study.outcome, np.array(study.model.encoding.columns)
    if outcome.by_penalty:
        pairs = zip(study.request.penalties, outcome.by_penalty, strict=True)
        errors = listed(f"{penalty.name} {each.cv_error:.4g}" for penalty, each in pairs)
        facts.append(("Compared", f"{errors}, in validation error"))
    if study.request.penalty.selects and len(names) > 1:
        kept = kept_columns(outcome)
        for label, chosen in ("Kept", names[kept]), ("Dropped", names[~kept]):
            count = f"{len(chosen):,} of {len(names):,} columns: "
            facts.append((label, count + listed(chosen, SHOWN_COLUMNS) if len(chosen) else "none"))
    return facts


def _error_facts(study: Study) -> list[tuple[str, str]]:
    family, outcome, searched = study.model.family, study.validated, not study.request.fixed

    def shown(error: float) -> str:
        return (
            f"{error:.4g} (root {plainly(error**0.5)})"
            if family.reports_squares
            else f"{error:.4g}"
        )

    validation = outcome.problem.validation
    source = f"{'on' if validation.holdout else 'by'} {validation.label}"
    facts = [
        ("Error", family.error_name),
        ("  training", shown(outcome.train_error)),
        (
            "  validation",
            f"{shown(outcome.cv_error)}, {source}" + "; the winner's score" * searched,
        ),
    ]
    if searched and study.data.rows.count >= 5 and has_quick_estimate(study.request, outcome):
        with suppress(SnugfitError):
            meaning = "on new rows: the whole search, repeated in folds"
            facts.append(("  expected", f"{shown(study.expected_error)}, {meaning}"))
    if (total := study.chi_squared) is not None and (
        spare := study.data.rows.count - study.dof
    ) >= 0.5:
        chance = f"p = {chi_squared_tail(total, spare):.2g}"
        facts.append(("Chi-squared", f"{total:.4g} on {spare:.4g} degrees of freedom, {chance}"))
    if family.has_classes:
        score = study.held_score
        auc = "" if score.auc is None else f", AUC {score.auc:.3f}"
        held = outcome.held_out
        base = np.bincount(held.y.astype(np.intp), held.weights).max() / held.weights.sum()
        usual = f"always naming the commonest class gives {base:.1%}"
        facts.append(("Accuracy", f"{score.accuracy:.1%}{auc}, on held-out rows; {usual}"))
    return facts


def _within_range(model: Model) -> list[tuple[str, list[float]]]:
    """The non-zero terms as they read within the training range, where no clamp acts."""
    pairs = zip(["intercept", *model.terms], coefficient_rows(model).T.tolist(), strict=True)
    if not _is_clamped(model):
        return [(name, values) for name, values in pairs if any(values)]
    acting = [(name, values) for name, values in pairs if any(values) and "-clip(" not in name]
    return [(_CLIP.sub(r"\1", name), values) for name, values in acting]


def _is_clamped(model: Model) -> bool:
    return any(name.startswith("clip(") or "*clip(" in name for name in model.terms)


def _steps(study: Study) -> tuple[str, list[CurvePoint]]:
    outcome = study.validated
    if (
        study.request.fixed
        or not (choices := complexity_steps(outcome.choice, outcome.paths))
        or len(choices) < 3
    ):
        return "", []
    own = outcome.choice
    by_degree = choices[0].path is not choices[-1].path
    axis = "degree" if by_degree else own.path.problem.penalty.dial

    def value(choice: Choice) -> float:
        size = choice.path.candidates.size[choice.at]
        return float({"degree": choice.path.design.degree, "size": size, "lam": choice.lam}[axis])

    at = min(range(len(choices)), key=lambda at: abs(value(choices[at]) - value(own)))
    if value(choices[at]) == value(own):
        choices[at] = own
    # Evenly spaced steps that pass through the chosen one.
    stride = 1 if by_degree and len(choices) <= 16 else -(-len(choices) // SHOWN_STEPS)
    shown = choices[at % stride :: stride]
    return axis, [CurvePoint(f"{value(c):.3g}", c.train_error, c.cv_error, c == own) for c in shown]


def overview_of(study: Study) -> Overview:
    with unchanged_rows(study.data):
        return _overview(study)


def _overview(study: Study) -> Overview:
    model, verdict = study.model, study.verdict
    terms, columns = _within_range(model), []
    shape = _chosen(study, sum(name != "intercept" for name, _ in terms))
    facts = [("Model", shape + "; straight beyond the training range" * _is_clamped(model))]
    if len(terms) > SHOWN_TERMS + 4 or model.family.outputs > 5:
        table, terms = study.importance, []
        columns = list(zip(table["column"].tolist(), table["share"].tolist(), strict=True))
        if study.request.penalty.selects:
            columns = [(name, share) for name, share in columns if share]
    outputs = ["coefficient" if model.score_name == model.target else model.score_name]
    if model.classes is not None and len(model.classes) > 2:
        outputs = [str(label) for label in model.classes.tolist()]
    inputs = model.encoding.columns
    source = inputs[0] if len(inputs) == 1 else counted(len(inputs), "column")
    return Overview(
        f"{model.target} from {source}, on {counted(study.data.rows.count, 'row')}",
        verdict,
        [*facts, *_penalty_facts(study), *_error_facts(study)],
        outputs,
        terms,
        columns[:SHOWN_TERMS],
        *_steps(study),
        study.notes,
    )
