"""Digits with leading zeros: which are codes, and that a model finds them again."""

import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import snugfit as sf
from snugfit.rows.reading import open_table

EFFECTS = {"01234": 5.0, "00501": -3.0, "10001": 9.0, "90210": 0.0}


def kind_of(write, name, cells, **options):
    path = write(f"{name},other\n" + "".join(f"{cell},0.5\n" for cell in cells))
    return open_table(path, sf.Reading(**options)).columns([name])[0].kind


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("area", "90210 01234 NA 90210", "text"),
        ("area", "0001 0002 0003", "text"),
        ("area", "90210 01234 10001 01234-5678", "text"),
        ("state_code", "01 36 06", "text"),
        ("phone", "0301234 08001234567", "text"),
        ("m", "01 12 07", "number"),
        ("DayOfYear", "001 032 365", "number"),
        ("dep_time", "0830 1745", "number"),
        ("amount", "000120 004500", "number"),
        ("area", "100 250 999", "number"),
        ("area", "007 -01 012", "number"),
        ("area", "0.5 010 020", "number"),
        ("area", "0 12 345", "number"),
    ],
)
def test_codes_are_told_from_padded_numbers(write, route, name, cells, kind):
    assert kind_of(write, name, cells.split() * 100) == kind


def test_zeros_may_come_late(write, route):
    assert kind_of(write, "area", ["90210"] * 900 + ["01234"] + ["10001"] * 50) == "text"
    assert kind_of(write, "area", ["120"] * 900 + ["99"] + ["140"] * 50) == "number"


def test_the_user_may_ask_for_numbers(write, route):
    assert kind_of(write, "zip", ["01234", "90210"], numbers=["zip"]) == "number"


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zip": rng.choice(list(EFFECTS), 200), "x": rng.random(200).round(6)})
    return frame.assign(y=frame.zip.map(EFFECTS) + 8 * frame.x)


@pytest.mark.parametrize("asked", [(), ("zip",)])
def test_a_model_finds_its_codes_with_or_without_their_zeros(sales, write, route, asked):
    path = write(sales.to_csv(index=False))
    fit = sf.fit(path, "y", degree=1, penalty=None, reading=sf.Reading(categories=asked))
    assert fit.terms == ["zip=01234", "zip=10001", "zip=90210", "x"]
    assert any("looks like a code" in note for note in fit.notes) != bool(asked)
    python = {}
    exec(fit.export("python"), python)
    for kind in str, int, float:
        new = sales.astype({"zip": kind})
        with warnings.catch_warnings(action="error"):
            np.testing.assert_allclose(fit.predict(new), sales.y)
            np.testing.assert_allclose(fit.predict(write(new.to_csv(), "new.csv")), sales.y)
        np.testing.assert_allclose(list(map(python["predict"], new.to_dict("records"))), sales.y)
        with closing(sqlite3.connect(":memory:")) as database:
            new.to_sql("data", database)
            np.testing.assert_allclose(pd.read_sql(fit.export("sql"), database).prediction, sales.y)


def test_a_padded_target_is_classes_and_padded_weights_are_numbers(sales):
    table = sales.assign(w=["001", "002"] * 100)
    fit = sf.fit(table, "zip", degree=1, weights="w")
    assert fit.classes.tolist() == sorted(EFFECTS)
    fit = sf.fit(table, "zip", degree=1, weights="w", task="regression")
    assert fit.target_mean == pytest.approx(np.average(table.zip.map(int), weights=[1, 2] * 100))
