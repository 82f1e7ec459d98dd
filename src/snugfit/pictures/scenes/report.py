"""What the report holds, in the order in which it is read."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from snugfit.diagnosis.overview import overview_of
from snugfit.diagnosis.study import Study
from snugfit.pictures.scenes.gallery import Gallery
from snugfit.pictures.scenes.records import Animation, Chart, Report, Scene, Table
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.results import ResultTable, cell_text
from snugfit.spec.words import counted

# Limits that keep the file small and the page readable.
SLIDER_STOPS, FORMULA_TERMS, FORMULA_LINES, TABLE_ROWS = 30, 30, 10, 1_000
HEADINGS = {"coef": "coefficient", "stderr": "standard error", "p_value": "p value"}


def _summands(intercept: float, coef: Floats, terms: Sequence[str]) -> list[str]:
    used = np.flatnonzero(coef)
    pairs = [(intercept, "")] * bool(intercept or not len(used))
    pairs += [(coef[at], f" × {terms[at]}") for at in used[:FORMULA_TERMS]]
    first, *rest = (f"{'−' if value < 0 else '+'} {abs(value):.6g}{term}" for value, term in pairs)
    if len(used) > FORMULA_TERMS:
        rest.append(f"+ {counted(len(used) - FORMULA_TERMS, 'more term')}")
    return [first.removeprefix("+ "), *rest]


def _formulas(gallery: Gallery) -> tuple[list[list[str]], str]:
    model = gallery.study.model
    intercepts, coefs = np.atleast_1d(model.intercept), np.atleast_2d(model.coef)
    note, names = "", [model.score_name]
    if model.classes is not None and len(coefs) == 1:
        names = [f"log odds({gallery.plot_data.class_name(1)})"]
        note = "The probability is 1 / (1 + exp(−log odds)). "
    elif model.classes is not None:
        names = [f"score({gallery.plot_data.class_name(at)})" for at in range(len(coefs))]
        note = "Each class's probability is in proportion to exp(score). "
    if len(names) > FORMULA_LINES:
        note += f"The first {FORMULA_LINES} of {len(names):,} classes are shown. "
    if any("clip(" in model.terms[at] for at in np.flatnonzero(coefs.any(axis=0))):
        note += "clip() holds a column within its range in training. "
    rows = zip(names[:FORMULA_LINES], intercepts, coefs, strict=False)
    lines = [
        [f"{name} =", *_summands(intercept, coef, model.terms)] for name, intercept, coef in rows
    ]
    return lines, note + "The numbers are rounded. To compute with the formula, export it."


def _table(table: ResultTable) -> Table:
    """Columns with nothing in them are left out."""
    columns = {name: table[name] for name in table}
    columns = {k: v for k, v in columns.items() if v.dtype.kind != "f" or not np.isnan(v).all()}
    caption = table.caption
    if len(table) > TABLE_ROWS:
        caption = f"These are the first {TABLE_ROWS:,} of {len(table):,} rows. {caption}"
    return Table(
        [HEADINGS.get(name, name) for name in columns],
        list(
            zip(*(map(cell_text, values[:TABLE_ROWS]) for values in columns.values()), strict=True)
        ),
        [values.dtype.kind in "iuf" for values in columns.values()],
        caption,
    )


def _coefficients(summary: ResultTable) -> Table:
    used = (summary["coef"] != 0) | (summary["term"] == "intercept")
    zeros = "" if used.all() else f"Left out: {counted(int((~used).sum()), 'coefficient')} of 0. "
    return _table(
        ResultTable({name: summary[name][used] for name in summary}, zeros + summary.caption)
    )


def _columns(study: Study) -> Table | None:
    if not study.data.uses:
        return None
    names = ("column", "read as", "used as", "missing")
    return _table(ResultTable(dict(zip(names, zip(*study.data.uses, strict=True), strict=True))))


def _checks(gallery: Gallery, notes: list[Note]) -> list[Chart]:
    """A chart that cannot be made is left out, with the reason among the notes."""
    builders: dict[str, Callable[[], Chart]] = {}
    if len(gallery.sequences.searched) == 2:
        builders["curve"] = lambda: gallery.curve(gallery.sequences.settings[1])
    for kind in ("residuals", "calibration", "learning", "bias-variance", "map", "path", "cost"):
        if not gallery.unmet_need(kind):
            builders[kind] = getattr(gallery, kind.replace("-", "_"))
    charts = []
    for kind, build in builders.items():
        try:
            charts.append(build())
        except SnugfitError as refusal:
            notes.append(Note(f"The plot {kind!r} is left out. {refusal}"))
    return charts


def _slider(gallery: Gallery, fit: Scene) -> Animation:
    """The animation behind the slider, with a title on each chart."""
    animation, plot_data = (
        gallery.animation(gallery.sequences.settings[0], SLIDER_STOPS),
        gallery.plot_data,
    )
    *panels, curve = animation.charts
    if plot_data.fits_one_chart:
        title = "The boundary" if plot_data.has_boundary else "The fit"
        return replace(animation, charts=[replace(panels[0], title=title, note=fit.note), curve])
    panels = [replace(chart, title=f"The effect of {chart.x.label}") for chart in panels]
    return replace(animation, charts=[*panels, curve])


def _tiles(facts: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The overview's facts with names that stand alone, where the terminal indents them."""
    measure = dict(facts)["Error"]
    return [
        (f"{name.strip()} {measure}" if name.startswith(" ") else name, text)
        for name, text in facts
        if name != "Error"
    ]


def report_of(study: Study) -> Report:
    gallery, overview, left_out = Gallery(study), overview_of(study), list[Note]()
    fit = gallery.scene(None, {})
    animation = None if gallery.unmet_need("curve") else _slider(gallery, fit)
    # The slider starts at the model itself, unless that is an average or was found by descent.
    shown = animation and gallery.plot_data.fits_one_chart and not gallery.descent
    scenes = [] if shown else [fit]
    if animation:
        scenes.append(replace(gallery.compare(), title="Side by side"))
    scenes.append(Scene(_checks(gallery, left_out), "A closer look"))
    return Report(
        overview.title,
        str(overview.verdict),
        overview.verdict.evidence,
        overview.verdict.advice,
        _tiles(overview.facts),
        animation,
        [scene for scene in scenes if scene.charts],
        *_formulas(gallery),
        _coefficients(study.summary),
        _columns(study),
        [*study.notes, *left_out],
    )
