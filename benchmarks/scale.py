"""Fits on Parquet files larger than the memory they may use.

python -m benchmarks.scale FOLDER

The folder gets 4.7 GB of files, which later runs reuse. Each job runs in a process of its own, so
that its peak memory is its own. Dask-ML runs under $DASK_ML_PYTHON, if that is set.
"""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

FILES, FILE_ROWS, COLUMNS = 10, 1_000_000, 50
INPUTS = [f"x{at}" for at in range(COLUMNS)]
LAM = 1.0
# The label, the job, and how many of the files it reads.
JOBS = [
    ("Read once with Polars", "polars", FILES),
    ("Read once with PyArrow", "arrow", FILES),
    ("Ridge search", "ridge", FILES),
    ("Ridge search, a tenth of the rows", "ridge", 1),
    ("Lasso search", "lasso", FILES),
    ("Default search and its printout, 7 numbers and 3 categories", "default", FILES),
    ("Default search and its printout, a tenth of the rows", "default", 1),
    ("Logistic search", "logistic search", FILES),
    ("Logistic fit, lam 1", "logistic", FILES),
    ("Logistic fit, lam 1, Dask-ML (L-BFGS)", "dask-ml", FILES),
]


def write_mixed_files(folder: Path) -> None:
    """Ten columns, with curves, a step, two interactions, and categories of up to 200 levels."""
    import polars as pl

    folder.mkdir(parents=True, exist_ok=True)
    names = pl.Series([f"level {at}" for at in range(200)])
    effects = np.random.default_rng(0).normal(size=len(names))
    for part in range(FILES):
        if not (file := folder / f"mixed{part}.parquet").exists():
            rng = np.random.default_rng(1 + part)
            X = rng.normal(size=(7, FILE_ROWS))
            codes = [rng.integers(levels, size=FILE_ROWS) for levels in (len(names), 12, 3)]
            scores = np.sin(2 * X[0]) + X[1] * X[2] + abs(X[3]) + (X[4] > 0.5) * codes[2]
            columns: dict[str, Any] = {f"x{at}": values for at, values in enumerate(X)}
            columns |= {f"c{at}": names.gather(own) for at, own in enumerate(codes)}
            y = rng.normal(scores + 0.3 * X[5] + effects[codes[0]])
            pl.DataFrame(columns | {"y": y}).write_parquet(file)


def write_files(folder: Path) -> None:
    import polars as pl

    write_mixed_files(folder)
    slopes = np.random.default_rng(0).normal(size=COLUMNS) / COLUMNS**0.5
    for part in range(FILES):
        if not (file := folder / f"part{part}.parquet").exists():
            rng = np.random.default_rng(1 + part)
            X = rng.normal(size=(COLUMNS, FILE_ROWS))
            for at in range(1, COLUMNS):
                X[at] = 0.6 * X[at - 1] + 0.8 * X[at]
            y = slopes @ X + rng.normal(size=FILE_ROWS)
            label = (slopes @ X > rng.logistic(size=FILE_ROWS)).astype(np.int8)
            columns = dict(zip(INPUTS, X, strict=True)) | {"y": y, "label": label}
            pl.DataFrame(columns).write_parquet(file)


def with_snugfit(job: str, files: list[Path]) -> dict[str, Any]:
    import snugfit as sf

    settings = {
        "lasso": {"penalty": "lasso"},
        "logistic": {"penalty": sf.Ridge(LAM), "standardize": False},
    }.get(job, {})
    target, start = "label" if "logistic" in job else "y", time.perf_counter()
    read, last = 0, 0

    def count_rows(task: str, done: int, total: int | None) -> None:
        nonlocal read, last
        if task.endswith(("rows", "columns")):
            read, last = read + (done - last if done > last else done), done

    with sf.on_progress(count_rows):
        if job == "default":
            str(fit := sf.fit(files, target))
        else:
            fit = sf.fit(files, target, columns=INPUTS, degree=1, **settings)
    found = {"seconds": time.perf_counter() - start, "passes": read / fit.rows}
    return found | ({"coef": [fit.intercept, *fit.coef]} if job == "logistic" else {})


def with_dask_ml(files: list[Path]) -> dict[str, Any]:
    """It may keep the rows in memory, which is by far its fastest way."""
    from dask import dataframe
    from dask_ml.linear_model import LogisticRegression

    start = time.perf_counter()
    frame = dataframe.read_parquet([str(file) for file in files]).persist()
    X, y = (frame[names].to_dask_array(lengths=True).persist() for names in (INPUTS, "label"))
    del frame
    model = LogisticRegression(C=1 / LAM, solver="lbfgs").fit(X, y)
    return {"seconds": time.perf_counter() - start, "coef": [model.intercept_, *model.coef_]}


def reading(job: str, files: list[Path]) -> dict[str, Any]:
    if job == "polars":
        from polars import read_parquet as read
    else:
        from pyarrow.parquet import read_table as read
    start = time.perf_counter()
    for file in files:
        read(file)
    return {"seconds": time.perf_counter() - start}


def objective(files: list[Path], coef: list[float]) -> float:
    import polars as pl

    slopes = np.array(coef[1:])
    total = LAM * slopes @ slopes / 2
    for table in map(pl.read_parquet, files):
        scores = table[INPUTS].to_numpy() @ slopes + coef[0]
        total += np.logaddexp(0, scores * (1 - 2 * table["label"].to_numpy())).sum()
    return float(total)


def measure(folder: Path, job: str, count: int) -> dict[str, Any] | None:
    python = os.environ.get("DASK_ML_PYTHON") if job == "dask-ml" else sys.executable
    if python is None:
        return None
    command = [python, "-m", "benchmarks.scale", str(folder), job, str(count)]
    # The quick jobs run twice, so that the files are in the system's cache for the better run.
    repeats = 1 if "logistic" in job or job in ("default", "dask-ml") else 2
    runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    return min(runs, key=lambda run: run["seconds"])


def main() -> None:
    folder, *child = sys.argv[1:]
    stem = "mixed" if "default" in child else "part"
    files = [Path(folder) / f"{stem}{part}.parquet" for part in range(FILES)]
    if child:
        job, files = child[0], files[: int(child[1])]
        if job == "dask-ml":
            found = with_dask_ml(files)
        else:
            found = (reading if job in ("polars", "arrow") else with_snugfit)(job, files)
        print(json.dumps(found | {"peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}))
        return
    from benchmarks import page

    # A child's peak memory starts from its parent's, so this process must stay small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as writer:
        writer.submit(write_files, Path(folder)).result()
    results = {label: measure(Path(folder), job, count) for label, job, count in JOBS}
    rows = []
    for label, found in results.items():
        if found:
            if coef := found.pop("coef", None):
                found["objective"] = objective(files, coef)
            passes = f"{found['passes']:.1f}" if "passes" in found else ""
            value = f"{found['objective']:,.2f}" if coef else ""
            memory = f"{found['peak'] / 1024:,.0f} MiB"
            rows.append([label, page.duration(found["seconds"]), memory, passes, value])
            print(*rows[-1], sep="  ")
    page.store("scale", results | {"machine": page.machine()})
    table = page.table(["Job", "Time", "Peak memory", "Passes", "Objective"], rows)
    page.publish("scale", f"{table}\n\n{page.machine()}.")


if __name__ == "__main__":
    main()
