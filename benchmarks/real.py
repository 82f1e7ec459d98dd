"""Searches for a penalty on real tables, beside glmnet and scikit-learn.

python -m benchmarks.real [--further] [JOB ...]
"""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model as lm
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

import snugfit as sf
from benchmarks import page
from benchmarks.arena import FOLDER, FURTHER, TRAINING_SHARE, geometric_mean, load
from benchmarks.environments import is_installed, rscript
from benchmarks.tables import Table, encoded
from benchmarks.timing import best_seconds

# Each job's penalty, and its share of L1.
JOBS = {"ridge": ("ridge", 0.0), "lasso": ("lasso", 1.0), "elastic net": (sf.ElasticNet(), 0.5)}
SCRIPT = Path(__file__).parent / "contestants" / "glmnet_table.R"
FOLDS = 10
# A peer is left out where its range of penalties stops so early that its loss is over this many
# times the other's.
AS_ACCURATE = 1.25


class Trial:
    """One table's training rows, their folds, and its test rows."""

    def __init__(self, table: Table, folder: Path) -> None:
        cut = int(TRAINING_SHARE * len(table.y))
        self.classes, self.folder, self.file = table.classes, folder, folder / "train.csv"
        self.X, self.y = table.X[:cut], table.y[:cut]
        self.test_X, self.test_y = table.X[cut:], table.y[cut:]
        folds = (StratifiedKFold if table.classes else KFold)(FOLDS, shuffle=True, random_state=0)
        self.splits = list(folds.split(self.X, self.y))
        pd.concat([self.X, self.y], axis=1).to_csv(self.file, index=False)

    def loss(self, predicted: Any) -> float:
        if self.classes:
            return log_loss(self.test_y, predicted.clip(1e-15), labels=np.unique(self.y))
        return mean_squared_error(self.test_y, predicted)

    def timed(self, fit: Callable[[], Any]) -> dict[str, float]:
        models = []
        seconds = best_seconds(lambda: models.append(fit()), quick=0.1, slow=1.0)
        predict = models[-1].predict_proba if self.classes else models[-1].predict
        return {"seconds": seconds, "loss": self.loss(predict(self.test_X))}

    def ours(self, job: str) -> dict[str, Any]:
        settings = {"degree": 1, "penalty": JOBS[job][0]}
        if job != "ridge":  # Ridge has leave-one-out, as RidgeCV does.
            settings["cv"] = self.splits
        self.timed(lambda: sf.fit(self.X, self.y, **settings))  # It may load compiled code.
        return {
            "frame": self.timed(lambda: sf.fit(self.X, self.y, **settings)),
            "file": self.timed(lambda: sf.fit(self.file, self.y.name, **settings)),
        }

    def scikit_learn(self, job: str) -> dict[str, float] | None:
        """None for classes under L1, where its solver takes many times glmnet's time."""
        if self.classes and job != "ridge":
            return None
        if self.classes:
            model = lm.LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
        elif job == "ridge":
            model = lm.RidgeCV(np.geomspace(1e-3, 1e4, 50))
        else:
            model = lm.ElasticNetCV(l1_ratio=JOBS[job][1], cv=self.splits)
        return self.timed(lambda: encoded(model).fit(self.X, self.y))

    def glmnet(self, job: str) -> dict[str, float]:
        """Its time leaves out the making of its matrix, and R's start."""
        encoder = encoded("passthrough").fit(self.X)
        labels, codes = np.unique(self.y, return_inverse=True)
        folds = np.zeros(len(self.y))
        for number, (_, test) in enumerate(self.splits, start=1):
            folds[test] = number
        arrays = {"X": encoder.transform(self.X), "test": encoder.transform(self.test_X)}
        for name, values in (
            arrays | {"y": codes if self.classes else self.y, "folds": folds}
        ).items():
            np.asarray(values, float).ravel(order="F").tofile(self.folder / name)
        family = "binomial" if len(labels) == 2 else "multinomial" if self.classes else "gaussian"
        command = [rscript(), SCRIPT, self.folder, family, str(JOBS[job][1]), str(os.cpu_count())]
        seconds = float(subprocess.run(command, check=True, capture_output=True).stdout)
        predicted = np.fromfile(self.folder / "predicted").reshape(-1, len(self.test_y)).T
        return {"seconds": seconds, "loss": self.loss(predicted.squeeze())}

    def race(self, job: str) -> dict[str, Any]:
        peers = {"glmnet": self.glmnet(job), "scikit-learn": self.scikit_learn(job)}
        return self.ours(job) | {
            "peers": {name: found for name, found in peers.items() if found},
            "read_csv": best_seconds(lambda: pd.read_csv(self.file), quick=0.05),
        }


def leads(found: dict[str, Any]) -> tuple[float, float, float]:
    """Our lead over the fastest peer from a frame and from a file, and our loss over its loss."""
    peers = list(found["peers"].values())
    least = min(each["loss"] for each in peers)
    peer = min(
        (each for each in peers if each["loss"] <= AS_ACCURATE * least),
        key=lambda each: each["seconds"],
    )
    return (
        peer["seconds"] / found["frame"]["seconds"],
        (peer["seconds"] + found["read_csv"]) / found["file"]["seconds"],
        found["frame"]["loss"] / peer["loss"],
    )


def summary(stored: dict[str, Any]) -> str:
    rows = []
    for key, result in stored.items():
        frame, file, loss = np.array([leads(found) for found in result["tables"].values()]).T
        speeds = (
            f"{page.ratio(geometric_mean(v))} (least {page.ratio(v.min())})" for v in (frame, file)
        )
        rows.append([key, *speeds, f"{geometric_mean(loss):.3f} (worst {loss.max():.3f})"])
    header = ["Search", "From a frame", "From a file", "Test loss over that peer's"]
    machines = "; ".join(sorted({result["machine"] for result in stored.values()}))
    return f"{page.table(header, rows)}\n\nMeasured on {machines}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--further", action="store_true", help="other tables of the same kind")
    chosen = parser.parse_args()
    if not is_installed("glmnet"):
        parser.error("this needs R's glmnet: see benchmarks/README.md")
    warnings.simplefilter("ignore")
    listed = FURTHER if chosen.further else FOLDER / "arena.json"
    tables = list(map(load, json.loads(listed.read_text())))
    for job in chosen.jobs or JOBS:
        results = {}
        for table in tables:
            with tempfile.TemporaryDirectory() as folder:
                found = results[table.name] = Trial(table, Path(folder)).race(job)
            frame, file, loss = leads(found)
            took = page.duration(found["frame"]["seconds"])
            print(
                f"{job:12}{table.name:36}{took:>9}{frame:7.1f}×{file:7.1f}×{loss:7.3f}", flush=True
            )
        key = f"{job}, {'further tables' if chosen.further else 'the arena'}"
        stored = page.store("real", {key: {"machine": page.machine(), "tables": results}})
        page.publish("real", summary(stored))


if __name__ == "__main__":
    main()
