"""Sums of shapes beside mgcv and LightGBM, and how their time grows with the table.

python -m benchmarks.shapes
"""

import os
import subprocess
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error

import snugfit as sf
from benchmarks import page
from benchmarks.contestants import CORES
from benchmarks.environments import is_installed, rscript
from benchmarks.timing import best_seconds

SCRIPTS = Path(__file__).with_name("contestants")
TEST_ROWS = 20_000
# Rows, columns, and whether the target is two classes.
ADDITIVE = {
    "additive": (200_000, 12, False),
    "additive_logit": (50_000, 12, True),
    "additive_small": (500, 6, False),
}
# Rows, columns and levels of the table that is then made ten times as large in each.
BASE = 20_000, 20, 50
CLASSES = 3


def additive(rows: int, columns: int, classes: bool) -> tuple[Any, Any]:
    """Uniform inputs, two thirds of which add a sine, from half a wave to over two."""
    rng = np.random.default_rng(0)
    X, waves = rng.uniform(size=(rows + TEST_ROWS, columns)), np.arange(columns * 2 // 3)
    scores = np.sin(np.pi * (1 + waves / 2) * X[:, waves] + waves).sum(axis=1)
    return X, 1.0 * (scores + rng.logistic(size=len(X)) > 0) if classes else rng.normal(scores)


def mixed(rows: int, columns: int, levels: int, classes: int = 0) -> tuple[Any, Any]:
    """Numbers and three categories in ten, with curves, a step, levels and two interactions.

    With `classes`, the target is cut into so many equal parts.
    """
    rng, count = np.random.default_rng(0), rows + TEST_ROWS
    sizes = np.resize([levels, 3, 2, 5, 10, 20], columns * 3 // 10)
    X = pd.DataFrame(rng.normal(size=(count, columns - len(sizes)))).add_prefix("v")
    codes = [rng.integers(size, size=count) for size in sizes]
    scores = np.sin(2 * X.v0) + X.v1 * X.v2 + X.v3.abs() + (X.v4 > 0.5) * codes[1] + 0.3 * X.v5
    categories = {
        f"c{at}": pd.Categorical.from_codes(own, [f"l{level}" for level in range(size)])
        for at, (own, size) in enumerate(zip(codes, sizes, strict=True))
    }
    y = rng.normal(scores + rng.normal(size=levels)[codes[0]])
    return X.assign(**categories), pd.qcut(y, classes, labels=False).astype(str) if classes else y


def timed(fit: Any, X: Any, y: Any, classes: bool = False) -> dict[str, float]:
    """The time of a warm fit to all but the test rows, and its error on those."""
    rows, test = (X[:-TEST_ROWS], y[:-TEST_ROWS]), X[-TEST_ROWS:]
    model = fit(*rows)
    predictions = model.predict_proba(test)[:, 1] if classes else model.predict(test)
    return {"seconds": best_seconds(lambda: fit(*rows)), "error": error(y, predictions, classes)}


def error(y: Any, predictions: Any, classes: bool) -> float:
    return float((log_loss if classes else mean_squared_error)(y[-TEST_ROWS:], predictions))


def peer_run(command: list[Any], X: Any, y: Any, classes: bool) -> tuple[str, dict[str, float]]:
    """Run a peer's script on these rows. Returns its version, and its result as `timed` does.

    BLAS keeps to one thread, which is faster for each of these peers.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        X.ravel(order="F").tofile(folder / "X")
        y.tofile(folder / "y")
        settings = len(y) - TEST_ROWS, X.shape[1], "binomial" if classes else "gaussian", CORES
        seconds, release = subprocess.check_output(
            [*command, folder, *map(str, settings)],
            cwd=SCRIPTS.parent.parent,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            text=True,
        ).split()
        found = error(y, np.fromfile(folder / "predictions"), classes)
    return release, {"seconds": float(seconds), "error": found}


def races() -> dict[str, Any]:
    def curves(X: Any, y: Any) -> Any:
        return sf.fit(X, y, shapes="curve", interactions=False)

    results = {}
    for name, (rows, columns, classes) in ADDITIVE.items() if is_installed("mgcv") else ():
        X, y = additive(rows, columns, classes)
        ours = timed(curves, X, y, classes)
        release, theirs = peer_run([rscript(), SCRIPTS / "mgcv.R"], X, y, classes)
        peer = f"mgcv {release}"
        results[name] = {"shape": [rows, columns], "ours": ours, "peer": peer, "theirs": theirs}
    if find_spec("lightgbm"):
        import lightgbm

        X, y = mixed(1_000_000, 20, 50)
        ours, theirs = (
            timed(fit, X, y) for fit in (sf.fit, lightgbm.LGBMRegressor(verbose=-1).fit)
        )
        peer = f"LightGBM {lightgbm.__version__}"
        results["default_million"] = {
            "shape": [10**6, 20],
            "ours": ours,
            "peer": peer,
            "theirs": theirs,
        }
    return results


def growth() -> dict[str, float]:
    """The default search's time on the base table, and on ten times its rows, columns or levels.

    It is then timed on that table with a target of few classes, and of ten times as many.
    """
    scales = {
        "base": 1,
        "rows": (10, 1, 1),
        "columns": (1, 10, 1),
        "levels": (1, 1, 10),
        "levels again": (1, 1, 100),
    }
    times = {
        name: timed(sf.fit, *mixed(*np.multiply(BASE, by)))["seconds"]
        for name, by in scales.items()
    }
    for name, classes in ("few classes", CLASSES), ("classes", 10 * CLASSES):
        X, y = mixed(*BASE, classes)
        times[name] = best_seconds(partial(sf.fit, X[:-TEST_ROWS], y[:-TEST_ROWS]))
    return times


def report(results: dict[str, Any]) -> str:
    rows = [
        [
            f"`{name}`",
            "{:,} × {:,}".format(*race["shape"]),
            page.duration(race["ours"]["seconds"]),
            f"{race['peer']} {page.duration(race['theirs']['seconds'])}",
            f"**{page.ratio(race['theirs']['seconds'] / race['ours']['seconds'])}**",
            f"{race['ours']['error'] / race['theirs']['error']:.3f}",
        ]
        for name, race in results["races"].items()
    ]
    header = ["Race", "Shape", "snugfit", "Peer", "Speed-up", "Held-out loss over the peer's"]
    times = results["growth"]
    rises = {
        name: page.ratio(times[name] / times["base"]) for name in ("rows", "columns", "levels")
    }
    return (
        f"{page.table(header, rows)}\n\nThe default search takes {page.duration(times['base'])} on "
        f"{BASE[0]:,} rows of {BASE[1]} such columns, the largest category having {BASE[2]} "
        f"levels. Ten times the rows take {rises['rows']} as long, ten times the columns "
        f"{rises['columns']}, "
        f"ten times the levels {rises['levels']}, and ten times those again a further "
        f"{page.ratio(times['levels again'] / times['levels'])}. With {CLASSES} classes it takes "
        f"{page.duration(times['few classes'])}, and with ten times as many "
        f"{page.ratio(times['classes'] / times['few classes'])} as long. "
        f"Measured on {results['machine']}."
    )


def main() -> None:
    warnings.simplefilter("ignore")
    results = {"races": races(), "growth": growth(), "machine": page.machine()}
    page.publish("shapes", text := report(page.store("shapes", results)))
    print(text)


if __name__ == "__main__":
    main()
