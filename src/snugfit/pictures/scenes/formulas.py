"""The formula in the report, to read and to copy."""

from collections.abc import Sequence

from snugfit.diagnosis.written import written
from snugfit.families.links import LogitLink, LogLink
from snugfit.pictures.scenes.panels import PlotData
from snugfit.pictures.scenes.records import WrittenFormula
from snugfit.spec.errors import SnugfitError
from snugfit.spec.words import counted

# So many terms and classes are shown, and a formula of up to so many coefficients is copied.
SHOWN_TERMS, SHOWN_LINES, COPIED_VALUES = 30, 10, 20_000
HOW_TO_PREDICT = {
    LogLink.score_words: "The prediction is exp(sum).",
    LogitLink.score_words: "The prediction is 1 / (1 + exp(−sum)).",
}


def _left_sides(plot_data: PlotData) -> tuple[list[str], str]:
    """What each output is called, and a note on how it gives the prediction."""
    model = plot_data.model
    if model.classes is None:
        how = HOW_TO_PREDICT.get(model.family.score_words, "")
        return [model.score_name], how + " Multiply that by the exposure." * bool(model.exposure)
    if len(model.classes) == 2:
        names = [f"log odds({plot_data.class_name(1)})"]
        return names, "The probability is 1 / (1 + exp(−log odds))."
    names = [f"score({plot_data.class_name(at)})" for at in range(len(model.classes))]
    note = "Each class's probability is in proportion to exp(score)."
    more = f" The first {SHOWN_LINES} of {len(names):,} classes are shown."
    return names, note + more * (len(names) > SHOWN_LINES)


def _shortened(name: str, summands: Sequence[str], noun: str) -> list[str]:
    more = len(summands) - 1 - SHOWN_TERMS
    rest = [f"+ {counted(more, f'more {noun}')}"] if more > 0 else []
    return [f"{name} =", *summands[: 1 + SHOWN_TERMS], *rest]


def _of_shapes(plot_data: PlotData) -> WrittenFormula:
    (names, note), model = _left_sides(plot_data), plot_data.study.centred
    base, shapes = model.decomposition
    summands = [f"+ f({shape.name.replace('*', ', ')})" for shape in shapes]
    lines = [
        _shortened(name, [f"{own:.6g}".replace("-", "−"), *summands], "shape")
        for name, own in zip(names[:SHOWN_LINES], base, strict=False)
    ]
    note += " Each f is a table of values to look up."
    try:
        copied = model.export("python") if model.coef.size <= COPIED_VALUES else ""
    except SnugfitError:
        copied = ""
    note += "" if copied else " To compute with it, export the model."
    return WrittenFormula(lines, note.strip(), copied, "Copy as Python")


def _summands(pairs: Sequence[tuple[float, str]], digits: int, minus: str, times: str) -> list[str]:
    """Each (coefficient, term) with its sign, as in "+ 2.5*age"."""
    texts: list[str] = []
    for value, term in pairs:
        factor = "" if not texts and term == "intercept" else times + term
        texts.append(f"{minus if value < 0 else '+'} {abs(value):.{digits}g}{factor}")
    return [texts[0].removeprefix("+ "), *texts[1:]]


def formula_of(plot_data: PlotData) -> WrittenFormula:
    model = plot_data.model
    if model.degree is None:
        return _of_shapes(plot_data)
    names, note = _left_sides(plot_data)
    terms, digits, remark = written(model, plot_data.study.sample)
    if model.encoding.indicator.any():
        note += " A term of the form column=level is 1 in the rows of that level, and otherwise 0."
    lines, copied = [], []
    for at, name in enumerate(names):
        pairs = [(values[at], term) for term, values in terms if values[at]] or [(0.0, "intercept")]
        lines.append(_shortened(name, _summands(pairs, digits, "−", " × "), "term"))
        copied.append(f"{name} = {' '.join(_summands(pairs, digits, '-', '*'))}")
    whole = len(terms) * len(names) <= COPIED_VALUES
    remark += "" if whole else " To compute with it, export the model."
    text = "\n".join(copied) if whole else ""
    return WrittenFormula(lines[:SHOWN_LINES], f"{note} {remark}".strip(), text, "Copy the formula")
