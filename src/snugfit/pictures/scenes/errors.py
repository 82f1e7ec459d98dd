"""Charts of error: against a setting or the number of rows, and split into its parts."""

from dataclasses import replace

import numpy as np

from snugfit.diagnosis.study import Study
from snugfit.pictures.scenes.records import Axis, Chart, Heatmap, Layer, Line, Marker
from snugfit.pictures.scenes.scales import error_axis, lam_axis, log_padded, whole_axis
from snugfit.pictures.scenes.sequences import (
    ModelSequence,
    ModelSequences,
    candidate_values,
    simplest_first,
)
from snugfit.search.designs import is_mixed
from snugfit.spec.arrays import Floats
from snugfit.spec.words import rounded

# A line shows each of its points if it has no more than this many.
MOST_MARKED = 32
# The map's colours end at this multiple of the best error, to tell the good cells apart.
WORST_COLOURED = 3
LARGE_SQUARE = 1e4
SETTING_NAMES = {"degree": "degree", "lam": "penalty", "size": "number of terms"}


def error_name(study: Study) -> str:
    return study.model.family.error_name


def error_words(study: Study, training: float, validation: float, digits: int) -> str:
    """A model's two errors for a caption. Large squares are hard to read, so they get a root."""
    words = f"training error {rounded(training, digits)}, validation {rounded(validation, digits)}"
    if study.model.family.reports_squares and validation >= LARGE_SQUARE:
        words += f" (root {rounded(validation**0.5)})"
    return words


def _error_lines(x: Floats, training: Floats, validation: Floats) -> list[Line]:
    line = Line(x, validation, "validation", "validation")
    return [
        Line(x, training, "training", "training", "dashed"),
        line._replace(style="marked") if len(x) <= MOST_MARKED else line,
    ]


def own_word(study: Study) -> str:
    """The label that marks the fitted model among others."""
    return "this fit" if study.request.fixed else "chosen"


def error_curve(study: Study, sequence: ModelSequence) -> Chart:
    """Training and validation error along a sequence of models, with the fitted one marked."""
    (axis, x), own, outcome = sequence.scale, sequence.models[sequence.own], study.validated
    training, validation, se = (
        candidate_values(sequence.models, name) for name in ("train_error", "cv_error", "cv_se")
    )
    dashed, line = _error_lines(x, training, validation)
    y = error_axis(error_name(study), training, validation, outcome.cv_error)
    # One exploding row makes a standard error as large as the error, which a log scale cannot show.
    with np.errstate(invalid="ignore"):
        band = np.array([np.maximum(validation - se, validation / 3), validation + se])
    name = f"{sequence.setting} {rounded(sequence.values[sequence.own])}"
    marker = Marker(x[sequence.own], [outcome.cv_error], f"{own_word(study)}: {name}")
    note = f"Validation: {outcome.problem.validation.label}, shaded by one standard error."
    if study.model.degree is None:
        note += " All have the same shapes, and lam multiplies the penalty of each."
    elif sequence.setting != "degree" and len({path.design.degree for path in outcome.paths}) > 1:
        note += f" All are of degree {own.path.design.degree}."
    elif sequence.setting == "degree" and not study.request.penalty.fixed:
        subset = study.request.penalty.counts_terms
        note += f" Each degree is at its best {'size' if subset else 'penalty'}."
    if sequence.setting == "degree" and len(study.data.encoding.columns) > 1:
        mixed = is_mixed(sequence.models[-1].path.design)
        note += " Columns also multiply each other." if mixed else " No column multiplies another."
    title = f"Error against the {SETTING_NAMES[sequence.setting]}"
    return Chart(axis, y, [dashed, line._replace(band=band), marker], title, note)


def _edges(places: Floats, log: bool) -> Floats:
    """The borders of cells around ascending or descending places."""
    if log:
        return np.exp(_edges(np.log(places), log=False))
    gaps = np.diff(places) if len(places) > 1 else np.ones(1)
    return np.concatenate(
        [places - np.append(gaps[0], gaps)[: len(places)] / 2, places[-1:] + gaps[-1] / 2]
    )


def error_map(sequences: ModelSequences) -> Chart:
    """A heatmap of validation error by degree and penalty. Each degree has its own penalties."""
    study, setting, degrees = sequences.study, sequences.penalty_setting, sequences.over("degree")
    rows = [simplest_first(*model) for model in degrees.models]
    every = ModelSequence(setting, [choice for row in rows for choice in row], 0)
    (axis, places), cuts = every.scale, np.cumsum([len(row) for row in rows])[:-1]
    errors = np.nan_to_num(candidate_values(every.models, "cv_error"), nan=np.inf, posinf=np.inf)
    best = max(errors.min(), 1e-100)
    worst = float(np.clip(errors.max(), 1.01 * best, WORST_COLOURED * best))
    heatmap = Heatmap(
        range(len(rows)),
        [_edges(row, setting == "lam") for row in np.split(places, cuts)],
        np.split(np.clip(errors, best, 2 * worst), cuts),
        Axis(f"validation {error_name(study)}", "log", (best, worst)),
    )
    stride = -(-len(rows) // 15)
    names = {
        float(at): f"{degree:g}" for at, degree in enumerate(degrees.values) if not at % stride
    }
    y = Axis("degree", "names", (-0.5, len(rows) - 0.5), names)
    label = own_word(study)
    marker = Marker(places[every.models.index(sequences.own)], [degrees.own], label)
    note = "Lighter is better. Blank cells were not tried."
    return Chart(axis, y, [heatmap, marker], f"Error by degree and {SETTING_NAMES[setting]}", note)


def learning_chart(study: Study) -> Chart:
    table = study.learning_curve
    rows, training, validation = table["rows"], table["train_error"], table["cv_error"]
    x = Axis("training rows", "log", log_padded(rows))
    if rows.max() < 10 * rows.min():
        x = whole_axis(x.label, rows)
    # A gap of a percent should not fill the chart.
    y = error_axis(error_name(study), training, validation, *validation[-1] * np.array([0.9, 1.1]))
    return Chart(x, y, _error_lines(rows, training, validation), "Learning curve", table.caption)


def bias_variance_chart(study: Study) -> Chart:
    table = study.bias_variance
    setting = next((name for name in ("degree", "lam") if np.ptp(table[name]) > 0), "size")
    x = table[setting].astype(float)
    axis, x = lam_axis(x) if setting == "lam" else (whole_axis(setting, x), x)
    bias, variance, error = table["bias_and_noise"], table["variance"], table["error"]
    rest = "bias² + noise" if study.model.family.reports_squares else "bias + noise"
    layers: list[Layer] = [
        Line(x, error, "validation", "total", "marked"),
        Line(x, bias, 0, rest, "dashed"),
        Line(x, variance, 2, "variance", "dotted"),
    ]
    note = (
        "Variance is how far refits on 63% of the rows disagree. The rest is bias and noise, which "
        "real data cannot tell apart."
    )
    if (variance > 10 * bias).any():
        note += " Where variance is too large to measure the rest, the least error is drawn for it."
    if setting == "degree" and np.ptp(table["lam"]):
        note += " Each degree is at its best penalty."
    y = error_axis(error_name(study), np.append(bias, error.min()), error)
    if y.scale == "log" and y.limits is not None:
        floor = np.clip(variance.max() / 10, y.limits[0] / 1e3, y.limits[0])
        y = replace(y, limits=(floor, y.limits[1]))
    elif y.limits is not None:
        y = replace(y, limits=(0, 1.05 * y.limits[1]))
    return Chart(axis, y, layers, "Bias and variance", note)
