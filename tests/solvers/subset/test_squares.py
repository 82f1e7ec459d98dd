"""Best subsets for least squares, against exhaustive search and published answers."""

import json
import threading
from concurrent.futures import CancelledError
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import snugfit as sf
from snugfit.rows.threads import in_order, own_threads
from snugfit.solvers.subset import squares as subset_squares

PROVEN, UNPROVEN = "is proven best", "not proven"


def fit(X, y, size=None, keep=(), **options):
    return sf.fit(X, y, penalty=sf.Subset(size, keep=keep), **{"degree": 1} | options)


def says(result, words):
    return any(words in note for note in result.notes)


def exhaustive(X, y, size, weights=None, keep=(), intercept=True):
    """The least mean squared error of any subset of this size, and its predictor."""
    root = np.sqrt(np.ones(len(y)) if weights is None else weights)
    best = np.inf, None
    for others in combinations([j for j in range(X.shape[1]) if j not in keep], size - len(keep)):
        columns = [*keep, *others]

        def design(rows, columns=columns):
            return np.column_stack([np.full(len(rows), float(intercept)), rows[:, columns]])

        coef = np.linalg.lstsq(design(X) * root[:, None], y * root, rcond=1e-12)[0]
        error = np.average((design(X) @ coef - y) ** 2, weights=root**2)
        if error < best[0]:
            best = error, lambda rows, design=design, coef=coef: design(rows) @ coef
    return best


def exhaustive_validation(X, y, size, splits, weights):
    errors = [
        weights[test]
        @ (exhaustive(X[train], y[train], size, weights[train])[1](X[test]) - y[test]) ** 2
        for train, test in splits
    ]
    return sum(errors) / sum(weights[test].sum() for _, test in splits)


def tangled(seed, rows=40, columns=8, gap=0.3):
    """Pairs of columns `gap` apart whose differences matter, which greedy search overlooks."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows) + 3
    X[:, 1::2] = X[:, : columns - 1 : 2] + gap * X[:, 1::2]
    return X + 1, y


def planted(seed, rows, columns, matter):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, :matter].sum(axis=1) + rng.normal(size=rows)


@given(
    seed=st.integers(0, 999),
    gap=st.sampled_from([0.5, 1e-2, 1e-5, 1e-8]),
    weighted=st.booleans(),
    intercept=st.booleans(),
    keep=st.sampled_from([(), (2,), (0, 1)]),
    spoilt=st.booleans(),
)
def test_every_size_matches_exhaustive_search(seed, gap, weighted, intercept, keep, spoilt):
    X, y = tangled(seed, gap=gap)
    if spoilt:
        X[:, 5], X[:, 6], X[:, 7] = 2.5, X[:, 4], X[:, 2] + X[:, 4]
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(y)) if weighted else None
    sizes = range(len(keep), 9)
    names = [f"x{j}" for j in keep]
    result = fit(X, y, sizes, names, weights=weights, intercept=intercept, cv=3)
    expected = [exhaustive(X, y, size, weights, keep, intercept)[0] for size in sizes]
    np.testing.assert_allclose(result.curve["train_error"], expected, rtol=1e-6)
    errors = np.average((result.predict(X) - y) ** 2, weights=weights)
    assert errors == pytest.approx(result.train_error, rel=1e-6)
    assert result.coef[list(keep)].all()


def test_the_proof_finds_what_the_local_search_misses(monkeypatch):
    X, noise = planted(0, 60, 14, 0)
    # Only the tiny difference of two columns matters, which cross-products cannot resolve.
    y = 3 * X[:, 1] + noise
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    proven, best = fit(X, y, 3), exhaustive(X, y, 3)[0]
    assert proven.train_error == pytest.approx(best, rel=1e-6)
    assert says(proven, PROVEN)
    monkeypatch.setattr(subset_squares, "PROOF_WORK", 0)
    local = fit(X, y, 3)
    assert local.train_error > 1.001 * best
    assert says(local, UNPROVEN)
    assert not says(local, PROVEN)


def test_nearly_collinear_coefficients_are_accurate():
    X, _ = tangled(1, gap=1e-7)
    y = 2 + X[:, [0, 1, 4]] @ [3.0, -2.0, 1.0]
    result = fit(X, y, 3)
    np.testing.assert_allclose(result.coef, [3, -2, 0, 0, 1, 0, 0, 0], rtol=1e-6)


def test_an_exact_fit_takes_no_needless_terms():
    X, _ = planted(0, 50, 12, 0)
    y = 1 + X[:, 3] - 2 * X[:, 7]
    assert np.flatnonzero(fit(X, y).coef).tolist() == [3, 7]
    assert says(fit(X, y, 4), "has 2 and not 4")
    assert fit(X, np.full(50, 2.5)).size == 0


def test_units_do_not_matter():
    X, y = tangled(2)
    units = 10.0 ** np.linspace(-15, 15, 8)
    np.testing.assert_allclose(fit(X * units, y, 4).coef * units, fit(X, y, 4).coef, rtol=1e-9)


@pytest.mark.parametrize("shape", [(36, 6), (12, 15)], ids=["tall", "wide"])
@pytest.mark.parametrize("kind", ["folds", "loo", "resampled", "single"])
def test_validation_repeats_the_search_in_every_split(shape, kind):
    X, y = tangled(3, *shape)
    X[:, -1] = np.arange(len(y)) == 0  # constant in the split that holds out row 0
    rng, rows = np.random.default_rng(0), np.arange(len(y))
    weights = rng.uniform(0.5, 2, len(y))
    count = len(y) if kind == "loo" else 4
    splits = [(rows[rows % count != fold], rows[rows % count == fold]) for fold in range(count)]
    if kind == "resampled":
        splits = [(np.append(train, train[:3]), test) for train, test in splits]
    splits = splits[:1] if kind == "single" else splits
    result = fit(X, y, [2, 1], weights=weights, cv="loo" if kind == "loo" else splits)
    expected = [exhaustive_validation(X, y, size, splits, weights) for size in (2, 1)]
    np.testing.assert_allclose(result.curve["cv_error"], expected, rtol=1e-8)


def test_a_holdout_set_scores_the_fit_on_all_rows():
    X, y = tangled(4, rows=60)
    result = fit(X[:40], y[:40], 3, cv=sf.Holdout(X[40:], y[40:]))
    predict = exhaustive(X[:40], y[:40], 3)[1]
    assert result.cv_error == pytest.approx(np.mean((predict(X[40:]) - y[40:]) ** 2))


def test_subset_on_noise(shared):
    table = pd.read_csv(shared / "cases" / "subset_on_noise.csv")
    result = fit(table.drop(columns="y").to_numpy(), table["y"].to_numpy(), 4, cv="loo")
    assert (np.flatnonzero(result.coef) + 1).tolist() == [9, 14, 16, 19]
    # Validating only the winner would give 1.1054.
    assert result.cv_error == pytest.approx(1.755201638, abs=1e-6)


def test_hitters_at_every_size(shared):
    answers = json.loads((shared / "data/islr/answers.json").read_text())["Hitters"]
    table = pd.read_csv(shared / "data/islr/Hitters.csv").dropna(subset="Salary")
    table = pd.get_dummies(table, prefix_sep="", drop_first=True, dtype=float)
    y, names = table.pop("Salary").to_numpy(), np.array(table.columns)
    X = table.to_numpy()
    assert X.shape == (263, 19)
    published = answers["best_subsets_size_1_to_8"]["published"]
    for subset in published + answers["best_subsets_size_9_to_19"]["computed"]:
        result = fit(X, y, len(subset))
        assert set(names[result.coef != 0]) == set(subset)
        assert says(result, PROVEN)
    search = fit(X, y, rule="bic")
    explained = 1 - np.asarray(search.curve["train_error"])[1:] / y.var()
    np.testing.assert_allclose(explained, answers["r_squared_size_1_to_19"]["computed"], rtol=1e-10)
    found = dict(zip(["intercept", *names], [search.intercept, *search.coef], strict=True))
    six = answers["best_6"]
    coef = [found[term] for term in six["terms"]]
    np.testing.assert_allclose(coef, six["coefficients"]["computed"], rtol=1e-10)


def test_prostate(shared):
    answers = json.loads((shared / "data/esl/answers.json").read_text())["prostate"]
    table = pd.read_csv(shared / "data/esl/prostate.csv")
    inputs = table[answers["least_squares_table_3_2"]["terms"][1:]]
    train = (table["train"] == "T").to_numpy()
    X, y = ((inputs - inputs.mean()) / inputs.std()).to_numpy()[train], table["lpsa"][train].values
    squares = [each["training_rss"] for each in answers["best_subset_of_each_size"]["computed"]]
    np.testing.assert_allclose(
        67 * np.asarray(fit(X, y, range(1, 9)).curve["train_error"]), squares
    )
    two = fit(X, y, 2)
    expected = answers["best_subset_table_3_3"]["coefficients"]["computed"]
    np.testing.assert_allclose([two.intercept, *two.coef], expected + [0] * 6, rtol=1e-10)


def test_automatic_sizes_run_past_the_minimum():
    result = fit(*planted(0, 600, 120, 30))
    assert result.coef[:30].all()
    assert 30 <= result.size <= max(result.curve["size"]) - 5


def test_a_hopeless_proof_is_not_started_but_the_chosen_size_is_proven(monkeypatch):
    from snugfit.solvers.subset import branch_bound

    attempts, prove = [], branch_bound.prove
    monkeypatch.setattr(branch_bound, "prove", lambda *a: attempts.append(a[3]) or prove(*a))
    X, y = planted(1, 1_000, 100, 4)
    result = fit(X, y, range(1, 31), rule="bic")
    assert [sizes.tolist() for sizes in attempts] == [[result.size]]
    assert says(result, PROVEN)
    assert says(result, "The other sizes")
    assert says(fit(X, y, 30), UNPROVEN)


def test_many_more_columns_than_rows():
    X, y = planted(2, 150, 3_000, 5)
    result = fit(X, y, range(1, 9), cv=5)
    assert np.flatnonzero(result.coef).tolist() == [0, 1, 2, 3, 4]
    assert result.train_error == pytest.approx(exhaustive(X[:, :5], y, 5)[0])
    assert says(result, UNPROVEN)


def test_swaps_alone_leave_no_swap_that_helps(monkeypatch):
    monkeypatch.setattr(subset_squares, "PROOF_WORK", 0)
    X, y = tangled(5, rows=30, columns=300)
    result = fit(X, y, 3)
    chosen = np.flatnonzero(result.coef).tolist()
    for staying in combinations(chosen, 2):
        assert exhaustive(X, y, 3, keep=staying)[0] == pytest.approx(result.train_error)


def test_polynomial_terms_and_sparse_input():
    X, _ = planted(3, 200, 3, 0)
    y = 1 + X[:, 0] * X[:, 1] + X[:, 2] ** 3 + 0.01 * np.random.default_rng(0).normal(size=200)
    result = fit(X, y, 2, degree=3, standardize=False)
    assert [term for term, c in zip(result.terms, result.coef, strict=True) if c] == [
        "x0*x1",
        "x2^3",
    ]
    np.testing.assert_allclose(fit(sparse.csr_array(X), y, 2).coef, fit(X, y, 2).coef)


@pytest.mark.parametrize(
    ("shape", "penalty", "message"),
    [
        ((20, 4), sf.Subset(5), "only 4 terms"),
        ((20, 4), sf.Subset(range(9)), "size 8"),
        ((12, 30), sf.Subset(12), "12 rows can determine only 11"),
        ((20, 4), sf.Subset(1, keep=["x0", "x1"]), "cannot hold the 2 terms"),
        ((20, 4), sf.Subset(2, keep="x9"), "no term or column 'x9'"),
    ],
)
def test_impossible_sizes_are_refused(shape, penalty, message):
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(*planted(0, *shape, 1), degree=1, penalty=penalty)


def test_an_endless_proof_stops_when_its_caller_leaves(monkeypatch):
    with own_threads() as workers:
        if workers == 1:
            pytest.skip("needs a second thread")
    monkeypatch.setattr(subset_squares, "PROOF_WORK", np.inf)
    started, stopped = threading.Event(), threading.Event()

    def task(endless):
        if not endless:
            return started.wait()
        try:
            with sf.on_progress(lambda name, *_: name == "Proving subsets" and started.set()):
                return fit(*planted(0, 300, 150, 0), 40)
        except CancelledError:
            stopped.set()

    results = in_order(task, [False, True])
    next(results)
    results.close()
    assert stopped.wait(60)
