"""What a monotone constraint costs, against the same search without it."""

from typing import NamedTuple

from snugfit.diagnosis.verdict import MATERIAL, Verdict
from snugfit.model.model import Model
from snugfit.rows.reading import find_name
from snugfit.rows.reading.cells import text_of
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import listed
from snugfit.spec.monotone import Monotone
from snugfit.validation.comparison import compare


class Cost(NamedTuple):
    """A sentence on the cost, and whether that is both certain and material."""

    sentence: str
    is_clear: bool

    def added_to(self, verdict: Verdict) -> Verdict:
        if self.is_clear:
            verdict = verdict.advising_first(
                "The model predicts worse for the directions that you required, so check that you "
                "need them."
            )
        return Verdict(verdict, f"{verdict.evidence} {self.sentence}", verdict.advice)


def constraint_cost(
    monotone: Monotone, outcome: Outcome, free: Outcome, sizes: Floats, model: Model
) -> Cost:
    """Compare the constrained `outcome` with the `free` one, row by row.

    sizes : (columns,), how much each column moves the constrained model.
    """
    problem = outcome.problem
    assert problem.encoding is not None
    columns = problem.encoding.columns
    flat = [name for name, _ in monotone if not sizes[columns.index(find_name(name, columns))]]
    flatness = f" The prediction does not change with {listed(flat, 6)} at all." if flat else ""
    gap = compare(problem, outcome.held_out, free.held_out)
    what = "prediction"
    if model.classes is not None:
        what = f"probability of {text_of(model.classes[1])}"
    kept = f"Keeping the {what} " + listed([f"{way} with {name}" for name, way in monotone], 6)
    certain = gap.excess > 2 * gap.se or gap.error > 2 * gap.other_error
    errors = f"{gap.error:.3g}, against {gap.other_error:.3g} without the constraint"
    if not (certain and gap.excess > 1e-3 * gap.error + problem.negligible_error):
        return Cost(f"{kept} has no clear cost in held-out error ({errors}).{flatness}", False)
    material = gap.excess > MATERIAL * problem.family.ordinary_error(gap.error)
    return Cost(f"{kept} raises the held-out error to {errors}.{flatness}", material)
