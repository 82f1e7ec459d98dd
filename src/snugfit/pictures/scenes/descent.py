"""Charts of gradient descent's cost: at each step, in its two parts, and at several rates."""

from typing import Any

import numpy as np

from snugfit.pictures.scenes.records import SERIES, Axis, Chart, Line
from snugfit.pictures.scenes.scales import log_padded, padded, whole_axis
from snugfit.solvers.descent.path import DescentPath
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import checked, values_of
from snugfit.spec.spelling import spelled

# A longer descent gets a log scale, since the early steps change the most.
MOST_LINEAR_STEPS = 500
# A cost that diverges leaves the chart at this multiple of where it started.
HEADROOM = 1.5


def step_places(steps: Ints, last: int) -> Floats:
    """The steps' positions on the x axis. A log scale has no 0, so that goes just before 1."""
    return np.maximum(steps, 0.3) if last > MOST_LINEAR_STEPS else steps.astype(float)


def _step_axis(last: int) -> tuple[Axis, Ints, Floats]:
    """The axis for a descent of this many steps, the steps to draw, and their positions."""
    steps = np.union1d(0, np.geomspace(1, max(last, 1), 8 * MOST_LINEAR_STEPS).round().astype(int))
    steps = steps[steps <= last]
    x = step_places(steps, last)
    axis = whole_axis("step of gradient descent", x)
    if last > MOST_LINEAR_STEPS:
        axis = Axis(axis.label, "log", log_padded(x, 0.03), {x[0]: "0"})
    return axis, steps, x


def _cost_axis(costs: Floats, first: float) -> Axis:
    if first > 12 * costs.min():
        return Axis("cost J", "log", log_padded(np.maximum(costs, first * 1e-12), 0.07))
    return Axis("cost J", limits=padded(costs, 0.08))


def cost_chart(history: Floats) -> Chart:
    last = len(history) - 1
    axis, steps, x = _step_axis(last)
    costs = history[steps]
    note = f"From {costs[0]:.4g} to {costs[-1]:.6g} in {last:,} steps."
    line = Line(x, costs, "training")
    return Chart(axis, _cost_axis(costs, costs[0]), [line], "Cost at each step", note)


def split_cost_chart(path: DescentPath) -> Chart:
    """The cost, and the loss and the penalty that add up to it."""
    axis, steps, x = _step_axis(len(path.descent.history) - 1)
    cost, penalty = path.descent.history[steps], path.descent.penalties[steps]
    layers = [
        Line(x, cost, "model", "cost J"),
        Line(x, cost - penalty, 0, "loss", "dashed"),
        Line(x, penalty, 1, "penalty", "dotted"),
    ]
    # A steep start runs off the chart, where it would flatten the parts at the end.
    top = min(cost[0], 4 * cost[-1]) if penalty[-1] > 0 else cost[0]
    y = Axis("cost", limits=padded(np.array([0, top]), 0.04))
    note = (
        f"At the end the loss is {cost[-1] - penalty[-1]:.3g} and the penalty {penalty[-1]:.3g}. "
        "Coefficients grow only while the loss falls by more than the penalty rises."
    )
    return Chart(axis, y, layers, "Cost = loss + penalty", note)


def rates_chart(path: DescentPath, given: Any) -> Chart:
    """The same descent at each of several learning rates, which may be too large."""
    name = spelled("rates", "--plot-rates")
    rates = np.unique(values_of(checked(name, given)))
    if len(rates) > SERIES or not rates.all():
        raise SnugfitError(f"{name} must list up to {SERIES} learning rates, each above 0.")
    first = path.descent.history[0]
    axis, steps, x = _step_axis(len(path.descent.history) - 1)
    layers, shown = [], []
    for colour, rate in enumerate(rates.tolist()):
        history = np.nan_to_num(path.history_at(rate), nan=np.inf, posinf=np.inf)
        # A descent that blew up ended early, and its last cost is drawn at the next step shown.
        count = min(int(np.searchsorted(steps, len(history) - 1)) + 1, len(steps))
        costs = np.minimum(history[np.minimum(steps[:count], len(history) - 1)], 1e3 * first)
        rose = (np.diff(history) > 1e-12 * first).any()
        fate = " diverges" if history[-1] > first else " overshoots" if rose else ""
        layers.append(Line(x[:count], costs, colour, f"rate {rate:g}{fate}"))
        shown.append(np.minimum(costs, HEADROOM * first))
    note = "Too small a rate is slow. Too large a rate overshoots the minimum, and the cost rises."
    y = _cost_axis(np.concatenate(shown), first)
    return Chart(axis, y, layers, "Cost at several learning rates", note)
