"""Finish a likelihood's lasso whose penalty is too slight for its optimality test to tell.

On terms as alike as high raw powers, slopes may be tiny far from the minimum, and a Hessian
loses the way there to rounding. Newton's steps on a QR of the weighted rows keep twice the digits.
"""

from functools import partial

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block, block_rows
from snugfit.solvers.lasso.columns import MIN_CURVATURE
from snugfit.solvers.lasso.optimality import Penalties
from snugfit.solvers.lasso.tracing import FINAL, MAX_QR_WIDTH, Route, Stretch
from snugfit.solvers.summaries import triangular
from snugfit.spec.arrays import Floats

MAX_STEPS = 40
# The shares of a step that are tried.
SHARES = 0.5 ** np.arange(12)
# The fit is finished when a step promises less than this share of the first loss.
NO_GAIN = 1e-9


def polished(route: Route, penalties: Penalties, fit: Stretch) -> Stretch:
    """One fit on every row, improved if its test proved nothing, or else marked as unmet."""
    penalties = penalties.times(fit.lams[0])
    powers = route.design.degree > 1
    blurred = route.blurred(penalties.l1, FINAL)
    if route.test.squared or not np.any(blurred & (powers | (penalties.l1 > 0))):
        return fit
    if len(blurred) > MAX_QR_WIDTH:
        doubtful = powers and np.any(blurred & (penalties.l1 > 0))
        return fit._replace(met=fit.met & (not doubtful))
    coef, loss, met = _minimise(route, penalties, fit.coefs[0])
    return fit._replace(coefs=coef[None], losses=np.array([loss]), met=np.array([[met]]))


def _minimise(route: Route, penalties: Penalties, coef: Floats) -> tuple[Floats, float, bool]:
    """The coefficients, their family, and whether they are at the minimum."""
    from snugfit.solvers.lasso.active_set_qr import FactoredSet

    rows, family = route.problem.term_rows(route.design), route.problem.family
    size, live = block_rows(len(coef) * family.outputs), np.isfinite(route.test.norms)
    # The loss ignores a free term's sum over several classes, so equations hold it at zero.
    width, norms = route.design.width, route.test.norms
    free = ((penalties.l1 + penalties.l2 == 0) & live)[:width] & (family.outputs > 1)
    anchors = np.tile(np.diag(norms[:width])[free], family.outputs)
    by_class = coef.reshape(-1, width)
    coef = (by_class - free * by_class.mean(axis=0)).ravel()
    value = rows.reduce(partial(_losses, family, coef[None]), size)[0]
    for _ in range(MAX_STEPS):
        factor = rows.reduce(partial(_model, family, coef), size, lambda *both: triangular(both))
        factor = np.vstack([factor, np.pad(anchors, [(0, 0), (0, 1)])])
        target, solved = FactoredSet(factor, live).solve(coef, penalties)
        trials = coef + SHARES[:, None] * (target - coef)
        trials[0] = target
        rises = penalties.values(trials) - penalties.values(coef)
        before, after = (np.sum((factor @ np.append(at, -1)) ** 2) / 2 for at in (coef, target))
        finished = before - after - rises[0] <= NO_GAIN * route.test.null_loss
        values = rows.reduce(partial(_losses, family, trials), size)
        best = 0 if finished else np.argmin(values + rises)
        better = values[best] + rises[best] < value
        if better:
            coef, value = trials[best], values[best]
        if finished or not better:
            return coef, value, bool(finished and solved)
    return coef, value, False


def _losses(family: Family, coefs: Floats, block: Block) -> Floats:
    scores = block.scores(coefs.reshape(len(coefs), family.outputs, -1))
    return family.value_and_mean(scores, block.y)[0] @ block.counts


def _model(family: Family, coef: Floats, block: Block) -> Floats:
    """A factor of the least-squares problem that matches the loss to second order at `coef`.

    With several classes, a row's curvature is the sum over them of p (e - means)(e - means)',
    where e is the class's target. So it gives an equation for each class.
    """
    means = family.mean(block.scores(coef.reshape(family.outputs, -1)))
    if family.outputs == 1:
        roots = np.sqrt(family.curvature(means, block.y)[0] + MIN_CURVATURE**2)
        system = roots[:, None] * block.X
        wanted = system @ coef - family.gradient(means, block.y)[0] / roots
        return triangular([np.sqrt(block.counts)[:, None] * np.column_stack([system, wanted])])
    classes = np.arange(family.outputs, dtype=float)
    roots = np.sqrt(means + MIN_CURVATURE**2)
    # (classes, rows, outputs), then a row of the system for each class and row.
    directions = roots[..., None] * (family.targets(classes).T[:, None] - means.T)
    system = (directions[..., None] * block.X[:, None]).reshape(-1, len(coef))
    wanted = system @ coef + ((classes[:, None] == block.y) / roots).ravel()
    weights = np.tile(np.sqrt(block.counts), len(classes))
    return triangular([weights[:, None] * np.column_stack([system, wanted])])
