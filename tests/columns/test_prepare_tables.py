import pickle

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import snugfit as sf
from snugfit import SnugfitError
from snugfit.columns import indicators
from snugfit.columns.encoding import Encoding
from snugfit.columns.planning import MAX_LEVELS
from snugfit.columns.prepare import Selection, prepare
from snugfit.columns.sources import level_key

ROWS = 300


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(40, 9, ROWS)),
            "city": rng.choice(["Oslo", "Bergen", "New York"], ROWS),
            "student": rng.choice(["Yes", "No"], ROWS),
            "member": rng.random(ROWS) < 0.3,
            "day": pd.Timestamp("2020-03-01 06:00") + pd.to_timedelta(np.arange(ROWS), "h"),
            "y": rng.normal(size=ROWS),
        }
    )


def prepared(frame, y="y", **settings):
    return prepare(frame, y, Selection(**settings))


def inputs(data):
    return pd.DataFrame(data.rows.whole().X, columns=data.encoding.names)


def said(notes):
    return " ".join(note.text for note in notes)


def by_pandas(frame, weights=None):
    known = frame.age.notna()
    mean = np.average(frame.age[known], weights=None if weights is None else weights[known])
    columns = {"age": frame.age.fillna(mean), "age=missing": ~known}
    columns |= pd.get_dummies(frame.city, prefix="city", prefix_sep="=").items()
    columns |= {"student=Yes": frame.student == "Yes", "member=True": frame.member}
    columns["day"] = (frame.day - frame.day.min().normalize()) / pd.Timedelta(days=1)
    return pd.DataFrame(columns).astype(float).reset_index(drop=True)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_inputs_match_pandas_own_encoding(frame, form):
    data = prepared(form(frame))
    pd.testing.assert_frame_equal(inputs(data), by_pandas(frame))
    np.testing.assert_allclose(data.rough_centre, by_pandas(frame).mean())
    assert data.encoding.column_of.tolist() == [0, 0, 1, 1, 1, 2, 3, 4]
    assert data.encoding.indicator.tolist() == [False, *[True] * 6, False]
    matrix, notes = data.encoding.encode(form(frame))
    np.testing.assert_array_equal(matrix, data.rows.whole().X)
    assert not notes


def test_an_unpenalised_fit_gets_a_baseline(frame):
    expected = by_pandas(frame).drop(columns="city=Bergen")
    pd.testing.assert_frame_equal(inputs(prepared(frame, all_levels=False)), expected)


@pytest.mark.parametrize("named", [True, False])
def test_rows_without_a_target_or_weight_are_left_out_and_counted(frame, named):
    frame["w"] = np.arange(ROWS) % 4 * 1.5
    frame.loc[[1, 2], "y"] = np.nan
    frame.loc[[1, 4], "city"] = "Nowhere"
    if named:
        data = prepared(frame, weights="w")
    else:
        data = prepared(frame.drop(columns=["y", "w"]), frame.y, weights=frame.w.tolist())
    used = frame[frame.y.notna() & (frame.w > 0)]
    pd.testing.assert_frame_equal(inputs(data), by_pandas(used, used.w))
    assert not np.allclose(inputs(data), by_pandas(used))
    np.testing.assert_array_equal(data.kept(), used.index)
    np.testing.assert_array_equal(data.rows.whole().weights, used.w)
    assert data.target.mean == pytest.approx(np.average(used.y, weights=used.w))
    assert "2 rows of 300 with no y" in said(data.notes)
    assert "75 rows of 300 with a weight of 0" in said(data.notes)
    assert data.place(0) == "row 3"


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_a_target_taken_from_the_table_is_not_also_an_input(frame, form):
    table = form(frame)
    assert prepared(table, table["y"]).encoding == prepared(table).encoding
    assert "y" in prepared(table, table["y"].shift(1)).encoding.names


def test_whole_labels_come_back_whole(frame):
    classes = prepared(frame.assign(y=np.arange(ROWS) % 2)).target.classes
    assert (classes.tolist(), classes.dtype.kind) == ([0, 1], "i")


def test_case_and_spaces_change_nothing(frame):
    frame["y"] = np.where(frame.y > 0, "up", "down")
    messy = frame.copy()
    messy.loc[::7, "city"] = " " + frame.city[::7].str.upper().str.replace(" ", "  ")
    messy.loc[::9, "y"] = frame.y[::9].str.title() + " "
    clean, data = prepared(frame), prepared(messy)
    assert data.encoding == clean.encoding
    assert data.target.classes.tolist() == ["down", "up"]
    np.testing.assert_array_equal(data.rows.whole().y, frame.y == "up")
    np.testing.assert_array_equal(clean.encoding.encode(messy)[0], by_pandas(frame))
    np.testing.assert_array_equal(clean.held_out(messy, None).y, frame.y == "up")


def test_rare_levels_are_pooled_and_take_unseen_ones(frame):
    frame.loc[:3, "city"] = ["Rome", "Bern", "Bern", None]
    frame.loc[4:20, "city"] = "other"
    data = prepared(frame, columns=["city"])
    assert data.encoding.names[-3:] == ("city=other", "city=(other)", "city=missing")
    assert inputs(data).sum().tolist()[-3:] == [17, 3, 1]
    matrix, (note,) = data.encoding.encode(pd.DataFrame({"city": ["rome", "Paris", None]}))
    np.testing.assert_array_equal(matrix, np.eye(6)[[4, 4, 5]])
    assert note.doubt
    assert "1 row," in note.text


def test_whole_weights_pool_as_repeated_rows_do():
    frame = pd.DataFrame({"g": list("aabbccdef"), "y": np.arange(9.0) ** 2})
    counts = np.array([50, 50, 50, 50, 1, 1, 90, 1, 1])
    weighted = prepared(frame, weights=counts, columns=["g"]).encoding
    assert weighted == prepared(frame.loc[frame.index.repeat(counts)], columns=["g"]).encoding
    assert weighted.names == ("g=a", "g=b", "g=d", "g=other")


def test_levels_are_limited_and_a_wide_encoding_is_not_held(monkeypatch):
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(700), 8)
    frame = pd.DataFrame({"g": [f"k{code:03}" for code in codes], "y": rng.normal(size=5600)})
    expected = np.eye(MAX_LEVELS)[np.minimum(codes, MAX_LEVELS - 1)]
    np.testing.assert_array_equal(prepared(frame).rows.whole().X, expected)
    monkeypatch.setattr(indicators, "MAX_HELD_VALUES", 1000)
    data, y = prepared(frame), frame.y.to_numpy(copy=True)
    frame.loc[:, "y"] = 0.0
    np.testing.assert_allclose(data.rows.reduce(lambda b: b.y @ b.X, 999), y @ expected)
    assert f"at most {MAX_LEVELS}" in said(data.notes)


def test_gaps_in_a_constant_get_exactly_that_constant(frame):
    frame["age"] = frame.age * 0 + 0.1
    assert (inputs(prepared(frame)).age == 0.1).all()


def test_useless_columns_are_set_aside_but_real_counters_are_not(frame):
    count = np.arange(1, ROWS + 1)
    aside = {"PassengerId": count, "No": count, "Unnamed: 0": count - 1, "user_id": count**2}
    aside |= {"name": [f"P. {at}th" for at in count], "blank": None, "unit": "metre"}
    aside["remark"] = [f"this is what buyer {at} had to say" for at in count]
    kept = {"Year": count + 1700, "x": count, "atomic number": count, "store_id": count % 7}
    data = prepared(frame[["y"]].assign(**aside, **kept))
    assert data.encoding.names == tuple(kept)
    uses = {use.name: use for use in data.uses}
    for name in aside:
        assert uses[name].use.startswith("set aside")
        assert f"{name} was set aside" in said(data.notes)
    assert "free text" in uses["remark"].use
    assert (uses["y"].use, uses["blank"].missing) == ("target", ROWS)


def test_an_identifier_stays_if_named_or_alone(frame):
    frame = frame[["y"]].assign(id=np.arange(ROWS), x=np.sqrt(np.arange(ROWS)))
    pd.testing.assert_frame_equal(inputs(prepared(frame)), frame[["x"]])
    assert prepared(frame, columns=["id", "x"]).encoding.names == ("id", "x")
    assert prepared(frame, drop=["x"]).encoding.names == ("id",)


@pytest.mark.parametrize(
    ("classes", "leak"),
    [
        (False, lambda y, noise: 3 - 2 * y + noise / 100),
        (False, lambda y, noise: np.exp(4 * y)),
        (False, lambda y, noise: np.where(noise > 1, np.nan, y)),
        (True, lambda y, noise: y),
        (True, lambda y, noise: np.where(y > 0, np.where(noise > 0, "a", "b"), "c")),
        (True, lambda y, noise: np.where(y > 0, noise, np.nan)),
    ],
)
def test_a_column_that_gives_the_target_away_is_pointed_out(frame, classes, leak):
    rng = np.random.default_rng(1)
    frame = frame.join(pd.DataFrame(rng.normal(size=(ROWS, 30))).add_prefix("noise"))
    frame["strong"] = frame.y + frame.noise0 / 4
    leaky = frame.assign(leak=leak(frame.y, frame.noise1))
    y = frame.y > 0 if classes else frame.y

    def doubts(table, **settings):
        return [note.text for note in prepared(table.assign(y=y), **settings).notes if note.doubt]

    (text,) = doubts(leaky)
    assert text.startswith("leak gives y away")
    assert not doubts(frame)
    assert not doubts(leaky, columns=["leak"])


@pytest.mark.parametrize("flagged", [0, 1])
def test_a_rare_flag_within_one_class_is_no_leak(frame, flagged):
    y = (frame.y > 1).astype(int)
    flag = ((y == flagged) & (np.arange(ROWS) < 40)).astype(int)
    assert "away" not in said(prepared(frame.assign(y=y, flag=flag)).notes)
    assert "flag gives y away" in said(prepared(frame.assign(y=y, flag=y)).notes)


def test_prediction_matches_columns_by_name(frame):
    data = prepared(frame)
    shuffled = frame[frame.columns[::-1]].rename(columns={"age": " AGE"}).assign(extra=[[1]] * ROWS)
    np.testing.assert_array_equal(data.encoding.encode(shuffled)[0], data.rows.whole().X)
    np.testing.assert_array_equal(data.encoding.encode(frame[5:6])[0], data.rows.whole().X[5:6])
    assert data.encoding.encode(frame[:0])[0].shape == (0, 8)
    with pytest.raises(SnugfitError, match="'city' and 'day', missing"):
        data.encoding.encode(frame.drop(columns=["city", "day"]))


def test_new_gaps_and_levels_get_the_training_average(frame):
    data = prepared(frame.dropna())
    new = frame[:3].assign(age=np.nan, city=["Paris", None, "Rome"], student=None)
    matrix, notes = data.encoding.encode(new)
    np.testing.assert_allclose(matrix[:, :5], [data.rows.whole().X[:, :5].mean(axis=0)] * 3)
    assert all(note.doubt for note in notes)
    assert "age is missing in 3 rows" in said(notes)
    assert "In 2 rows, city has a level unseen" in said(notes)


def test_frames_and_arrays_stand_in_for_each_other(frame):
    data = prepared(frame.assign(id=np.arange(ROWS)))
    table = frame.drop(columns="y")
    for array in (table.to_numpy(), table.assign(id=0).to_numpy()):
        np.testing.assert_allclose(data.encoding.encode(array)[0], data.rows.whole().X)
    with pytest.raises(SnugfitError, match="2 columns, but the model reads 5"):
        data.encoding.encode(np.ones((3, 2)))
    numbers = by_pandas(frame)
    plain = prepared(numbers.to_numpy(), frame.y).encoding
    np.testing.assert_array_equal(plain.encode(numbers)[0], numbers)
    with pytest.raises(SnugfitError, match=r"row 0, column x0 is NaN"):
        plain.encode(numbers.assign(age=np.nan))


def restated(made, known_keys, value):
    """An input's value by its own description, as an exporter would compute it."""
    if made.kind == "missing":
        return pd.isna(value)
    if pd.isna(value):
        return made.fill
    if made.kind == "number":
        number = value.timestamp() if made.column.kind == "date" else value
        return (number - made.origin) / made.unit
    key = level_key(value)
    return 1 if key in made.keys else 0 if key in known_keys else made.unseen


@pytest.mark.parametrize("all_levels", [True, False])
def test_a_saved_encoding_says_all_that_an_exporter_needs(frame, all_levels):
    frame["many"] = [f"m{at % 25}" for at in range(ROWS - 3)] + ["p", "q", None]
    trained = prepared(frame, all_levels=all_levels).encoding
    assert trained.names
    encoding = msgspec.json.decode(msgspec.json.encode(trained), type=Encoding)
    assert encoding == trained
    new = frame.copy()
    new.loc[0, ["city", "student", "many", "day"]] = None
    new.loc[1, ["city", "student", "many"]] = "unheard of"
    expected = [
        [restated(made, source.level_of, value) for value in new[source.column.name]]
        for source in encoding.used
        for made in source.inputs
    ]
    np.testing.assert_array_equal(encoding.encode(new)[0], np.array(expected, float).T)
    assert encoding.inputs[encoding.names.index("day")].scale == "days since 2020-03-01"


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('"unit":86400.0', '"unit":0'),
        ('"position":4', '"position":9'),
        ('"name":"city"', '"name":"age"'),
        ('["bergen"]', '["oslo"]'),
        ('"kind":"date"', '"kind":"text"'),
    ],
)
def test_a_damaged_encoding_does_not_load(frame, good, bad):
    saved = msgspec.json.encode(prepared(frame).encoding).decode()
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(saved.replace(good, bad), type=Encoding)


def test_a_large_numeric_frame_is_watched_and_not_copied():
    numbers = np.random.default_rng(0).normal(size=(20_000, 41))
    frame = pd.DataFrame(numbers, columns=[*(f"v{at}" for at in range(40)), "y"], copy=False)
    data = prepared(frame)
    assert np.shares_memory(data.rows.whole().X, numbers)
    np.testing.assert_allclose(data.rough_centre, numbers[:, :-1].mean(axis=0))
    numbers[5, 5] += 1
    with pytest.raises(SnugfitError, match="changed"):
        data.check_unchanged()


def test_validation_columns_are_read_at_once_and_are_not_inputs(frame):
    frame.loc[0, "y"] = np.nan
    data = prepared(frame, aside=["city", "day"])
    expected = pd.factorize(frame.city[1:], sort=True)[0]
    frame["city"] = "Oslo"
    assert data.encoding.columns == ("age", "student", "member")
    np.testing.assert_array_equal(data.side("city"), expected)
    np.testing.assert_array_equal(data.side("day"), np.arange(ROWS - 1))
    with pytest.raises(SnugfitError, match=r"In row \d+, age is missing"):
        data.side("age")


def test_held_out_tables_lose_no_row_in_silence(frame):
    data = prepared(frame)
    block = data.held_out(frame.assign(y=frame.y.where(frame.index > 4)), "y")
    np.testing.assert_array_equal(block.X, data.rows.whole().X[5:])
    assert "5 of 300 were left out" in data.notes[-1].text


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({}, {"y": "yy"}, "Did you mean 'y'"),
        ({}, {"y": None}, "Name the column"),
        ({}, {"y": "day"}, "holds dates"),
        ({}, {"y": [1, 2]}, "300 rows but y has 2"),
        ({}, {"columns": ["age", "y"]}, "y is the target"),
        ({}, {"columns": []}, "No column is left"),
        ({}, {"weights": "y"}, "both the target and the weights"),
        ({}, {"weights": "city"}, "city must be numbers, but in row 0"),
        ({}, {"weights": "age"}, r"age, row \d+ is missing"),
        ({"y": np.nan}, {}, "missing in every row"),
        ({"y": "same"}, {}, "only one class"),
        ({"y": [f"n{at}" for at in range(ROWS)]}, {}, "identifier"),
        ({"w": 0}, {"weights": "w"}, "Every weight is zero"),
        ({"age": [1] * 299 + [np.inf]}, {}, "row 299.* inf"),
        ({"age": [1] * 299 + [1e200]}, {"columns": ["age"]}, "row 299.*overflows"),
        ({"city": "Oslo"}, {"columns": ["city"]}, "No column can serve.*'Oslo' in every row"),
    ],
)
def test_bad_tables_are_refused(frame, change, settings, message):
    with pytest.raises(SnugfitError, match=message):
        prepared(frame.assign(**change), **settings)


def test_a_table_with_no_rows_is_refused(frame):
    for table in (frame[:0], frame[["age", "y"]][:0]):
        with pytest.raises(SnugfitError, match="no rows"):
            prepared(table)


@pytest.mark.parametrize("order", "CF")
def test_many_rows_are_predicted_in_order_and_their_strays_counted(order):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (200, 3))
    model = sf.fit(X, X @ [1.0, 2.0, 3.0], degree=2, penalty=None).model
    new = np.array(rng.uniform(-0.5, 0.5, (400_000, 3)), order=order)
    new[[5, 200_000, -1], [2, 0, 2]] = 9
    with pytest.warns(UserWarning, match="2 in 'x2' and 1 in 'x0'"):
        np.testing.assert_allclose(model.predict(new), new @ [1.0, 2.0, 3.0], atol=1e-9)


def test_what_encodes_held_out_rows_pickles_without_the_training_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(9000), "city": rng.choice(["Oslo", "Lima"], 9000)})
    frame = frame.assign(w=rng.random(9000), y=rng.choice(["yes", "no"], 9000))
    data = prepare(frame, "y", Selection("w"))
    pickled = pickle.dumps(data.held_out)
    assert len(pickled) < 3000
    for found, trained in zip(pickle.loads(pickled)(frame, None), data.rows.whole(), strict=True):
        np.testing.assert_array_equal(found, trained)


def test_a_lazy_frames_own_column_as_the_target_is_no_input():
    rows = pl.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 7, "y": np.arange(30.0) % 4})
    assert list(sf.fit(rows.lazy(), rows["y"], degree=1, penalty=None).terms) == ["a", "b"]
