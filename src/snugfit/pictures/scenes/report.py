"""What the report holds, in the order in which it is read."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from snugfit.diagnosis.overview import overview_of
from snugfit.diagnosis.study import Study
from snugfit.pictures.scenes.formulas import formula_of
from snugfit.pictures.scenes.gallery import USUAL_EFFECTS, Gallery
from snugfit.pictures.scenes.records import Animation, Chart, Report, Scene, Table
from snugfit.pictures.scenes.shapes import ShapeCharts
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.results import ResultTable, cell_text
from snugfit.spec.spelling import spelled
from snugfit.spec.words import counted

# Limits that keep the file small and the page readable.
SLIDER_STOPS, TABLE_ROWS, SHOWN_SHAPES = 30, 1_000, 6
HEADINGS = {"coef": "coefficient", "stderr": "standard error"}
# These plots refit a sum of shapes many times, so above this work they are only made on request.
REFITTING, MOST_WORK = ("learning", "bias-variance"), 2e7


def _table(table: ResultTable) -> Table:
    """A table's cells as text, without the columns that hold only NaN."""
    columns = {name: table[name] for name in table}
    columns = {k: v for k, v in columns.items() if v.dtype.kind != "f" or not np.isnan(v).all()}
    caption = table.caption
    if len(table) > TABLE_ROWS:
        caption = f"These are the first {TABLE_ROWS:,} of {len(table):,} rows. {caption}"
    cells = [map(cell_text, values[:TABLE_ROWS]) for values in columns.values()]
    return Table(
        [HEADINGS.get(name, name.replace("_", " ")) for name in columns],
        list(zip(*cells, strict=True)),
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
    """The diagnostic charts. For each that cannot be made, the reason is added to `notes`."""
    builders: dict[str, Callable[[], Chart]] = {}
    is_slow = gallery.study.model.degree is None and gallery.study.refit_work > MOST_WORK
    if len(gallery.sequences.searched) == 2:
        builders["curve"] = lambda: gallery.curve(gallery.sequences.settings[1])
    held_out = "residuals", "roc", "precision-recall", "calibration"
    for kind in (*held_out, "learning", "bias-variance", "map", "path", "cost"):
        if not gallery.unmet_need(kind) and not (is_slow and kind in REFITTING):
            builders[kind] = getattr(gallery, kind.replace("-", "_"))
    if is_slow:
        calls = [spelled(f"fit.plot({kind!r})", f"--plot {kind}=FILE") for kind in REFITTING]
        notes.append(
            Note(f"Two plots need many refits, so they are left out. Use {listed(calls)}.")
        )
    charts = []
    for kind, build in builders.items():
        try:
            charts.append(build())
        except SnugfitError as refusal:
            notes.append(Note(f"The plot {kind!r} is left out. {refusal}"))
    return charts


def _slider(gallery: Gallery) -> Animation:
    """One panel of the fit beside the error curve, so that even a phone shows both at once."""
    animation = gallery.animation(gallery.sequences.settings[0], SLIDER_STOPS, panels=1)
    plot_data, (panel, curve) = gallery.plot_data, animation.charts
    title = "The fit" if plot_data.one_column else f"The effect of {panel.x.label}"
    note = panel.note or ("" if plot_data.fits_one_chart else plot_data.effect_note)
    note = f"{note} {plot_data.note}".strip()
    panel = replace(panel, title="The boundary" if plot_data.has_boundary else title, note=note)
    return replace(animation, charts=[panel, curve])


def _effects(gallery: Gallery, has_slider: bool) -> tuple[Scene | None, Scene | None]:
    """The picture of the model's effects: the part before the slider, and the part after it.

    A chart that the slider already shows is left out, and so is that of an unused column.
    """
    plot_data = gallery.plot_data
    if gallery.usual_kind == "shapes":
        return ShapeCharts(plot_data).scene(None, SHOWN_SHAPES), None
    # The slider starts at the model itself, unless that was found by descent.
    if not has_slider or gallery.descent:
        return gallery.scene(None, {}), None
    if plot_data.fits_one_chart:
        return None, None
    sizes = plot_data.study.column_sizes.gross
    shown = [at for at in plot_data.ranked[1 : 1 + USUAL_EFFECTS] if sizes[at]]
    if not shown:
        return None, None
    others = [plot_data.encoding.columns[at] for at in shown]
    every = len(others) + 1 == len(plot_data.encoding.columns)
    title = "The other columns" if every else f"The next {len(others)} columns"
    title = "The next column" if len(others) == 1 else title
    return None, replace(gallery.fit(others), title=title)


def _facts(facts: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The overview's facts, with each error named in full and not indented under a heading."""
    measure = dict(facts)["Error"]
    return [
        (f"{name.strip()} {measure}" if name.startswith(" ") else name, text)
        for name, text in facts
        if name != "Error"
    ]


def report_of(study: Study) -> Report:
    gallery, overview = Gallery(study, study.quick_stride), overview_of(study)
    left_out: list[Note] = []
    animation = None if gallery.unmet_need("curve") else _slider(gallery)
    before, after = _effects(gallery, animation is not None)
    scenes = [after] if after else []
    if animation:
        scenes.append(replace(gallery.compare(), title="Side by side"))
    scenes.append(Scene(_checks(gallery, left_out), "A closer look"))
    return Report(
        overview,
        _facts(overview.facts),
        before,
        animation,
        [scene for scene in scenes if scene.charts],
        formula_of(gallery.plot_data),
        None if study.model.degree is None else _coefficients(study.summary),
        _columns(study),
        [*study.notes, *left_out],
    )
