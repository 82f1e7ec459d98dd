"""Memory, files and Dask must give the same rows, however they are cut."""

import itertools
import os
import signal
import socket
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import snugfit as sf
from snugfit import SnugfitError
from snugfit.columns.prepare import Selection, prepare
from snugfit.rows import cluster
from snugfit.rows.reading import reading_route
from snugfit.rows.streamed import MIN_ROWS_SAMPLED_IN_PASSING, StreamedRows
from snugfit.spec.progress import on_progress

ROWS = 600
CUTS = [0, 3, 5, 250, 251, 590, ROWS]


def make_frame():
    """Its second file has no target, and its last has the only gaps in x and the only Zurich."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "x": rng.normal(5, 2, ROWS),
            "z": rng.normal(size=ROWS),
            "city": rng.choice(["Oslo", "Bergen", "oslo "], ROWS, p=[0.4, 0.4, 0.2]),
            "day": pd.Timestamp("2021-05-01") - pd.to_timedelta(np.arange(ROWS), "D"),
            "w": rng.integers(0, 4, ROWS).astype(float),
        }
    )
    frame["y"] = frame.x + frame.z**2 + 2 * (frame.city == "Bergen") + rng.normal(size=ROWS)
    frame.loc[590:, ["city", "w"]] = "Zurich", 1.0
    frame.loc[597:, "x"] = np.nan
    frame.loc[[3, 4, 100], "y"] = np.nan
    return frame


FRAME = make_frame()


def pieces(frame, cuts=CUTS):
    return [frame[first:end] for first, end in itertools.pairwise(cuts)]


def write(frame, folder, form="parquet"):
    for at, piece in enumerate(pieces(frame)):
        getattr(piece, f"to_{form}")(folder / f"part{at}.{form}", index=False)
    return str(folder / f"part*.{form}")


def partitioned(frame, cuts=CUTS):
    return dask_frame(pieces(frame, cuts))


def dask_frame(parts):
    fetch = dask.delayed(lambda at: parts[at], pure=False)
    return dd.from_delayed(list(map(fetch, range(len(parts)))), meta=parts[0][:0])


@pytest.fixture(autouse=True)
def stream_every_file():
    with reading_route("streamed"):
        yield


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", scheduler_port=0, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def assert_same(data, expected):
    assert isinstance((data.indexed or data).rows, StreamedRows)
    assert data.encoding.names == expected.encoding.names
    assert (data.given, data.rows.count) == (expected.given, expected.rows.count)
    assert data.target.mean == pytest.approx(expected.target.mean)
    np.testing.assert_array_equal(data.target.classes, expected.target.classes)
    np.testing.assert_array_equal(data.target.class_counts, expected.target.class_counts)
    np.testing.assert_array_equal(data.kept(), expected.kept())
    whole = expected.rows.whole()
    blocks = data.rows.reduce(lambda block: [block], 64)
    np.testing.assert_array_equal(np.concatenate([b.numbers for b in blocks]), whole.numbers)
    assert all(0 < len(block.y) <= 64 for block in blocks)
    for block in blocks:
        same = whole.take(block.numbers)
        np.testing.assert_allclose(block.X, same.X, rtol=1e-12)
        np.testing.assert_allclose([block.y, block.counts], [same.y, same.counts], rtol=1e-12)


@pytest.mark.parametrize("source", ["parquet", "csv", "dask", "cluster files", "cluster dask"])
@pytest.mark.parametrize("classes", [False, True])
def test_every_source_gives_the_rows_that_memory_does(source, classes, tmp_path, request):
    frame = FRAME
    if classes:
        frame = FRAME.assign(y=pd.cut(FRAME.y, [-99, 5, 8, 99], labels=list("abc")).astype(object))
        frame.loc[595:, "y"] = "late"
    scheduler = request.getfixturevalue("client") if "cluster" in source else None
    form = "csv" if source == "csv" else "parquet"
    table = partitioned(frame) if "dask" in source else write(frame, tmp_path, form)
    expected = prepare(frame, "y", Selection("w"))
    data = prepare(table, "y", Selection("w", scheduler=scheduler))
    assert "city=Zurich" in data.encoding.names
    assert_same(data, expected)
    assert data.notes == expected.notes
    np.testing.assert_allclose(data.rough_centre, expected.rough_centre)
    np.testing.assert_array_equal(data.side("city"), expected.side("city"))


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (False, {}),
        (False, {"degree": [1, 2], "cv": 5, "weights": "w"}),
        (False, {"degree": 1, "penalty": "lasso"}),
        (False, {"degree": 1, "penalty": None, "cv": sf.Groups("city")}),
        (True, {"degree": 1}),
    ],
)
def test_every_source_gives_the_same_model(classes, options, tmp_path, client):
    frame = FRAME.assign(y=(FRAME.y > 7).where(FRAME.y.notna()).astype(float)) if classes else FRAME
    expected, paths = sf.fit(frame, "y", **options), write(frame, tmp_path)
    for table, scheduler in [(paths, None), (partitioned(frame), None), (paths, client)]:
        fit = sf.fit(table, "y", scheduler=scheduler, **options)
        assert (fit.degree, list(fit.terms)) == (expected.degree, list(expected.terms))
        assert (fit.lam, fit.cv_error) == pytest.approx((expected.lam, expected.cv_error))
        np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-6, atol=1e-9)
    assert not np.allclose(sf.fit(frame[20:], "y", **options).predict(frame), fit.predict(frame))


@settings(max_examples=10)
@given(st.lists(st.integers(0, ROWS), max_size=12))
def test_any_cut_gives_the_same_rows(cuts):
    table = partitioned(FRAME, [0, *sorted(cuts), ROWS])
    assert_same(prepare(table, "y", Selection("w")), prepare(FRAME, "y", Selection("w")))


def test_values_may_be_given_beside_a_stream(tmp_path):
    inputs = FRAME.drop(columns=["y", "w"])
    expected = prepare(inputs, FRAME.y, Selection(FRAME.w))
    table = partitioned(FRAME)
    for X, y, weights in [
        (write(inputs, tmp_path), FRAME.y, FRAME.w.tolist()),
        (table[list(inputs)], table.y, da.from_array(FRAME.w.to_numpy(), chunks=77)),
        (table[list(inputs)], table.y.repartition(npartitions=2), table.w.values),
    ]:
        assert_same(prepare(X, y, Selection(weights)), expected)
    with pytest.raises(SnugfitError, match="Partition them alike"):
        prepare(table[list(inputs)], partitioned(FRAME, [0, 1, 2, 3, 4, 5, ROWS]).y, Selection())


def test_a_dask_array_is_read_as_an_array(client):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(500, 4)), rng.normal(size=500), np.arange(500) % 3
    expected = prepare(X, y, Selection(weights))
    lazy = da.from_array(X, chunks=(90, 3))
    data = prepare(lazy, da.from_array(y, chunks=200), Selection(weights, scheduler=client))
    assert_same(data, expected)
    assert data.encoding == expected.encoding
    np.testing.assert_array_equal(data.encoding.encode(lazy)[0], X)
    X[321, 2] = np.nan
    with pytest.raises(SnugfitError, match="row 321, column x2 is NaN"):
        prepare(da.from_array(X, chunks=90), y, Selection())


def test_a_stream_is_predicted_in_chunks(tmp_path):
    encoding = prepare(FRAME[:590], "y", Selection()).encoding
    notes = []
    chunks = list(encoding.encode_chunks(write(FRAME, tmp_path), notes))
    matrix, expected = encoding.encode(FRAME)
    assert len(chunks) == len(CUTS) - 1
    np.testing.assert_array_equal(np.concatenate(chunks), matrix)
    assert notes == expected != []


def test_a_leak_is_seen_in_a_stream(tmp_path):
    data = prepare(write(FRAME.assign(twice=2 * FRAME.y), tmp_path), "y", Selection())
    assert any(note.text.startswith("twice gives y away") for note in data.notes)


def test_a_fault_is_placed_in_its_own_file(tmp_path):
    frame = FRAME.copy()
    frame.loc[[300, 595], "w"] = -1.0
    with pytest.raises(SnugfitError, match=r"row 49 of .*part4.parquet is negative"):
        prepare(write(frame, tmp_path), "y", Selection("w"))


@pytest.mark.parametrize(
    "change",
    [
        lambda part: part[1:],
        lambda part: part.assign(city="Rome"),
        lambda part: part.assign(y=-part.y),
        lambda part: part.assign(y=np.roll(part.y, 1)),
        lambda part: part.assign(z=np.roll(part.z, 1)),
        lambda part: part.assign(x=-part.x, z=-part.z),
        lambda part: part.assign(city=part.city.to_numpy()[::-1]),
        lambda part: part.assign(day=part.day + pd.Timedelta(1, "s")),
        lambda part: part.assign(w=part.w + (part.index == 77)),
    ],
)
def test_rows_that_change_between_passes_are_refused(change):
    parts = pieces(FRAME)
    data = prepare(dask_frame(parts), "y", Selection())
    parts[2] = change(parts[2])
    with pytest.raises(SnugfitError, match="changed between two passes"):
        data.rows.whole()


def test_changed_weights_are_named_in_every_kind_of_pass():
    parts = pieces(FRAME)
    data = prepare(dask_frame(parts), "y", Selection("w", aside="city"))
    parts[2] = parts[2].assign(w=parts[2].w.to_numpy()[::-1])
    for read in data.rows.whole, data.kept, lambda: data.side("city"):
        with pytest.raises(SnugfitError, match="w holds other values"):
            read()


def test_a_column_that_was_set_aside_may_change():
    parts = pieces(FRAME)
    data = prepare(dask_frame(parts), "y", Selection())
    before = data.rows.whole().X
    parts[2] = parts[2].assign(id=-parts[2].id)
    np.testing.assert_array_equal(data.rows.whole().X, before)


@pytest.mark.parametrize("source", ["frame", "numbers", "files", "dask"])
def test_the_survey_finds_each_inputs_range(tmp_path, source):
    frame = FRAME[["z", "w", "y"]] if source == "numbers" else FRAME
    X = {"files": write(frame, tmp_path), "dask": partitioned(frame)}.get(source, frame)
    data = prepare(X, "y", Selection("w"))
    inputs = data.rows.whole().X
    np.testing.assert_array_equal(data.ends, [inputs.min(axis=0), inputs.max(axis=0)])


def test_a_partition_may_come_in_another_order():
    parts = pieces(FRAME)
    data = prepare(dask_frame(parts), "y", Selection())
    before = data.rows.whole().y
    parts[2] = parts[2][::-1]
    np.testing.assert_array_equal(np.sort(data.rows.whole().y), np.sort(before))


def test_each_pass_reports_its_progress(tmp_path, client):
    for scheduler in (None, client):
        data = prepare(write(FRAME, tmp_path), "y", Selection(scheduler=scheduler))
        heard = []
        with on_progress(lambda task, done, total, heard=heard: heard.append(done / total)):
            data.rows.reduce(lambda block: 0, 100)
        assert heard == sorted(heard)
        assert heard[0] < heard[-1] == 1


def test_workers_do_the_work_and_one_may_die(tmp_path, client):
    data = prepare(write(FRAME, tmp_path), "y", Selection(scheduler=client.scheduler.address))
    assert os.getpid() not in data.rows.reduce(lambda block: [os.getpid()], 100)
    marker = tmp_path / "killed"

    def products(block):
        if block.first > 400 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block.X.T @ block.X

    found = data.rows.reduce(products, 100)
    assert marker.exists()
    X = prepare(FRAME, "y", Selection()).rows.whole().X
    np.testing.assert_allclose(found, X.T @ X)


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    # Bound but not listening: the port is ours, and refuses connections.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        selection, table = Selection(scheduler=address), write(FRAME, tmp_path)
        with pytest.raises(SnugfitError, match=f"{address} does not answer"):
            prepare(table, "y", selection)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(SnugfitError, match=r"snugfit\[dask\]"):
            prepare(table, "y", selection)


@pytest.mark.parametrize("classes", [False, True])
def test_a_long_stream_samples_in_passing_and_gives_the_same_fit(classes, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(3, 2, size=(MIN_ROWS_SAMPLED_IN_PASSING, 30))).add_prefix("x")
    scores = frame.x0 - frame.x1 + rng.logistic(size=len(frame))
    frame["y"] = (scores > 0) * 1 if classes else scores
    frame.to_parquet(tmp_path / "long.parquet", row_group_size=45_000)
    expected = sf.fit(frame, "y", degree=1, penalty=sf.Ridge(5))
    fit = sf.fit(tmp_path / "long.parquet", "y", degree=1, penalty=sf.Ridge(5))
    np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-5)
    np.testing.assert_allclose(
        fit.importance()["importance"], expected.importance()["importance"], atol=1e-4
    )
