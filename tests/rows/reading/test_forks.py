"""A process that is forked after Polars was used reads what it can, and never hangs."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, numpy as np, polars as pl, snugfit as sf
from snugfit.rows.reading import reading_route

def slope(source, route="polars"):
    try:
        with reading_route(route):
            return round(sf.fit(SOURCES[source], "y", degree=1, penalty=None).coef[0], 6)
    except sf.SnugfitError as error:
        return "spawn" in str(error) and "refused"

def in_child(*jobs):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.starmap_async(slope, jobs).get(60))

SOURCES = {"csv": "t.csv", "parquet": "t.parquet"}
sf.fit([1, 2, 3], [2, 4, 7], degree=1)
if UNUSED_IS_SEEN:
    in_child(("parquet",))
frame = pl.concat([pl.read_parquet("t.parquet")] * 2, rechunk=False)
SOURCES |= {
    "frame": frame,
    "numbers": frame["x", "y"],
    "typed": frame.cast({"town": pl.Categorical, "x": pl.Decimal(9, 1)}),
    "lazy": frame.lazy(),
}
assert slope("csv") == 3
in_child(("csv", "streamed"), *((source,) for source in SOURCES))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_a_forked_child_fits_or_refuses(tmp_path):
    import polars as pl

    x = [at / 2 for at in range(900)]
    frame = pl.DataFrame(
        {"x": x, "town": ["a", "b", None] * 300, "ok": [True, False] * 450, "y": [3 * v for v in x]}
    )
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    linux = sys.platform == "linux"
    command = [sys.executable, "-c", f"UNUSED_IS_SEEN = {linux}" + SCRIPT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    expected = "3.0 " * linux + "3.0 3.0 refused 3.0 3.0 3.0 refused"
    assert done.stdout.split() == expected.split(), done.stderr
