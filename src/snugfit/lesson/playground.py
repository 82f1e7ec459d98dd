"""The playground: one offline page of polynomial fits to noisy samples of a known curve.

Every fit and error is computed here, and the page only draws them. A ridge fit is linear in y, so
the fit to `truth + noise · draw` is the fit to the truth plus `noise` times the fit to the draw.
The page is given those two, which serve every level of noise. Each draw is also used with its sign
reversed, so the average fit is exactly the fit to the truth, and

    test error = bias² + variance + noise²

holds exactly, and not only in the long run.
"""

from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.polynomial import chebyshev

from snugfit.fitting import fit
from snugfit.spec import progress
from snugfit.spec.arrays import Floats
from snugfit.spec.penalties import Ridge
from snugfit.spec.validation import Holdout

DEGREES = tuple(range(16))
LAMS = (0, 1e-6, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100)
NOISES = (0, 0.1, 0.2, 0.3, 0.5, 0.75, 1)
# With the fewest rows, the highest degree passes through every one.
ROWS = (16, 20, 30, 50, 100, 200)
START = {"degree": 12, "lam": 0, "noise": 0.3, "rows": 20}
DRAWS = 20
TRUTH = "sin(4x + 0.5)"
# Test errors are averages over these x, most of which lie between the training rows.
TEST_X = (np.arange(400) + 0.5) / 200 - 1
# A fit is good if its test error is within this factor of the best, plus too little to see.
GOOD_RATIO, UNSEEN_ERROR = 1.15, 1e-3
# Curves go to the page as whole numbers of this unit, which is well under a pixel.
UNIT = 1e-3

_TEMPLATES = Environment(
    loader=PackageLoader("snugfit.lesson"), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def truth(x: Floats) -> Floats:
    return np.sin(4 * x + 0.5)


def _fits(x: Floats, targets: Floats, degree: int) -> Floats:
    """(lams, targets, degree + 1): the coefficients of each fit, by ascending power."""
    # A list of penalties is a search, which a single held-out row makes as cheap as it can be.
    settings: dict[str, Any] = {"penalty": Ridge(LAMS), "cv": Holdout([0.0], [0.0])}
    fits = [
        fit(x, y, degree=degree, standardize=False, task="regression", **settings) for y in targets
    ]
    names = ["intercept", *fits[0].terms]
    return np.array([[each.coef_path[name] for name in names] for each in fits]).transpose(2, 0, 1)


def _errors(x: Floats, targets: Floats, coefs: Floats) -> Floats:
    """(lams, noises, 4): the mean training error, test error, bias² and variance.

    The first of the `targets` is the truth, and the others are draws of noise with variance 1.
    """
    powers, noise = coefs.shape[-1], np.square(NOISES)
    missed = np.mean((coefs @ np.vander(x, powers, increasing=True).T - targets) ** 2, axis=-1)
    training = missed[:, :1] + missed[:, 1:].mean(axis=1, keepdims=True) * noise
    curves = coefs @ np.vander(TEST_X, powers, increasing=True).T
    bias = np.mean((curves[:, :1] - truth(TEST_X)) ** 2, axis=-1) + 0 * noise
    variance = np.mean(curves[:, 1:] ** 2, axis=(1, 2))[:, None] * noise
    return np.stack([training, bias + variance + noise, bias, variance], axis=-1)


def _verdicts(errors: Floats) -> Any:
    """Judge each fit beside the best of any degree and penalty on the same rows and noise."""
    _, test, bias, variance = np.moveaxis(errors, -1, 0)
    good = test <= GOOD_RATIO * test.min(axis=(0, 1)) + UNSEEN_ERROR
    return np.where(good, 1, np.where(bias > variance, 0, 2))


def _for_page(coefs: Floats) -> Any:
    """Chebyshev coefficients in whole units. Rounding the powers' own would spoil the curve."""
    change = np.zeros((coefs.shape[-1],) * 2)
    for power in range(len(change)):
        change[power, : power + 1] = chebyshev.poly2cheb([0] * power + [1])
    return np.rint(coefs @ change / UNIT).astype(int).tolist()


def _sample(rows: int) -> dict[str, Any]:
    """All that the page shows for this many rows, indexed by degree, penalty and then noise."""
    x = np.linspace(-1, 1, rows)
    targets = np.vstack([truth(x), np.random.default_rng(rows).normal(size=(DRAWS, rows))])
    coefs = [_fits(x, targets, degree) for degree in DEGREES]
    errors = np.array([_errors(x, targets, each) for each in coefs])
    rounded = [float(f"{error:.4g}") for error in errors.round(6).flat]
    return {
        "targets": np.rint(targets / UNIT).astype(int).tolist(),
        "curves": list(map(_for_page, coefs)),
        "errors": np.reshape(rounded, errors.shape).tolist(),
        "verdicts": _verdicts(errors).tolist(),
    }


def playground_data() -> dict[str, Any]:
    samples = []
    for done, rows in enumerate(ROWS):
        progress.report("Fitting the playground", done, len(ROWS))
        samples.append(_sample(rows))
    return {
        "stops": {"degree": DEGREES, "lam": LAMS, "noise": NOISES, "rows": ROWS},
        "unit": UNIT,
        "truth": truth(np.linspace(-1, 1, 241)).round(3).tolist(),
        "samples": samples,
    }


def write_playground(path: Path) -> None:
    template = _TEMPLATES.get_template("playground.html")
    page = template.render(data=playground_data(), start=START, truth=TRUTH, draws=DRAWS)
    path.write_text(page, encoding="utf-8")
