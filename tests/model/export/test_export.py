"""Each export is run by its own engine, and must agree with `predict`."""

import json
import re
import sqlite3
from dataclasses import replace

import engines
import numpy as np
import pytest
from engines import assert_agrees, module_of, records
from fitted_models import CASES, HOSTILE_NAMES, case

import snugfit as sf
from snugfit.model.export.latex_text import LETTER_MACRO


@pytest.mark.parametrize("name", CASES)
def test_python(name):
    assert_agrees(case(name), *engines.run_python(*case(name)))


def test_the_comparison_notices_a_dropped_digit_or_clamp():
    model, rows = case("default")
    code = model.export("python")
    for wrong in (re.sub(r"(\.\d{9})\d+", r"\1", code), code + "min = lambda a, b: a"):
        exec(wrong, module := {})
        with pytest.raises((AssertionError, IndexError)):
            assert_agrees(case("default"), list(map(module["predict"], records(rows))))


@pytest.mark.parametrize("name", CASES)
def test_c(name, tmp_path):
    assert_agrees(case(name), *engines.run_c(*case(name), tmp_path))


@pytest.mark.parametrize("name", CASES)
def test_sql(name, database):
    assert_agrees(case(name), *engines.run_sql(*case(name), database))


def test_sql_does_not_take_an_absent_column_for_text():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE data (other REAL)")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        database.execute(case("line").model.export("sql"))


def test_sql_does_not_hide_its_answer_behind_an_input_of_that_name():
    model = sf.fit({"Prediction": [1, 2, 4]}, [2, 4, 8], degree=1, penalty=None).model
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE data AS SELECT 5.0 AS Prediction")
    database.execute(f"CREATE VIEW scored AS {model.export('sql')}")
    assert database.execute("SELECT prediction_2 FROM scored").fetchone() == pytest.approx((10,))


@pytest.fixture(scope="module")
def calculated(tmp_path_factory):
    """A workbook with a sheet for each case."""
    book = pytest.importorskip("openpyxl").Workbook()
    for name in CASES:
        engines.fill_sheet(book.create_sheet(name), *case(name))
    return engines.calculated(book, tmp_path_factory.mktemp("sheets"))


@pytest.mark.parametrize("name", CASES)
def test_excel(name, calculated):
    # The workbook keeps 16 digits of each value that is typed into it.
    digits = {"timestamps": 7, "years": 10}.get(name, 11)
    assert_agrees(case(name), *engines.read_sheet(calculated[name], case(name).rows), digits)


def exact_line():
    model = case("line").model
    part = model.formula.parts[0]
    basis = replace(part.basis, variables=replace(part.basis.variables, centre=np.array([0.5])))
    parts = (replace(part, basis=basis, coef=np.array([[4.0, 2.0]]), remainder=None),)
    return replace(model, formula=replace(model.formula, parts=parts))


@pytest.mark.parametrize(
    ("language", "formula"),
    [
        ("python", "prediction = 3 + 2 * input_x0"),
        ("c", "prediction = 3.0 + 2.0 * input_x0;"),
        ("sql", '3 + 2 * CAST(data."x0" AS DOUBLE PRECISION) AS prediction'),
        ("excel", '=3+2*IF(A2="",NA(),A2+0)'),
        ("latex", r"\text{y} &= 3 + 2 \, \text{x0}"),
    ],
)
def test_a_straight_line_looks_like_one(language, formula):
    assert formula in exact_line().export(language)


def test_zero_terms_and_their_columns_are_left_out():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 30))
    model = sf.fit(X, 5 * X[:, 17] + rng.normal(size=100), degree=1, penalty=sf.Lasso(100)).model
    assert set(re.findall(r"x\d+", model.export("sql"))) == {"x17"}
    assert module_of(model)["predict"](X[0]) == pytest.approx(model.predict(X[:1])[0], rel=1e-12)


def test_latex_evaluates_to_the_prediction():
    """Its lines, read as Python from the steps up."""
    model, rows = case("years")
    body = model.export("latex").split("{align*}\n")[1].split("\n\\end")[0]
    body = body.replace("\\\\\n  &\\quad", "").replace("\\,", "*").replace(" \\\\", "")
    body = re.sub(r" \\times 10\^\{(.*?)\}", r"e\1", body).replace("&=", "=")
    body = re.sub(r"\\text\{(\w+)\}|_\{(\d+)\}", r"\1\2", body)
    body = re.sub(r"\^\{(\d+)\}", r"**\1", body)
    names = {f"T{n}": np.polynomial.Chebyshev.basis(n) for n in range(6)}
    names["x0"] = np.array(rows["x0"])
    exec("\n".join(reversed(body.splitlines())), names)
    assert_agrees(case("years"), names["y"])


@pytest.mark.parametrize("name", CASES)
def test_latex_holds_only_its_own_commands(name):
    text = case(name).model.export("latex").replace(LETTER_MACRO, "")
    own = "allowdisplaybreaks raggedright par begin end text quad times frac ln exp min max"
    own += " lfloor rfloor bmod medskip smallskip noindent hline multicolumn footnotesize nobreak"
    escapes = "textbackslash textasciicircum textasciitilde textless textgreater textbar"
    escapes += " texttt symbol allowbreak snugletter"
    assert set(re.findall(r"\\([a-z]+)", text)) <= {*own.split(), *escapes.split()}
    bare = re.sub(r"\\.", "", text)
    assert bare.count("{") == bare.count("}")
    assert not set("%#") & set(bare)


def test_python_keeps_names_as_typed():
    assert sorted(module_of(case("hostile").model)["COLUMNS"]) == sorted(HOSTILE_NAMES)


def test_python_reads_rows_of_text():
    model, rows = case("default")
    texts = json.loads(json.dumps(records(rows), default=str))
    texts = [{name: "" if v is None else str(v) for name, v in row.items()} for row in texts]
    assert_agrees(case("default"), list(map(module_of(model)["predict"], texts)))


def test_what_cannot_be_exported_says_what_can():
    rng = np.random.default_rng(0)
    model = sf.fit(rng.normal(size=(20, 1700)), rng.normal(size=20), degree=1).model
    with pytest.raises(sf.SnugfitError, match=r"1,600 columns.*lasso.*Python or C"):
        model.export("sql")
    with pytest.raises(sf.SnugfitError, match="Did you mean 'python'"):
        model.export("pyton")
