"""What the races leave out: the default search at size, prediction, and other forms of input.

python -m benchmarks.everyday
"""

import time
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import snugfit as sf
from benchmarks import page
from benchmarks.problems import RACES, make
from benchmarks.timing import best_seconds

# The job, our seconds, what it is compared with, and the seconds of that.
Row = tuple[str, float, str, float]


def tall_ridge() -> Iterator[Row]:
    problem = make(RACES["ridge_tall"])
    X, y = problem.X, problem.y

    def seconds(X: np.ndarray, standardize: bool = False) -> float:
        settings = {"degree": 1, "penalty": sf.Ridge(problem.grid), "standardize": standardize}
        return best_seconds(lambda: sf.fit(X, y, **settings))

    raced = "the race itself", seconds(X)
    yield "`ridge_tall`, standardised", seconds(X, standardize=True), *raced
    yield "`ridge_tall`, float32", seconds(X.astype(np.float32)), *raced
    yield "`ridge_tall`, column-major", seconds(np.asfortranarray(X)), *raced
    search = best_seconds(lambda: sf.fit(X, y))
    peer = best_seconds(lambda: RidgeCV(problem.grid).fit(X, y))
    yield "Default search, 200,000 × 200", search, "`RidgeCV`, linear only", peer
    fit, start = sf.fit(X, y), time.perf_counter()
    assert fit.verdict
    yield "The verdict after it", time.perf_counter() - start, "that search", search


def prediction() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1_000_000, 8))
    y = X[:5000, 0] * X[:5000, 1] + X[:5000, 2] ** 3 + rng.normal(0, 0.1, 5000)
    fit = sf.fit(X[:5000], y, degree=3)
    peer = make_pipeline(StandardScaler(), PolynomialFeatures(fit.degree), RidgeCV()).fit(
        X[:5000], y
    )
    for job, rows in ("a million rows", X), ("one row", X[:1]):
        ours, theirs = (best_seconds(lambda m=m, rows=rows: m.predict(rows)) for m in (fit, peer))
        yield f"Predict {job}, degree {fit.degree} in 8 columns", ours, "a pipeline", theirs


def main() -> None:
    warnings.simplefilter("ignore")
    found = [*tall_ridge(), *prediction()]
    rows = [
        [job, page.duration(a), other, page.duration(b), page.ratio(b / a)]
        for job, a, other, b in found
    ]
    text = page.table(["Job", "snugfit", "Beside", "Its time", "Speed-up"], rows)
    print(text)
    page.store("everyday", {"machine": page.machine(), "rows": found})
    page.publish("everyday", f"{text}\n\n{page.machine()}.")


if __name__ == "__main__":
    main()
