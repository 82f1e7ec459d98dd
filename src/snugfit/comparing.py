"""`compare`: which of several fits predicts best, and whether the gap is more than chance."""

from collections.abc import Mapping

from snugfit.diagnosis.ranking import ranking
from snugfit.model.intervals import require_level
from snugfit.result import Fit, study_of
from snugfit.spec.errors import SnugfitError
from snugfit.spec.results import ResultTable


def compare(fits: Mapping[str, Fit], level: float = 0.95) -> ResultTable:
    """Validate several fits of the same rows on the same splits, and rank them.

    The table has a row for each `model`, best first: its held-out `error`, its `gap` to the best,
    the standard error `gap_se` of that paired gap, and whether it is `worse` beyond chance.

    fits : a mapping from a name to a `Fit`, or to a fitted `Regressor` or `Classifier`.
    level : equally good models are all left unmarked with this probability.
    """
    require_level(level, "--level")
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise SnugfitError(
            "compare needs a mapping of two or more named fits, such as "
            "{'line': one, 'curves': other}."
        )
    studies = {}
    for name, given in fits.items():
        fitted = getattr(given, "result_", given)
        if not isinstance(fitted, Fit):
            raise SnugfitError(
                f"{name!r} is a {type(given).__name__}, which has no training rows to validate "
                "on. Give the result of sf.fit, or an estimator that has been fitted."
            )
        if str(name) in studies:
            raise SnugfitError(f"Two fits are named {str(name)!r}. Rename one.")
        studies[str(name)] = study_of(fitted)
    return ranking(studies, level)
