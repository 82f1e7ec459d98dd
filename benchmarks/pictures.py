"""Time a report and an animation on 1,000 rows: python -m benchmarks.pictures

Each case has a process of its own, so a report's time includes importing Matplotlib, and the
verdict and every other diagnosis.
"""

import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import snugfit as sf

ROWS = 1_000
rng = np.random.default_rng(0)
X = rng.normal(size=(ROWS, 10))
y = X[:, 0] ** 2 + X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=ROWS)
inside = (X[:, :2] ** 2).sum(axis=1) + rng.normal(0, 0.5, ROWS) < 1.4
PENALTIES = sf.Ridge(np.geomspace(100, 1e-4, 30))
CASES = {
    "1 column, 30 degrees": lambda: sf.fit(X[:, 0], y, degree=range(1, 31), penalty=None),
    "2 columns, classes, 30 penalties": lambda: sf.fit(
        X[:, :2], inside, degree=6, penalty=PENALTIES
    ),
    "10 columns, 30 penalties": lambda: sf.fit(X, y, degree=2, penalty=PENALTIES),
    "10 columns, default search": lambda: sf.fit(X, y),
}


def measure(name: str) -> str:
    fit = CASES[name]()
    with tempfile.TemporaryDirectory() as folder:
        report, gif = Path(folder, "report.html"), Path(folder, "fit.gif")
        start = time.perf_counter()
        fit.report(report)
        middle = time.perf_counter()
        fit.animate(gif)
        end, size = time.perf_counter(), report.stat().st_size / 1e6
    return f"| {name} | {middle - start:.1f} s | {size:.1f} MB | {end - middle:.1f} s |"


if __name__ == "__main__":
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print(*pool.map(measure, CASES, chunksize=1), sep="\n")
