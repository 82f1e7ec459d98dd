"""The confidence band around the fit of one column."""

from dataclasses import replace

import numpy as np

from snugfit.model.predictor import Encoded
from snugfit.pictures.scenes.panels import Effect
from snugfit.pictures.scenes.records import Chart, Line
from snugfit.spec.errors import SnugfitError

LEVEL = 0.9


def with_band(chart: Chart, panel: Effect) -> tuple[Chart, str]:
    """Shade the band, if there is one, around the chart's last layer. Also returns its note."""
    study, (*others, line) = panel.plot_data.study, chart.layers
    try:
        band = study.band.around(study.model, Encoded(panel.rows), LEVEL).T
    except SnugfitError:
        return chart, ""
    assert isinstance(line, Line)
    assert chart.y.limits is not None
    low, high = chart.y.limits
    band = np.clip(band, low - 50 * (high - low), high + 50 * (high - low))
    note = f"The band is a {LEVEL:.0%} confidence interval for the mean."
    return replace(chart, layers=[*others, line._replace(band=band)]), note
