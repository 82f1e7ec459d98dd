"""Every kind of plot of one study, and which of them suit its model."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from snugfit.diagnosis.study import Study
from snugfit.pictures.scenes import checks, decisions, descent, errors
from snugfit.pictures.scenes.animations import descent_animation, sequence_animation
from snugfit.pictures.scenes.bands import with_band
from snugfit.pictures.scenes.coefficient_path import path_chart, shape_path_chart
from snugfit.pictures.scenes.comparison import comparison
from snugfit.pictures.scenes.panels import Boundary, Panel, PlotData, effects
from snugfit.pictures.scenes.records import Animation, Chart, Scene
from snugfit.pictures.scenes.scales import OFF_CHART
from snugfit.pictures.scenes.sequences import ModelSequences, model_name
from snugfit.pictures.scenes.shapes import ShapeCharts
from snugfit.solvers.descent.path import DescentPath
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError, listed, unknown
from snugfit.spec.spelling import spelled

KINDS = (
    *("fit", "shapes", "boundary", "curve", "map", "compare", "path"),
    *("learning", "bias-variance", "residuals", "calibration", "roc", "precision-recall", "cost"),
)
# How many columns' effects a plot shows: by default, at most, and in an animation.
USUAL_EFFECTS, MOST_EFFECTS, ANIMATED_EFFECTS = 6, 60, 3
# A longer list of candidates is thinned to this many frames.
MOST_FRAMES = 300
# Refitting on part of the rows needs this many.
FEWEST_RESAMPLED = 6


def _descent_setting() -> str:
    return spelled("solver=sf.GradientDescent()", "--solver gradient-descent")


class Gallery:
    """Builds a study's plots. Each kind is a method of that name, whose keywords are options."""

    def __init__(self, study: Study, stride: int = 1) -> None:
        study.data.check_unchanged()
        self.study, self.sequences = study, ModelSequences(study, stride)
        path = study.outcome.choice.path
        self.descent = path if isinstance(path, DescentPath) else None

    @cached_property
    def plot_data(self) -> PlotData:
        return PlotData(self.study)

    def unmet_need(self, kind: str) -> str:
        """What a kind of plot needs and this model lacks, or nothing if it suits."""
        classes, rows = self.study.model.classes is not None, self.study.data.rows.count
        sequences, penalty = self.sequences, self.sequences.penalty_setting
        needs: dict[str, tuple[Callable[[], object], str]] = {
            "fit": (lambda: True, ""),
            "shapes": (lambda: self.study.model.size, "a term besides the intercept"),
            "boundary": (
                lambda: classes and len(self.plot_data.numeric) > 1,
                "classes and two numeric columns",
            ),
            "curve": (lambda: rows > 1 and sequences.settings, "a degree or penalty to vary"),
            "map": (lambda: len(sequences.searched) == 2, "a search of both degree and penalty"),
            "path": (lambda: rows > 1 and penalty in sequences.settings, "a penalty to vary"),
            "learning": (lambda: rows >= FEWEST_RESAMPLED, f"at least {FEWEST_RESAMPLED} rows"),
            "residuals": (lambda: rows > 1 and not classes, "a numeric target and several rows"),
            "calibration": (lambda: classes, "a target of classes"),
            "roc": (lambda: self.study.model.family.name == "binomial", "a target of two classes"),
            "cost": (lambda: self.descent, _descent_setting()),
        }
        alike = {"compare": "curve", "bias-variance": "learning", "precision-recall": "roc"}
        met, need = needs[alike.get(kind, kind)]
        return "" if met() else need

    @property
    def usual_kind(self) -> str:
        """The kind of plot to draw when none is named."""
        if self.plot_data.has_boundary:
            return "boundary"
        if self.study.model.degree is None and len(self.study.centred.decomposition.shapes) > 1:
            return "shapes"
        return "fit"

    def scene(self, kind: str | None, options: dict[str, Any]) -> Scene:
        """Build one kind of plot, or refuse with a list of the kinds that suit the model."""
        if kind is None:
            kind = self.usual_kind
        if not isinstance(kind, str) or kind not in KINDS:
            refusal = unknown("plot", kind, KINDS)
            raise SnugfitError(f"{refusal} {self._suitable()}")
        if need := self.unmet_need(kind):
            raise SnugfitError(f"The plot {kind!r} needs {need}. {self._suitable()}")
        build = getattr(self, kind.replace("-", "_"))
        known = list(inspect.signature(build).parameters)
        for name in options.keys() - known:
            takes = listed(map(repr, known)) or "none"
            raise SnugfitError(f"The plot {kind!r} has no option {name!r}. It takes {takes}.")
        built = build(**options)
        return Scene([built]) if isinstance(built, Chart) else built

    def _suitable(self) -> str:
        kinds = [repr(kind) for kind in KINDS if not self.unmet_need(kind)]
        return f"The plots that suit this model are {listed(kinds, most=len(KINDS))}."

    def _drawn(self, panel: Panel) -> Chart:
        return panel.chart.plus(*panel.layers(self.study.model.formula))

    def fit(self, columns: str | Sequence[str] | None = None) -> Scene:
        plot_data = self.plot_data
        shown = plot_data.ranked[:USUAL_EFFECTS] if columns is None else plot_data.named(columns)
        if not 0 < len(shown) <= MOST_EFFECTS:
            raise SnugfitError(f"columns must name from 1 to {MOST_EFFECTS}, not {len(shown):,}.")
        panels = effects(plot_data, shown)
        charts, trimmed = list(map(self._drawn, panels)), any(each.is_trimmed for each in panels)
        rows_note = f"{plot_data.note} {OFF_CHART * trimmed}".strip()
        if plot_data.one_column:
            charts[0], note = with_band(charts[0], panels[0])
            rows_note = f"{rows_note} {note}".strip()
            return Scene(charts, f"The fit: {model_name(self.study.outcome)}", rows_note)
        title, count = "The effect of each column", len(plot_data.encoding.columns)
        if len(shown) < count:
            title = (
                f"The {len(shown)} strongest of {count:,} columns" if columns is None else "Effects"
            )
        note = plot_data.effect_note + " Each panel has its own scale." * bool(plot_data.rare_share)
        return Scene(charts, title, f"{note} {rows_note}".strip())

    def shapes(self, columns: str | Sequence[str] | None = None) -> Scene:
        return ShapeCharts(self.plot_data).scene(columns)

    def _plane(self, columns: Sequence[str] | None = None) -> Boundary:
        plot_data = self.plot_data
        if columns is None:
            numeric = set(plot_data.numeric)
            return Boundary(plot_data, sorted([at for at in plot_data.ranked if at in numeric][:2]))
        named = plot_data.named(columns)
        if len(named) != 2 or len(set(named) & set(plot_data.numeric)) != 2:
            choices = listed(repr(plot_data.encoding.columns[at]) for at in plot_data.numeric)
            raise SnugfitError(f"columns must name two numeric columns, from {choices}.")
        return Boundary(plot_data, named)

    def boundary(self, columns: Sequence[str] | None = None) -> Scene:
        note = "In the deeper shade, a class is at least three times as likely as any other."
        if threshold := self.study.model.threshold:
            note = (
                f"The boundary is at the threshold, {threshold:g}. In the deeper shade, the odds "
                "differ from those by a factor of 3 or more."
            )
        if not self.plot_data.has_boundary:
            note += " The other columns are averaged over, so points may lie on the wrong side."
        chart = self._drawn(self._plane(columns))
        title = f"The decision boundary: {model_name(self.study.outcome)}"
        return Scene([chart], title, f"{note} {self.plot_data.note}".strip())

    def panels(self, most: int) -> list[Panel]:
        """The panels to draw a candidate on: its boundary, or the leading columns' effects."""
        if self.plot_data.has_boundary:
            return [self._plane()]
        return [*effects(self.plot_data, self.plot_data.ranked[:most])]

    def curve(self, over: str | None = None) -> Chart:
        return errors.error_curve(self.study, self.sequences.over(over))

    def map(self) -> Chart:
        return errors.error_map(self.sequences)

    def compare(self, over: str | None = None, at: Sequence[float] | None = None) -> Scene:
        return comparison(self.panels(1)[0], self.sequences.over(over), at)

    def path(self) -> Chart:
        chart = shape_path_chart if self.study.model.degree is None else path_chart
        return chart(self.study, self.sequences.over(self.sequences.penalty_setting))

    def learning(self) -> Chart:
        return errors.learning_chart(self.study)

    def bias_variance(self) -> Chart:
        return errors.bias_variance_chart(self.study)

    def residuals(self) -> Chart:
        return checks.residual_chart(self.study)

    def calibration(self) -> Chart:
        return checks.calibration_chart(self.study, self.plot_data.class_name(1))

    def roc(self) -> Chart:
        return decisions.roc_chart(self.study)

    def precision_recall(self) -> Chart:
        return decisions.precision_recall_chart(self.study)

    def cost(self, rates: Sequence[float] | None = None, split: bool = False) -> Chart:
        assert self.descent is not None
        if rates is None:
            history = self.descent.descent.history
            return descent.split_cost_chart(self.descent) if split else descent.cost_chart(history)
        if split:
            raise SnugfitError("A cost plot shows several rates or the split of one, not both.")
        return descent.rates_chart(self.descent, rates)

    def animation(
        self, over: str | None, most: int = MOST_FRAMES, panels: int = ANIMATED_EFFECTS
    ) -> Animation:
        steps = isinstance(over, str) and over == "step"
        if self.descent and (steps or (over is None and self.study.request.fixed)):
            return descent_animation(self.panels(panels), self.descent)
        if steps:
            raise SnugfitError(
                f"Only gradient descent has steps. Fit with {_descent_setting()}, or animate "
                f"over {listed(map(repr, self.sequences.settings)) or 'a list of degrees'}."
            )
        sequence = self.sequences.over(over, ["step"] if self.descent else [])
        return sequence_animation(self.panels(panels), sequence, most)
