import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from snugfit import SnugfitError
from snugfit.columns.prepare import Selection, prepare

RNG = np.random.default_rng(0)
X = RNG.integers(0, 50, size=(40, 3)).astype(float)
Y = RNG.normal(size=40)


def prepared(X=X, y=Y, **settings):
    return prepare(X, y, Selection(**settings))


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def spoiled(array, at, value):
    array = array.copy()
    array[at] = value
    return array


@pytest.fixture
def large():
    rng = np.random.default_rng(1)
    return rng.normal(size=(40_000, 100)), rng.normal(size=40_000)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.array,
        sparse.coo_matrix,
        sparse.csc_array,
        sparse.dok_array,
        *(lambda X, kind=kind: X.astype(kind) for kind in ["f2", "f4", ">f8", "i1", "u8", object]),
    ],
)
def test_every_form_of_a_matrix_gives_its_numbers(form):
    data = prepared(form(X))
    np.testing.assert_array_equal(dense(data.rows.whole().X), X)
    np.testing.assert_array_equal(dense(data.encoding.encode(form(X))[0]), X)
    np.testing.assert_allclose(data.rough_centre, X.mean(axis=0))
    assert data.encoding.names == ("x0", "x1", "x2")


def test_one_input_can_be_predicted_from_a_bare_number():
    assert prepared(X[:, 0]).encoding.encode(2.5)[0].tolist() == [[2.5]]


def test_float32_and_sparsity_are_kept():
    assert prepared(X.astype("f4")).rows.whole().X.dtype == np.float32
    assert prepared(sparse.coo_array(X)).rows.whole().X.format == "csr"


@pytest.mark.parametrize("form", [list, pd.Series, pl.Series, lambda y: y[:, None]])
def test_every_form_of_a_target_gives_its_numbers(form):
    data = prepared(X[:, 0], form(Y))
    np.testing.assert_array_equal(data.rows.whole().y, Y)
    assert data.target.mean == pytest.approx(Y.mean())
    assert data.encoding.names == ("x0",)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "A", "c"],
        [True, False],
        [1, 0],
        [1.0, -1.0],
        pd.Categorical([30, 10, 20, 10]),
        pd.Series(["no", "yes"], dtype="string"),
        pl.Series(["y", "x"], dtype=pl.Categorical),
    ],
)
def test_labels_come_back_as_given(labels):
    y = [labels[at % len(labels)] for at in range(40)]
    data = prepared(y=y if isinstance(labels, list) else labels[np.arange(40) % len(labels)])
    classes = data.target.classes
    assert classes.tolist() == sorted(set(y))
    assert classes.dtype.kind == np.array(y).dtype.kind
    assert classes[data.rows.whole().y.astype(int)].tolist() == y
    assert data.target.class_counts.tolist() == [y.count(label) for label in classes]


def test_other_whole_numbers_are_regressed_with_a_note():
    y = np.arange(40) % 3
    assert prepared(y=y).target.classes is None
    assert 'task="classification"' in prepared(y=y).notes[0].text
    assert prepared(y=y, task="classification").target.classes.tolist() == [0, 1, 2]
    assert not prepared(y=y, task="regression").notes
    assert not prepared(y=np.arange(40)).notes
    assert prepared(y=y > 0, task="regression").target.mean == pytest.approx(26 / 40)


def test_a_class_with_one_row_is_noted():
    (note,) = prepared(y=["a"] * 20 + ["b"] * 19 + ["c"]).notes
    assert note.doubt
    assert "'c'" in note.text


def test_rows_of_weight_zero_vanish_with_their_faults():
    weights = spoiled(RNG.uniform(1, 2, 40), [0, 7], 0)
    data = prepared(spoiled(X, (7, 1), np.nan), spoiled(Y, 0, np.inf), weights=weights)
    kept = np.flatnonzero(weights)
    block = data.rows.whole()
    np.testing.assert_array_equal(block.X, X[kept])
    np.testing.assert_array_equal(block.weights, weights[kept])
    np.testing.assert_array_equal(data.kept(), kept)
    assert data.target.mean == pytest.approx(np.average(Y, weights=weights))
    assert (data.given, data.place(6)) == (40, "row 8")
    np.testing.assert_array_equal(data.side(np.arange(40) + 2**60), np.arange(38))


def test_columns_of_an_array_can_be_chosen():
    data = prepared(spoiled(X, (3, 1), np.nan), columns=["x2", 0])
    assert data.encoding.names == ("x2", "x0")
    np.testing.assert_array_equal(data.rows.whole().X, X[:, [2, 0]])
    np.testing.assert_array_equal(data.encoding.encode(X)[0], X[:, [2, 0]])
    by_x1 = prepared(aside=["x1"])
    assert by_x1.encoding.names == ("x0", "x2")
    np.testing.assert_array_equal(np.unique(X[:, 1])[by_x1.side("x1").astype(int)], X[:, 1])


def test_small_inputs_are_private():
    inputs, y, weights = X.copy(), Y.copy(), np.ones(40)
    data = prepared(inputs, y, weights=weights)
    inputs[:], y[:], weights[:] = 0, 0, 0
    data.check_unchanged()
    block = data.rows.whole()
    np.testing.assert_array_equal(np.column_stack(block[:3]), np.column_stack([X, Y, np.ones(40)]))


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.float32, lambda X: (X * 9).astype(int)]
)
@pytest.mark.parametrize("zeros", [False, True])
def test_a_large_array_is_watched_and_never_copied(large, form, zeros):
    inputs, y = form(large[0]), large[1]
    weights = np.arange(len(y)) % 5 if zeros else None
    tracemalloc.start()
    data = prepared(inputs, y, weights=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < inputs.nbytes / 4
    sums = data.rows.reduce(lambda block: block.counts @ block.X, 1000)
    np.testing.assert_allclose(sums, (np.ones(len(y)) if weights is None else weights) @ inputs)
    data.check_unchanged()
    inputs[[11, 12]] = inputs[[12, 11]]
    with pytest.raises(SnugfitError, match="changed"):
        data.check_unchanged()


def test_a_large_sparse_matrix_is_watched(large):
    inputs = sparse.csr_array(large[0])
    data = prepared(inputs, large[1])
    data.check_unchanged()
    inputs.data[1234] += 1
    with pytest.raises(SnugfitError, match="changed"):
        data.check_unchanged()


def test_a_memory_map_stays_on_disk(large, tmp_path):
    np.save(tmp_path / "X.npy", large[0])
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(prepared(mapped, large[1]).rows.whole().X, mapped)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e200, "square")])
def test_a_bad_value_is_placed(large, value, word):
    for form in (np.asarray, sparse.csr_array):
        with pytest.raises(SnugfitError, match=f"row 5, column 2 is .*{word}"):
            prepared(form(spoiled(X, (5, 2), value)))
    with pytest.raises(SnugfitError, match=f"row 39000, column 77 is .*{word}"):
        prepared(spoiled(large[0], (39_000, 77), value), large[1])
    with pytest.raises(SnugfitError, match=f"y, row 9 is .*{word}"):
        prepared(y=spoiled(Y, 9, value))
    with pytest.raises(SnugfitError, match=f"row 5, column 2 is .*{word}"):
        prepared().encoding.encode(spoiled(X, (5, 2), value))


def test_large_float32_values_are_not_mistaken_for_infinity(large):
    prepared(np.float32(X * 1e36))
    prepared(np.float32(np.abs(large[0]) * 1e37), large[1]).check_unchanged()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"y": Y[:-1]}, "40 rows but y has 39"),
        ({"weights": [1, 2]}, "40 rows but weights has 2"),
        ({"X": [], "y": []}, "no rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": X * [1, 1e-200, 1]}, "x1 is at most .* underflows"),
        ({"y": Y * 1e-200}, "y is at most .* underflows"),
        ({"y": [10**400] * 40}, "row 0 is infinity"),
        ({"X": None}, "not NoneType"),
        ({"X": X * 1j}, "complex"),
        ({"y": Y * 1j}, "complex"),
        ({"X": np.ma.masked_equal(X, X[0, 0])}, "masked values, the first in row 0"),
        ({"X": [[1, 2], [3]], "y": [1, 2]}, "differ in length"),
        ({"X": X[:, :, None]}, "3 dimensions"),
        ({"X": [["a", 1]] * 40}, "data frame"),
        ({"y": X}, r"shape \(40, 3\)"),
        ({"y": None}, "is None"),
        ({"y": "price"}, "X is an array"),
        ({"y": ["a", None] * 20}, "row 1 is missing"),
        ({"y": ["a"] * 40}, "only one class"),
        ({"y": np.ones(40), "task": "classification"}, "only one class"),
        ({"y": [f"id{at}" for at in range(40)]}, "identifier"),
        ({"task": "classification"}, "continuous"),
        ({"X": np.arange(3003), "y": np.arange(3003) % 1001, "task": "classification"}, "1,000"),
        ({"y": ["a", "b"] * 20, "task": "regression"}, "row 0 it is 'a'"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"weights": spoiled(np.ones(40), 4, -1)}, "row 4 is negative"),
        ({"weights": spoiled(np.ones(40), 4, np.nan)}, "row 4 is missing"),
        ({"weights": np.zeros(40)}, "Every weight is zero"),
        ({"drop": ["x9"]}, "no column 'x9'"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(SnugfitError, match=message):
        prepared(**settings)


def test_held_out_rows_use_the_training_classes():
    data = prepared(y=["b", "c", "a", "a"] * 10)
    np.testing.assert_array_equal(data.held_out(X[:2], ["c", "b"]).y, [2, 1])
    with pytest.raises(SnugfitError, match=r"held-out row 1.*'d'.*never"):
        data.held_out(X[:2], ["c", "d"])
    with pytest.raises(SnugfitError, match="2 columns, but the model reads 3"):
        data.held_out(X[:2, :2], ["c", "b"])
