"""How often 90% bands and inverse intervals hold the truth: python -m benchmarks.coverage."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import snugfit as sf
from benchmarks import page

PAGE = Path(__file__).resolve().parents[1] / "docs" / "calibration.md"
SIMULATIONS, PLACES = 200, 30
STANDARDS = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
SHAPES, LINE = {"shapes": "curve"}, {"degree": 1, "penalty": None}
# Draws a target about each mean.
NOISES = {
    "normal": lambda rng, mean: rng.normal(mean, 0.25),
    "slight": lambda rng, mean: rng.normal(mean, 0.02),
    "heavy": lambda rng, mean: mean + 0.2 * rng.standard_t(3, len(mean)),
    "counts": lambda rng, mean: rng.poisson(mean),
    "gamma": lambda rng, mean: rng.gamma(100, mean / 100),
    "classes": lambda rng, mean: rng.random(len(mean)) < mean,
}


class Case(NamedTuple):
    """x is uniform on 0 to 1, unless `rows` lists it. Readings are taken between `readings`."""

    rows: Any
    truth: Callable[[Any], Any]
    noise: str = "normal"
    settings: Any = None
    readings: tuple[float, float] = (0.35, 0.65)


def line(x):
    return 2 * x


def quadratic(x):
    return x + 3 * x**2


def s_curve(x):
    return 3 + 3 * np.tanh(3 * (x - 0.4)) + x


def saturating(x):
    return 2 * x / (x + 5)


def odds_line(x):
    return expit(5 * x - 2.5)


def odds_s_curve(x):
    return expit(2.25 * np.tanh(6 * (x - 0.5)))


def odds_elbow(x):
    return expit(1.5 + x - 5 * np.exp(-9 * x))


CASES = {
    "a line, with no penalty": Case(20, line, settings=LINE),
    "a quadratic, by ridge": Case(40, quadratic, settings={"degree": 2}),
    "the default search, on a line": Case(60, line),
    "on a slight bend": Case(60, lambda x: 2 * x + 0.7 * x**2),
    "on a quadratic": Case(100, quadratic),
    "on an S-curve": Case(200, s_curve),
    "on a saturating curve through 8 diluted standards": Case(
        STANDARDS, saturating, "slight", readings=(0.5, 20)
    ),
    "shapes, on an S-curve": Case(200, s_curve, settings=SHAPES),
    "the same, monotone": Case(200, s_curve, settings=SHAPES | {"monotone": {0: "rising"}}),
    "Poisson shapes": Case(
        200, lambda x: 10 * s_curve(x), "counts", SHAPES | {"family": "poisson"}
    ),
    "a gamma line": Case(100, np.exp, "gamma", LINE | {"family": "gamma"}),
    "Huber shapes": Case(200, s_curve, "heavy", SHAPES | {"family": "huber"}),
    "shapes of the median": Case(200, s_curve, "heavy", SHAPES | {"family": sf.Quantile(0.5)}),
    "two classes: the default search, on a line": Case(500, odds_line, "classes"),
    "two classes: on an S-curve": Case(500, odds_s_curve, "classes"),
    "two classes: on a sharp bend at one end": Case(300, odds_elbow, "classes", None, (0.05, 0.2)),
}


def coverage(case: Case) -> list[str]:
    rng, draw, bands, intervals = np.random.default_rng(0), NOISES[case.noise], [], []
    new, listed = np.linspace(*case.readings, PLACES), np.ndim(case.rows) > 0
    for _ in range(SIMULATIONS):
        x = case.rows if listed else rng.random(case.rows)
        fit = sf.fit(x, draw(rng, case.truth(x)), **case.settings or {})
        along = (np.geomspace if listed else np.linspace)(x[x > 0].min(), x.max(), PLACES)
        low, high = fit.confidence_band(along).T
        bands.append((low < case.truth(along)) & (case.truth(along) < high))
        wanted = case.truth(new) if case.noise == "classes" else draw(rng, case.truth(new))
        with suppress(sf.SnugfitError):  # The curve turns, or never reaches a reading.
            _, low, high = fit.inverse(wanted).T
            intervals.append((low < new) & (new < high))
    shares = np.mean(bands), np.mean(intervals), 1 - len(intervals) / SIMULATIONS
    return [str(len(x)), *(f"{share:.0%}" for share in shares)]


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for name, case in CASES.items():
        rows.append([name, *coverage(case)])
        print(*rows[-1], flush=True)
    header = ["Fit", "Rows", "Band", "Inverse", "Inverse refused"]
    page.publish("coverage", page.table(header, rows), PAGE)


if __name__ == "__main__":
    main()
