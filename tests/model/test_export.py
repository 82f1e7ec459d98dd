"""Each export is run by its own engine, and must agree with `predict`."""

import csv
import datetime
import json
import re
import shutil
import sqlite3
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from fitted_models import CASES, HOSTILE_NAMES, case

import snugfit as sf
from snugfit.model.export.latex_text import LETTER_MACRO


def records(rows):
    return [dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)]


def assert_agrees(name, predictions, probabilities=None, digits=11):
    model, rows = case(name)
    expected = model.predict(rows)
    if model.classes is None:
        tolerance = 10.0**-digits * max(np.abs(expected).max(), 1)
        np.testing.assert_allclose(np.array(predictions, float), expected, rtol=0, atol=tolerance)
        return
    spelled = {"1": "true", "0": "false"} if model.classes.dtype == bool else {}
    found = [str(label).lower() for label in predictions]
    assert [spelled.get(v, v) for v in found] == [str(v).lower() for v in expected.tolist()]
    found = np.array(probabilities, float)
    np.testing.assert_allclose(found, model.predict_proba(rows), rtol=0, atol=10.0**-digits)


def module_of(model):
    module = {}
    exec(model.export("python"), module)
    return module


@pytest.mark.parametrize("name", CASES)
def test_python(name):
    model, rows = case(name)
    module, rows = module_of(model), records(rows)
    probabilities = None if model.classes is None else list(map(module["predict_proba"], rows))
    assert_agrees(name, list(map(module["predict"], rows)), probabilities)


def test_the_comparison_notices_a_dropped_digit_or_clamp():
    model, rows = case("default")
    code = model.export("python")
    for wrong in (re.sub(r"(\.\d{9})\d+", r"\1", code), code + "min = lambda a, b: a"):
        exec(wrong, module := {})
        with pytest.raises(AssertionError):
            assert_agrees("default", list(map(module["predict"], records(rows))))


def c_value(value):
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=datetime.UTC).timestamp()
    return "NAN" if value is None else float(value).hex()


def c_text(value):
    return "0" if value is None else '"' + "".join(f"\\x{b:x}" for b in str(value).encode()) + '"'


def c_call(model, row):
    columns = [(source.levels, row[source.column.name]) for source in model.encoding.used]
    columns += [((), row[model.exposure.name])] if model.exposure else []
    numbers = [c_value(value) for levels, value in columns if not levels] or ["0"]
    texts = [c_text(value) for levels, value in columns if levels]
    given = f"(double[]){{{','.join(numbers)}}}"
    given += f", (const char *[]){{{','.join(texts)}}}" if texts else ""
    if model.classes is None:
        return f'printf("%.17g\\n", predict({given}));'
    shares = "".join(f'printf("\\t%.17g", p[{at}]);' for at in range(len(model.classes)))
    return (
        f"{{ double p[9]; predict_proba({given}, p); "
        f'printf("%s", CLASSES[predict({given})]); {shares} puts(""); }}'
    )


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
@pytest.mark.parametrize("name", CASES)
def test_c(name, tmp_path):
    model, rows = case(name)
    calls = "\n".join(c_call(model, row) for row in records(rows))
    source = f"{model.export('c')}#include <stdio.h>\nint main(void) {{\n{calls}\n}}\n"
    (tmp_path / "model.c").write_text(source)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["gcc", *strict, "model.c", "-lm", "-o", "model"], cwd=tmp_path, check=True)
    output = subprocess.check_output([tmp_path / "model"], text=True)
    found = [line.split("\t") for line in output.splitlines()]
    assert_agrees(name, [row[0] for row in found], [row[1:] for row in found])


SQL_TYPES = {float: "DOUBLE PRECISION", bool: "BOOLEAN", str: "TEXT"}
SQL_TYPES |= {datetime.datetime: "TIMESTAMP", datetime.time: "TIME"}


@pytest.mark.parametrize("engine", ["sqlite3", "duckdb"])
@pytest.mark.parametrize("name", CASES)
def test_sql(name, engine):
    model, rows = case(name)
    database = pytest.importorskip(engine).connect(":memory:")
    kinds = [next(type(v) for v in values if v is not None) for values in rows.values()]
    quoted = ['"' + column.replace('"', '""') + '"' for column in rows]
    columns = ", ".join(f"{c} {SQL_TYPES[kind]}" for c, kind in zip(quoted, kinds, strict=True))
    database.execute(f"CREATE TABLE data ({columns})")
    for row in zip(*rows.values(), strict=True):
        row = [str(v) if isinstance(v, datetime.datetime | datetime.time) else v for v in row]
        database.execute(f"INSERT INTO data VALUES ({', '.join('?' * len(row))})", row)
    cursor = database.execute(model.export("sql"))
    at = [column[0] for column in cursor.description].index("prediction")
    found = cursor.fetchall()
    assert_agrees(name, [row[at] for row in found], [row[at + 1 :] for row in found])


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


def fill_sheet(sheet, name):
    from openpyxl.formula.translate import Translator

    model, rows = case(name)
    headings, formulas = csv.reader(model.export("excel").splitlines(), delimiter="\t")
    assert max(map(len, formulas)) <= 8192
    assert not any(heading.startswith("=") for heading in headings)
    sheet.append(headings)
    by_heading = {" ".join(column.split()): values for column, values in rows.items()}
    for at, (heading, formula) in enumerate(zip(headings, formulas, strict=True), 1):
        moved = formula and Translator(formula, sheet.cell(2, at).coordinate)
        for row in range(len(next(iter(rows.values())))):
            cell = sheet.cell(2 + row, at)
            if formula:
                cell.value = moved.translate_formula(cell.coordinate)
            else:
                cell.value = by_heading.get(heading, by_heading.get(heading[1:]))[row]
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type


@pytest.fixture(scope="module")
def calculated(tmp_path_factory):
    """A workbook with a sheet for each case, as LibreOffice calculates it."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice (soffice) is not installed")
    openpyxl, folder = pytest.importorskip("openpyxl"), tmp_path_factory.mktemp("sheets")
    book = openpyxl.Workbook()
    for name in CASES:
        fill_sheet(book.create_sheet(name), name)
    book.save(folder / "book.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, "book.xlsx"], cwd=folder, check=True, capture_output=True)
    return openpyxl.load_workbook(folder / "done" / "book.xlsx", data_only=True)


@pytest.mark.parametrize("name", CASES)
def test_excel(name, calculated):
    headings, *found = calculated[name].values
    shares = [at for at, heading in enumerate(headings) if heading.startswith("probability")]
    # The workbook keeps 16 digits of each value that is typed into it.
    digits = {"timestamps": 7, "years": 10}.get(name, 11)
    predictions = [row[-1] for row in found]
    assert_agrees(name, predictions, [[row[at] for at in shares] for row in found], digits)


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
    names = {f"T{n}": np.polynomial.Chebyshev.basis(n) for n in range(6)}
    names["x0"] = np.array(rows["x0"])
    exec("\n".join(reversed(body.splitlines())), names)
    assert_agrees("years", names["y"])


@pytest.mark.parametrize("name", CASES)
def test_latex_holds_only_its_own_commands(name):
    text = case(name).model.export("latex").replace(LETTER_MACRO, "")
    own = "allowdisplaybreaks raggedright par begin end text quad times frac ln exp min max"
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
    assert_agrees("default", list(map(module_of(model)["predict"], texts)))


def test_what_cannot_be_exported_says_what_can():
    rng = np.random.default_rng(0)
    model = sf.fit(rng.normal(size=(20, 1700)), rng.normal(size=20), degree=1).model
    with pytest.raises(sf.SnugfitError, match=r"1,600 columns.*lasso.*Python or C"):
        model.export("sql")
    with pytest.raises(sf.SnugfitError, match="Did you mean 'python'"):
        model.export("pyton")
