"""Which penalties to fit: those that the user gave, or a range that ends once the error turns."""

import numpy as np

from snugfit.solvers.glm.task import Result, Results, Task
from snugfit.solvers.ridge.lam_range import eigenvalue_range
from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import values_of

# The ratio between neighbouring penalties of an automatic range.
STEP = 10**0.45


def given_lams(task: Task) -> Floats | None:
    """Return the penalties that were listed or that meet the budgets, or None for a range."""
    penalty = task.problem.penalty
    if penalty.budget is not None:
        return np.array([task.solver.lam_for(budget) for budget in values_of(penalty.budget)])
    return None if penalty.lam is None else values_of(penalty.lam)


def remaining(lams: Floats, results: Results) -> Floats:
    """Return the distinct penalties that have no result yet, in descending order."""
    return np.array(sorted(set(lams.tolist()) - set(results), reverse=True))


def sparse_subset(lams: Floats) -> Floats:
    """Thin descending penalties to about one in each `STEP`. The smallest and 0 are kept."""
    positive = lams[lams > 0]
    _, first = np.unique(np.log(positive[0] / positive) // np.log(STEP), return_index=True)
    chosen = np.append(positive[first], positive[-1])
    # A spline through two nearly equal penalties would magnify their rounding.
    apart = np.append(chosen[:-1] > 1.01 * chosen[1:], True)
    return np.append(chosen[apart], lams[lams == 0])


def next_in_range(task: Task, results: Results, first: int, later: int) -> Floats:
    """Return the next penalties of the automatic range, or none once it has gone far enough.

    The range descends from a penalty that shrinks every term to nothing. At most `first`
    penalties are returned to begin with, and then `later` at a time.
    """
    done, count = len(results), task.problem.counted_rows
    extremes = eigenvalue_range(task.basis.roughness)
    if extremes is None:
        return np.zeros(0 if done else 1)
    # The range is set for the log loss, and moves with the curvature of any other.
    gain = 4 * task.solver.baseline.curvature if task.solver.outputs == 1 else 1
    smallest, largest = gain * extremes[0], gain * extremes[1]
    # Below this, even the weakest direction may take log odds in the hundreds. Numbers may have
    # far less noise than classes, and then deserve far less penalty.
    depth = 1e-4 if task.problem.family.has_classes else 1e-16
    floor = max(depth * smallest, gain * task.basis.least_lam) / count
    lams = 25 * largest / STEP ** np.arange(np.log(25 * largest / floor) / np.log(STEP))
    if not done:
        # Most minima lie above the penalty that is one row's worth of the strongest direction.
        return lams[lams > 0.1 * largest / count][:first]
    return lams[:0] if _has_turned(task, results, lams[:done]) else lams[done : done + later]


def _has_turned(task: Task, results: Results, lams: Floats) -> bool:
    """Whether the validation error has levelled off or passed its minimum."""
    if len(lams) < 6:
        return False
    table, last = task.candidates(results, lams), float(lams[-1])
    errors = table.cv_error
    # A total loss under half a row's is a perfect fit, which no penalty improves on.
    slight = 0.5 * task.problem.family.noise(errors.min()) / task.problem.counted_rows
    if errors[-1] < max(slight, 1e-20 * errors[0]):
        return True
    settled = table.dof[-1] > 0.999 * table.dof[-2]
    flat = (
        abs(errors[-2] - errors[-1]) < 1e-4 * task.problem.family.ordinary_error(errors[-1])
        and settled
    )
    risen = task.best(results, lams) > lams[-2] and errors[-1] > errors.min() + slight
    return bool(flat or risen) and not _suppresses_signal(task, last, results[last])


def _suppresses_signal(task: Task, lam: float, result: Result) -> bool:
    """Return whether the penalty still holds back a gradient far larger than noise could make.

    Signal in a weak direction, such as the difference of two similar columns, is let in only
    long after the strong directions' noise has made the error rise.
    """
    problem = task.problem
    # At a minimum, the loss's gradient balances the penalty's.
    gradient = task.solver.ridge(np.array([lam]))[0] * result.coef
    loss = result.train_error / problem.family.error_scale
    variance = 2 * task.solver.baseline.steepness * loss
    variance = min(variance, 0.25) if problem.family.has_classes else variance
    variance *= problem.weight / problem.counted_rows
    return bool((gradient**2).max() > (2 * np.log(len(gradient)) + 12) * variance)
