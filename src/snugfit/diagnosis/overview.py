"""The plain record behind `print(fit)`, the notebook view and the top of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.bias_variance import complexity_steps
from snugfit.diagnosis.dispersion import chi_squared_tail
from snugfit.diagnosis.imbalance import class_facts
from snugfit.diagnosis.matters import Matter, matters
from snugfit.diagnosis.selection import kept_columns
from snugfit.diagnosis.study import Study
from snugfit.diagnosis.training import unchanged_rows
from snugfit.diagnosis.usefulness import Usefulness, headline
from snugfit.diagnosis.verdict import Verdict
from snugfit.diagnosis.written import Written, written
from snugfit.families.links import LogitLink, LogLink
from snugfit.model.model import Model
from snugfit.rows.reading.cells import text_of
from snugfit.search.designs import shape_name
from snugfit.spec.errors import Note, listed
from snugfit.spec.words import counted, plainly
from snugfit.validation.choice import Choice

# A formula of more terms or outputs than these is too long to print.
SHOWN_TERMS, SHOWN_OUTPUTS = 15, 5
SHOWN_STEPS = 9
SHOWN_COLUMNS = 30
LINK_WORDS = {LogLink.score_words: " with a log link", LogitLink.score_words: " with a logit link"}


class CurvePoint(NamedTuple):
    """One model on the printed error curve."""

    label: str
    train_error: float
    cv_error: float
    chosen: bool


@dataclass(frozen=True)
class Overview:
    """What is shown first of a fit, already in words.

    headline : the error to expect on new rows, and how much the model explains.
    matters : the most important shapes or columns.
    subject, count : "shape" or "column", and how many of those have any effect.
    effect_on : what their effects act on.
    facts : (label, text) pairs on the model and its errors.
    outputs : the heading of each column of coefficients.
    formula : the terms and their coefficients. It is empty if it is too long to print.
    axis : what `steps` run along: "degree", "lam" or "size".
    """

    title: str
    headline: str
    usefulness: Usefulness
    verdict: Verdict
    matters: Sequence[Matter]
    subject: str
    count: int
    effect_on: str
    facts: Sequence[tuple[str, str]]
    outputs: Sequence[str]
    formula: Written
    axis: str
    steps: Sequence[CurvePoint]
    notes: Sequence[Note]


def _model_words(study: Study) -> str:
    """The kind of model, its penalty and its size."""
    model, choice = study.model, study.outcome.choice
    if model.degree is not None:
        penalty = choice.path.problem.penalty.describe(choice.settings)
        return f"{shape_name(choice.path.design)}, {penalty}, {counted(model.size, 'term')}"
    shapes = counted(len(study.centred.decomposition.shapes), "shape")
    link = LINK_WORDS.get(model.family.score_words, "") * (model.classes is None)
    return f"a sum of {shapes}{link}, lam {model.lam:.3g}, {study.dof:.1f} degrees of freedom"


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


def _closeness_words(study: Study) -> str:
    r_squared, worst, row = study.closeness
    # Calibration curves differ only after a run of nines.
    digits = int(np.clip(2 - np.log10(max(1 - r_squared, 1e-9)), 3, 9))
    size = f"{'-' * (worst < 0)}{plainly(abs(worst))}"
    return f"{r_squared:.{digits}f} in training; worst residual {size}, in {study.data.place(row)}"


def _error_facts(study: Study) -> list[tuple[str, str]]:
    family, outcome = study.model.family, study.validated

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
        ("  validation", f"{shown(outcome.cv_error)}, {source}"),
    ]
    if (adjusted := study.adjusted_error) != outcome.cv_error:
        facts.append(("  adjusted", f"{shown(adjusted)}, for new rows, allowing for the search"))
    total = study.chi_squared
    if total is not None and (spare := study.data.rows.count - study.dof) >= 0.5:
        chance = f"p = {chi_squared_tail(total, spare):.2g}"
        facts.append(("Chi-squared", f"{total:.4g} on {spare:.4g} degrees of freedom, {chance}"))
    if study.shows_closeness and not np.isnan(study.closeness.r_squared):
        facts.append(("R-squared", _closeness_words(study)))
    if family.has_classes:
        facts += class_facts(study.model, outcome.held_out, study.sample_ties, study.held_score)
    return facts


def _steps(study: Study) -> tuple[str, list[CurvePoint]]:
    """The setting that the printed error curve runs along, and a few models on that curve."""
    outcome = study.validated
    choices = [] if study.request.fixed else complexity_steps(outcome.choice, outcome.paths)
    if len(choices) < 3:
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


def _effect_on(model: Model) -> str:
    """What the effects in "What matters" act on: the target, its odds or a class's score."""
    family = model.family
    if family.outputs > 1:
        return "a class's score"
    if model.classes is not None:
        return f"the odds of {text_of(model.classes[1])}"
    if family.ratio_name == "odds_ratio":
        return f"the odds of {model.target}"
    return model.target


def _overview(study: Study) -> Overview:
    model, verdict, outcome = study.model, study.verdict, study.validated
    is_shapes, inputs = model.degree is None, model.encoding.columns
    short = not is_shapes and model.size <= SHOWN_TERMS and model.family.outputs <= SHOWN_OUTPUTS
    outputs = ["coefficient" if model.score_name == model.target else model.score_name]
    if model.classes is not None and len(model.classes) > 2:
        outputs = [str(label) for label in model.classes.tolist()]
    source = inputs[0] if len(inputs) == 1 else counted(len(inputs), "column")
    usefulness = study.usefulness._replace(is_proven=verdict != "no signal")
    return Overview(
        f"{model.target} from {source}, on {counted(study.data.rows.count, 'row')}",
        headline(model, outcome, study.held_score, usefulness, lambda: study.sample_ties),
        usefulness,
        verdict,
        matters(study),
        "shape" if is_shapes else "column",
        int(np.count_nonzero((study.shape_sizes if is_shapes else study.column_sizes).net)),
        _effect_on(model),
        [("Model", _model_words(study)), *_penalty_facts(study), *_error_facts(study)],
        outputs,
        written(model, study.sample) if short else Written(),
        *_steps(study),
        study.notes,
    )
