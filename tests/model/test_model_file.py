import copy
import datetime
import decimal
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from fitted_models import CASES, case
from hypothesis import given, settings
from hypothesis import strategies as st

import snugfit as sf

VERSION_1 = Path(__file__).parent / "version1"
VERSION_2 = Path(__file__).parent / "version2"


def reloaded(model, folder):
    model.save(folder / "model.json")
    return sf.load(folder / "model.json")


def assert_same(model, loaded, rows):
    answer = "predict" if model.classes is None else "predict_proba"
    assert getattr(loaded, answer)(rows).tobytes() == getattr(model, answer)(rows).tobytes()
    assert loaded.terms == model.terms
    assert loaded.coef.tobytes() == model.coef.tobytes()
    assert np.array_equal(loaded.intercept, model.intercept)
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_the_same_bit_for_bit(name, tmp_path):
    model, rows = case(name)
    assert_same(model, reloaded(model, tmp_path), rows)


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_form_of_the_training_array_changes_no_bit(form, classes, tmp_path):
    rng = np.random.default_rng(0)
    X = form(rng.normal(5, size=(120, 30)))
    y = rng.integers(classes, size=120).astype(str) if classes else rng.normal(size=120)
    if scipy.sparse.issparse(X) and classes > 2:
        X = X.toarray()
    model = sf.fit(X, y, degree=1, penalty=sf.Ridge(1)).model
    loaded = reloaded(model, tmp_path)
    assert_same(model, loaded, X)
    assert_same(model, loaded, X[:1])


def test_intervals_are_kept(tmp_path):
    model, rows = case("default")
    loaded = reloaded(model, tmp_path)
    assert np.array_equal(loaded.predict_interval(rows, 0.95), model.predict_interval(rows, 0.95))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 2**62]),
        np.array([0.0, 1.0]),
        np.array(["1", "true"]),
        np.array([b"a", b"b"]),
        np.array([1, "1"], object),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[ns]"),
        np.array([datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)]),
        np.array([decimal.Decimal("0.10"), decimal.Decimal(2)]),
    ],
    ids=repr,
)
def test_classes_keep_their_types(labels, tmp_path):
    classes = reloaded(replace(case("huge log odds").model, classes=labels), tmp_path).classes
    assert classes.dtype == labels.dtype
    assert [(type(v), v) for v in classes] == [(type(v), v) for v in labels]


def test_the_file_holds_no_training_rows(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    sf.fit(X, X[:, 0] ** 2 + rng.normal(size=5000)).model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    # Only the two ends of each column's range may appear.
    assert sum(repr(value) in text for value in X.ravel().tolist()) <= 4


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_version_1_files_still_load(name):
    model = sf.load(VERSION_1 / f"{name}.json")
    assert (model.family.has_classes, model.exposure) == (name == "classes", None)
    expected = json.loads((VERSION_1 / f"{name}.expected.json").read_text())
    answer = model.predict_interval if model.classes is None else model.predict_proba
    np.testing.assert_allclose(answer(expected["rows"]), expected["answers"], rtol=1e-11)
    if model.classes is None:
        total = np.sum(list(model.explain(expected["rows"]).values()), axis=0)
        np.testing.assert_allclose(total, model.predict(expected["rows"]), rtol=1e-9)


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_version_2_files_load_and_are_written_as_they_were(name, tmp_path):
    model = sf.load(VERSION_2 / f"{name}.json")
    expected = json.loads((VERSION_2 / f"{name}.expected.json").read_text())
    answer = model.predict if model.classes is None else model.predict_proba
    np.testing.assert_allclose(answer(expected["rows"]), expected["answers"], rtol=1e-11)
    assert model.degree is None
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text() == (VERSION_2 / f"{name}.json").read_text()


def test_the_file_means_what_its_page_says():
    """Area 70 is halfway between two knots, and age 71 is 11 beyond the last."""
    parts = json.loads((VERSION_2 / "numbers.json").read_text())["parts"]
    base, area, age, city, weekday, pair, triple, _, tails = (v["coef"][0] for v in parts)
    score = base[0] + np.mean(area[1:3]) + age[2] + city[2] + weekday[1] + 11 * tails[1]
    score += (
        np.reshape(pair, (4, 4))[1:3, 2].mean() + np.reshape(triple, (4, 3, 4))[2, :2, 2].mean()
    )
    row = {"area": [70], "age": [71], "city": ["Lima"], "sold": ["2023-11-28 06:00"]}
    assert sf.load(VERSION_2 / "numbers.json").predict(row) == pytest.approx(np.exp(score))


def edited(document, place, value):
    document = inner = copy.deepcopy(document)
    for key in place[:-1]:
        inner = inner[key]
    if value is ...:
        del inner[place[-1]]
    else:
        inner[place[-1]] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["version"], 3, "version 3, from a newer snugfit"),
        (["format"], "other", "not a snugfit model file"),
        (["parts"], [], r"\$\.parts`"),
        (["parts", 0, "coef", 0, 1], None, r"\$\.parts\[0\]\.coef\[0\]\[1\]"),
        (["parts", 0, "coef", 0, 1], float("nan"), "damaged.*byte"),
        (["parts", 0, "coef", 0, 1], ..., r"length.*\$\.parts\[0\]\.coef\[0\]"),
        (["parts", -1, "terms", 0], [[99, 1]], r"inputs below.*terms\[0\]"),
        (["parts", -1, "terms", 0], [[0, 10**9]], r"<= 200.*terms\[0\]"),
        (["encoding", "sources", 0, "fill"], ..., r"Missing field 'fill'.*sources\[0\]"),
        (["encoding", "sources", 0, "fil"], 1.0, r"Unknown field 'fil'.*sources\[0\]"),
        (["encoding", "sources", 0, "unit"], 0, r"'area'.*sources\[0\]"),
        (["intervals", "inputs"], [99], r"\$\.intervals\.inputs"),
        (["classes"], ["a", "a"], r"repeated.*\$\.classes"),
    ],
)
def test_damage_is_named(place, value, message, tmp_path):
    document = json.loads((VERSION_1 / "numbers.json").read_text())
    (tmp_path / "model.json").write_text(edited(document, place, value))
    with pytest.raises(sf.SnugfitError, match=message):
        sf.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ([0], ..., r"holds the constant.*\$\.parts`"),
        ([1, "kind"], "spline", r"'spline'.*parts\[1\]\.kind"),
        ([1, "kind"], ..., r"`kind`.*parts\[1\]"),
        ([1, "coef"], ..., r"Missing field 'coef'.*parts\[1\]"),
        ([1, "centre"], [0], r"Unknown field 'centre'.*parts\[1\]"),
        ([1, "axes"], [], r"parts\[1\]\.axes"),
        ([1, "axes", 0, "knots"], [], r"axes\[0\]\.knots"),
        ([1, "axes", 0, "knots", 1], 20, r"ascend.*axes\[0\]\.knots"),
        ([1, "axes", 0, "knots", 3], 1e308, r"knots\[3\]"),
        ([1, "axes", 0, "knots", 3], ..., r"length of 3, got 4.*parts\[1\]\.coef\[0\]"),
        ([1, "axes", 0, "input"], 5, r"below 5.*axes\[0\]\.input"),
        ([1, "axes", 0, "input"], 2, r"a number or an indexed category"),
        ([1, "axes", 0, "gap"], 2, r"flags its gaps.*axes\[0\]\.gap"),
        ([1, "axes", 0, "period"], 0, r"axes\[0\]\.period"),
        ([1, "axes", 0, "part"], "month", r"axes\[0\]\.part"),
        ([3, "axes", 0, "discrete"], False, r"plain levels.*parts\[3\]\.axes\[0\]"),
        ([3, "axes", 0, "knots", 3], 3, r"indices of levels.*parts\[3\]"),
        ([4, "axes", 0, "knots", 6], 7, r"weekdays.*parts\[4\]"),
        ([4, "axes", 0, "scale"], 1e150, r"overflow.*parts\[4\]"),
        ([5, "axes", 1, "phase"], ..., r"`phase`.*parts\[5\]\.axes\[1\]"),
        ([7, "low"], 301, r"above the high one.*parts\[7\]\.low"),
        ([7, "reach"], -1, r"parts\[7\]\.reach"),
        ([7, "input"], 5, r"below 5.*parts\[7\]\.input"),
    ],
)
def test_damage_to_a_shape_is_named(place, value, message, tmp_path):
    document = json.loads((VERSION_2 / "numbers.json").read_text())
    (tmp_path / "model.json").write_text(edited(document, ["parts", *place], value))
    with pytest.raises(sf.SnugfitError, match=f"damaged.*{message}"):
        sf.load(tmp_path / "model.json")


def test_a_table_past_the_limits_is_refused(tmp_path):
    document = json.loads((VERSION_2 / "numbers.json").read_text())
    axis = document["parts"][1]["axes"][0]
    for axes, message in ([axis] * 4, "<= 3"), ([axis | {"knots": [*range(257)]}] * 3, "cells"):
        (tmp_path / "model.json").write_text(edited(document, ["parts", 1, "axes"], axes))
        with pytest.raises(sf.SnugfitError, match=message):
            sf.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"x,y\n1,2\n", "no JSON object"),
        (b'{"format": "snugfit model", "vers', "truncated"),
        (b'{"format": "\xff"}', "damaged"),
        (b'{"a":' * 100_000, "damaged"),
    ],
    ids=["empty", "table", "truncated", "binary", "deep"],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(sf.SnugfitError, match=message):
        sf.load(tmp_path / "model.json")


@pytest.mark.parametrize("folder", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
@settings(max_examples=150)
@given(data=st.data(), value=st.sampled_from([..., None, -1, 0, 3, 0.5, "", "date", [], True]))
def test_any_one_edit_is_refused_or_still_usable(folder, data, value, tmp_path_factory):
    name = data.draw(st.sampled_from(["numbers", "classes"]))
    document = inner = json.loads((folder / f"{name}.json").read_text())
    place = []
    while inner and isinstance(inner, dict | list) and (not place or data.draw(st.integers(0, 5))):
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        place.append(data.draw(st.sampled_from(keys)))
        inner = inner[place[-1]]
    path = tmp_path_factory.getbasetemp() / "edited.json"
    path.write_text(edited(document, place, value))
    rows = json.loads((folder / f"{name}.expected.json").read_text())["rows"]
    try:
        model = sf.load(path)
        answers = model.predict(rows) if model.classes is None else model.predict_proba(rows)
    except sf.SnugfitError:
        return
    assert np.isfinite(answers).all()
    assert len(model.terms) == model.coef.shape[-1]
    assert all(map(model.export, ["python", "c", "sql", "excel", "latex"]))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    model, path = case("line").model, tmp_path / "model.json"
    model.save(path)
    before = path.read_bytes()
    part = replace(model.formula.parts[0], coef=np.array([[np.inf, 1]]))
    with pytest.raises(sf.SnugfitError, match="cannot be saved"):
        replace(model, formula=replace(model.formula, parts=(part,))).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_model_shows_its_formula():
    assert repr(case("line").model) == (
        "<Model of 'y': degree 1, no penalty, 1 term; y = 3 + 2*x0>"
    )
