"""Each kind of bad input gets one clear error, or a sound result with a note."""

import numpy as np
import pytest

import snugfit as sf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = X[:, 0] + RNG.normal(size=40)
LABELS = np.where(Y > 0, "yes", "no")
TABLE = {"area": X[:, 0], "age": X[:, 1], "price": Y}


def spoiled(array, place, value):
    copy = array.astype(np.result_type(array, np.asarray(value)))
    copy[place] = value
    return copy


def fit(X=X, y=Y, **settings):
    return sf.fit(X, y, **{"degree": 1} | settings)


REFUSALS = {
    "nan in X": (lambda: fit(spoiled(X, (7, 2), np.nan)), "row 7", "2", "NaN"),
    "infinity in X": (lambda: fit(spoiled(X, (9, 1), np.inf)), "row 9", "1", "infinit"),
    "nan in y": (lambda: fit(y=spoiled(Y, 5, np.nan)), "In y", "row 5", "NaN"),
    "lengths of y": (lambda: fit(y=Y[:39]), "y", "39", "40"),
    "lengths of weights": (lambda: fit(weights=np.ones(41)), "weights", "41", "40"),
    "lengths of groups": (lambda: fit(cv=sf.Groups(np.arange(38))), "groups", "38", "40"),
    "no rows": (lambda: fit(X[:0], Y[:0]), "no rows"),
    "no weight": (lambda: fit(weights=np.zeros(40)), "weight"),
    "too few rows": (lambda: fit(X[:6], Y[:6], cv=10), "10-fold", "are 6", "fewer folds"),
    "negative weight": (lambda: fit(weights=spoiled(np.ones(40), 3, -2)), "row 3", "negative"),
    "negative lam": (lambda: fit(penalty=sf.Ridge([1, -3])), "lam", "-3"),
    "negative factor": (lambda: fit(penalty=sf.Lasso(factors={"x1": -1})), "'x1'", "-1"),
    "unknown target": (lambda: fit(TABLE, "prise"), "'prise'", "Did you mean 'price'"),
    "unknown column": (lambda: fit(TABLE, "price", drop=["arae"]), "Did you mean 'area'"),
    "missing file": (lambda: fit("no_such_file.csv", "y"), "no_such_file.csv"),
    "one class": (lambda: fit(y=["yes"] * 40), "only one class", "'yes'"),
    "identifier": (lambda: fit(y=[f"id{at}" for at in range(40)]), "40 different", "identifier"),
    "unseen label": (
        lambda: fit(y=LABELS, cv=sf.Holdout(X[:3], ["no", "yes", "maybe"])),
        *("row 2", "'maybe'", "never had"),
    ),
    "size above terms": (lambda: fit(penalty=sf.Subset(4)), "size 4", "only 3 terms"),
    "size above every design": (
        lambda: fit(penalty=sf.Subset(30), degree="auto"),
        *("size 30", "only 19 terms"),
    ),
    "size above rows": (lambda: fit(X[:3], Y[:3], penalty=sf.Subset(3)), "size 3", "3 rows"),
    "mix": (lambda: fit(penalty=sf.ElasticNet(mix=1.5)), "mix", "0 to 1", "1.5"),
    "keep": (lambda: fit(TABLE, "price", penalty=sf.Subset(keep="aera")), "'aera'", "'area'"),
    "keep beyond the search": (
        lambda: fit(penalty=sf.Subset(keep="x0^40"), degree="auto"),
        *("'x0^40'", "Give a degree"),
    ),
    "factors by name": (lambda: fit(penalty=sf.Ridge(factors={"x0^2": 1})), "'x0^2'", "no term"),
    "factors by number": (lambda: fit(penalty=sf.Ridge(factors=[1, 2])), "2 numbers", "3 terms"),
    "descent": (lambda: fit(penalty="lasso", solver=sf.GradientDescent()), "'lasso'", "Use ridge"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause_and_place(name):
    attempt, *words = REFUSALS[name]
    with pytest.raises(sf.SnugfitError) as refusal:
        attempt()
    assert [word for word in words if word not in str(refusal.value)] == []


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "subset"])
@pytest.mark.parametrize(
    ("rows", "cv"), [([4], "auto"), ([4], 5), ([4, 8], sf.Groups(np.arange(40) % 4))]
)
def test_a_class_that_a_split_lacks_gives_a_sound_fit_and_a_warning(penalty, rows, cv):
    with pytest.warns(sf.FitWarning, match="'rare'"):
        fitted = fit(y=spoiled(LABELS, rows, "rare"), penalty=penalty, cv=cv)
    assert 0 < fitted.cv_error < np.log(3)
    np.testing.assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("y", [["a", "b"], ("a", "b", "c"), ["a"], ["a", "typo"]])
def test_a_list_of_targets_is_refused_by_name(y):
    table = {"a": [1, 2, 4], "b": [2, 1, 7], "c": [0, 5, 3]}
    with pytest.raises(sf.SnugfitError, match="a fit has one target"):
        sf.fit(table, y)
    assert sf.fit(table, ["a", "b", "a"], degree=1).classes.tolist() == ["a", "b"]
