"""The command line must give what the library gives, and never harm a file."""

import csv
import io
import json
import os
import shlex
import signal
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snugfit as sf
from snugfit import cli
from snugfit.cli import terminal, values
from snugfit.rows.reading import reading_route
from snugfit.spec.progress import report
from snugfit.spec.spreadsheets import inert

PROGRAM = [sys.executable, "-m", "snugfit"]


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))


def write_csv(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def table(seed, count=80):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, count)).round(4)
    city = rng.choice(["Oslo", "Lima", "=1+1"], count)
    y = (1 + a + 0.5 * b**2 + (city == "Oslo") + rng.normal(0, 0.3, count)).round(4)
    return {"a": a, "b": b, "city": city, "w": rng.integers(1, 9, count), "y": y}


@pytest.fixture
def snugfit(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds data.csv, other.csv and labels.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    write_csv("data.csv", table(0))
    write_csv("other.csv", table(1, 30))
    write_csv("labels.csv", table(0) | {"y": np.where(table(0)["y"] > 1.5, "@high", "low")})
    return lambda line: Run(cli.run(shlex.split(line)), *capsys.readouterr())


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("", {}),
        ("--degree 1..3 --penalty none", {"degree": [1, 2, 3], "penalty": None}),
        ("--degree 2 --no-interactions --cv 5", {"degree": 2, "interactions": False, "cv": 5}),
        ("--columns a --columns city --cv loo", {"columns": ["a", "city"], "cv": "loo"}),
        ("--drop b --weights w --rule bic", {"drop": ["b"], "weights": "w", "rule": "bic"}),
        ("--lam 0.1..10:3", {"penalty": sf.Ridge([0.1, 1, 10])}),
        ("--degree 1 --budget 0.5", {"degree": 1, "penalty": sf.Ridge(budget=0.5)}),
        ("--degree 1 --penalty lasso --lam 9", {"degree": 1, "penalty": sf.Lasso(9)}),
        ("--degree 1 --mix 0.2 --lam 9", {"degree": 1, "penalty": sf.ElasticNet(9, 0.2)}),
        ("--degree 1 --size 2 --keep w", {"degree": 1, "penalty": sf.Subset(2, keep="w")}),
        (
            "--degree 1 --lam 50 --factors city=Oslo=0 --no-standardize --no-intercept",
            {"degree": 1, "penalty": sf.Ridge(50, factors={"city=Oslo": 0})}
            | {"standardize": False, "intercept": False},
        ),
        (
            "--degree 1 --lam 1 --rate 0.01 --steps 20",
            {"degree": 1, "penalty": sf.Ridge(1), "solver": sf.GradientDescent(0.01, 20)},
        ),
        ("--shapes curve --no-interactions", {"shapes": "curve", "interactions": False}),
        (
            "--shapes w=cycle:8 --shapes a=line --interaction b,city --lam 2",
            {"shapes": {"w": sf.Cycle(8), "a": "line"}, "interactions": [("b", "city")]}
            | {"penalty": sf.Ridge(2)},
        ),
        ("--groups w --cv 4", {"cv": sf.Groups("w", 4)}),
        ("--time a", {"cv": sf.TimeOrder("a")}),
        ("--validate other.csv", {"cv": sf.Holdout("other.csv")}),
        ("--categories w --missing 3", {"reading": sf.Reading(categories="w", missing="3")}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_mean_what_the_keywords_do(snugfit, options, keywords):
    run = snugfit(f"fit data.csv --target y --json --save model.json {options}")
    found, fit = json.loads(run.out), sf.fit("data.csv", "y", **keywords)
    assert list(found["coef"]) == fit.terms
    assert list(found["coef"].values()) == pytest.approx(fit.coef, rel=1e-9)
    assert (found["kind"], found["degree"]) == (fit.kind, fit.degree)
    for name in ("rows", "target_mean", "lam", "intercept", "train_error", "cv_error"):
        assert found[name] == pytest.approx(getattr(fit, name), rel=1e-9)
    assert sf.load("model.json").predict("other.csv") == pytest.approx(fit.predict("other.csv"))
    assert (run.status, found["verdict"], len(found["notes"])) == (0, fit.verdict, len(fit.notes))


def test_predict_explains_each_row(snugfit):
    snugfit("fit data.csv --target y --shapes curve --save model.json")
    rows, expected = snugfit("predict model.json other.csv --explain").rows, table(1, 30)
    explained = sf.load("model.json").explain("other.csv")
    for name in explained:
        written = [float(row[name if name == "base" else f"effect_{name}"]) for row in rows]
        assert written == pytest.approx(explained[name])
    assert [float(row["a"]) for row in rows] == expected["a"].tolist()
    snugfit("fit data.csv --target city --degree 1 --lam 1 --save model.json")
    rows = snugfit("predict model.json other.csv --explain --no-copy").rows
    assert [row["class"] for row in rows] == [row["prediction"] for row in rows]
    rows = snugfit("predict model.json other.csv --explain-class =1+1").rows
    assert {row["class"] for row in rows} == {inert("=1+1")}


def test_the_table_of_effects_lists_every_shape(snugfit):
    snugfit("fit data.csv --target y --shapes curve --interaction a,city --table effects=e.csv")
    with open("e.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    effects = sf.fit("data.csv", "y", shapes="curve", interactions=[("a", "city")]).effects()
    assert "a*city" in effects
    for name, effect in effects.items():
        written = [float(row["high"]) for row in rows if row["shape"] == name]
        assert written == pytest.approx(effect["high"])
    assert {row["at"] for row in rows if row["shape"] == "city"} == {"Oslo", "Lima", inert("=1+1")}


def test_a_wide_table_fits_45_lines_unless_the_details_are_asked_for(snugfit):
    rng = np.random.default_rng(0)
    wide = {f"column number {at}": rng.integers(0, 2 + at, 300) for at in range(40)}
    y = sum(wide.values()) + rng.normal(size=300)
    wide |= {f"kind {at}": rng.choice(list("abcdefghijklmnop"[: 2 + at]), 300) for at in range(14)}
    write_csv("wide.csv", wide | {"y": y})
    line = "fit wide.csv --target y --degree 1 --penalty lasso --save model.json"
    short, whole = (snugfit(line + more).out.splitlines() for more in ("", " --details"))
    assert len(short) <= 45 < len(whole)
    assert "For the rest: --details" in short
    assert short[1].startswith("Predictions of y are typically off by about")


def test_a_test_file_is_scored_and_chooses_nothing(snugfit):
    found = json.loads(snugfit("fit data.csv --target y --json --test other.csv").out)
    fit = sf.fit("data.csv", "y")
    assert found["lam"] == fit.lam
    errors = fit.predict("other.csv") - table(1, 30)["y"]
    assert found["test_error"] == pytest.approx(np.mean(errors**2))


def test_json_has_null_for_what_is_not_a_number(snugfit):
    out = snugfit("fit data.csv --target city --degree 1 --json --summary --curve").out
    found = json.loads(out, parse_constant=pytest.fail)
    assert len(found["coef"]["a"]) == len(found["classes"]) == 3
    assert "target_mean" not in found


@pytest.mark.parametrize("marker", ["-200", "-2e2", "-200,0"])
def test_a_negative_marker_is_no_option(snugfit, marker):
    write_csv("gaps.csv", table(0) | {"y": np.where(np.arange(80) < 7, -200, table(0)["y"])})
    out = snugfit(f"fit gaps.csv --missing {marker} --target y --degree 1 --json").out
    assert json.loads(out)["rows"] == 73


def test_the_result_fits_the_terminal_and_says_each_thing_once(snugfit):
    options = "--degree 1 --lam 1000,2000 --summary --test other.csv --details"
    run = snugfit(f"fit data.csv --target y {options}")
    assert run.err == ""
    assert max(map(len, run.out.splitlines())) <= 80
    for words in ("category, 3 levels", "Verdict:", "edge of the range", "stderr", "on 30 rows"):
        assert run.out.count(words) == 1


@pytest.mark.parametrize("route", ["csv", "streamed"])
def test_predict_writes_a_row_for_each_row(snugfit, route):
    snugfit("fit data.csv --target y --save model.json")
    new = table(2, 3000) | {"city": ["Paris", "=1+1", "oslo"] * 1000}
    write_csv("new.csv", new)
    with reading_route(route):
        run, model = snugfit("predict model.json new.csv --interval 0.8"), sf.load("model.json")
    found = [[float(row[name]) for name in ("prediction", "lower", "upper")] for row in run.rows]
    expected = np.column_stack([model.predict(new), model.predict_interval(new, 0.8)])
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert [float(row["a"]) for row in run.rows] == new["a"].tolist()
    assert [row["city"] for row in run.rows[:3]] == ["Paris", "'=1+1", "oslo"]
    assert run.err.count("In 1,000 rows, city has a level unseen") == 1


def test_predict_gives_classes_and_probabilities(snugfit):
    snugfit("fit labels.csv --target y --save model.json")
    rows, model = snugfit("predict model.json other.csv --no-copy").rows, sf.load("model.json")
    assert list(rows[0]) == ["prediction", "probability_@high", "probability_low"]
    expected = [{"@high": "'@high", "low": "low"}[v] for v in model.predict("other.csv")]
    assert [row["prediction"] for row in rows] == expected
    shares = [float(row["probability_low"]) for row in rows]
    assert shares == model.predict_proba("other.csv")[:, 1].tolist()


def test_predicting_its_own_output_repeats_no_name(snugfit):
    snugfit("fit data.csv --target y --degree 1 --save model.json")
    snugfit("predict model.json other.csv --output once.csv")
    assert list(snugfit("predict model.json once.csv").rows[0])[-2:] == [
        "prediction",
        "prediction_2",
    ]


def test_a_line_break_in_a_cell_starts_no_row(snugfit):
    snugfit("fit data.csv --target y --degree 1 --save model.json")
    write_csv("new.csv", table(2, 3) | {"remark": ["a\r=1", "b\n=2", 'c,"=3']})
    rows = snugfit("predict model.json new.csv --copy remark").rows
    assert [row["remark"].replace("\r", "\n") for row in rows] == ["a\n=1", "b\n=2", 'c,"=3']


def test_export_prints_the_models_own(snugfit):
    snugfit("fit data.csv --target y --degree 1 --save model.json")
    assert snugfit("export model.json --to sql").out == sf.load("model.json").export("sql")
    code = snugfit("export model.json --to c --name gauge --precision float").out
    assert code == sf.load("model.json").export("c", name="gauge", precision="float")


def test_pictures_and_tables_are_written(snugfit, tmp_path):
    outputs = "--plot curve=c.png --plot f.svg --animate degree=a.gif --report r.html"
    snugfit(f"fit data.csv --target y --degree 1,2 --lam 1 {outputs} --table curve=curve.csv")
    starts = {"c.png": b"\x89PNG", "f.svg": b"<?xml", "a.gif": b"GIF", "r.html": b"<!"}
    for name, start in (starts | {"curve.csv": b"degree,lam"}).items():
        assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv --target yy --save model.json", "Did you mean 'y'"),
        ("fit dta.csv --target y", "Did you mean data.csv"),
        ("fit data.csv --target y --degre 2", "did you mean --degree"),
        ("fit data.csv --target y --degree two", "--degree takes a whole number"),
        ("fit data.csv --target y --degree 1..999999999999", "a range of 1 to 100,000"),
        ("fit data.csv --target y --shapes curv", "line, curve, levels or cycle:PERIOD"),
        ("fit data.csv --target y --shapes a=cycle:-3", "a positive period"),
        ("fit data.csv --target y --shapes a=cycle", "a positive period"),
        ("fit data.csv --target y --shapes aa=curve", "Did you mean 'a'"),
        ("fit data.csv --target y --shapes city=curve", "city holds categories"),
        ("fit data.csv --target y --shapes curve --degree 2", "a given --degree"),
        ("fit data.csv --target y --shapes curve --shapes a=line", "Give --shapes once"),
        ("fit data.csv --target y --shapes a=curve --shapes a=line", "Give --shapes once"),
        ("fit data.csv --target y --interaction a", "two or three different columns"),
        ("fit data.csv --target y --interaction a,z", "'z'"),
        ("fit data.csv --target y --interaction a,b --no-interactions", "contradict"),
        ("predict model.json data.csv --explain-class 1", "three or more classes"),
        ("fit data.csv --target y --lam -1", "--lam must be"),
        ("fit data.csv --target y --penalty none --lam 1", "none does not take --lam"),
        ("fit data.csv --target y --groups w --time a", "different ways to validate"),
        ("fit data.csv --target y --degree 200", "pass --no-interactions"),
        ("fit data.csv --target y --save link.csv", "also an input"),
        ("fit d*.csv --target y --report ./data.csv", "also an input"),
        ("fit data.csv --target y --test other.csv --save other.csv", "also an input"),
        ("fit data.csv --target y --save new --report ./new", "another output"),
        ("fit data.csv --target nothing --save absent/model.json", "does not exist"),
        ("fit data.csv --target nothing --plot curv=c.png", "Did you mean 'curve'"),
        ("fit data.csv --target y --save model.json --plot cost=c.png", "--solver gradient"),
        ("fit data.csv --target y --save model.json --test labels.csv", "line 2"),
        ("predict model.json data.csv --output model.json", "also an input"),
        ("predict model.json data.csv --output link.csv", "also an input"),
        ("predict model.json data.csv --interval 90", "--interval must lie between 0 and 1"),
        ("predict model.json data.csv --output p.xlsx", "End its name in .csv"),
        ("predict model.json data.csv --output p.csv.GZ", "End its name in .csv"),
        ("export model.json --to excel --output f.xlsx", "End its name in .tsv"),
        ("fit data.csv --target y --table curve=c.parquet", "End its name in .csv"),
        ("fit data.csv --target y --report r.pdf", "End its name in .html"),
        ("fit data.csv --target y --save m.pkl", "End its name in .json"),
        ("predict model.json short.csv --output other.csv", "missing from this table"),
        ("predict data.csv model.json", "not a snugfit model file"),
        ("export model.json --to c --output model.json", "also an input"),
        ("export model.json --to sql --name f", "--name is for the C export"),
        ("export model.json --to c --name 2f --output f.c", "cannot name a C function"),
        ("export absent.json --to c", "no such file"),
        ("demo --output data.csv", "Cannot make the folder"),
    ],
)
def test_a_refusal_is_clear_and_changes_no_file(snugfit, tmp_path, line, message):
    sf.fit("data.csv", "y", degree=1).save("model.json")
    os.link("data.csv", "link.csv")
    write_csv("short.csv", {"a": [1, 2], "b": [3, 4]})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = snugfit(line)
    assert (bool(run.status), run.out, run.err.count("\n")) == (True, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("text", ["x,k\n1,a\n,\n\n5,b\n,\n", "x\n1\n\n5\n\n"])
def test_an_empty_row_gets_its_prediction(snugfit, tmp_path, text):
    x = np.arange(9.0)
    fit = sf.fit({"x": x, "y": 2 * x}, "y", degree=1, penalty=None)
    fit.save("model.json")
    (tmp_path / "new.csv").write_text(text)
    run = snugfit("predict model.json new.csv")
    assert [row["x"] for row in run.rows] == ["1", "", "5"]
    assert [float(row["prediction"]) for row in run.rows] == pytest.approx([2, 8, 10])
    with pytest.warns(sf.FitWarning, match="missing in 1 row"):
        assert fit.predict("new.csv") == pytest.approx([2, 8, 10])


def test_the_test_error_is_written_without_an_exponent(snugfit):
    write_csv("large.csv", table(0) | {"y": table(0)["y"] * 1e5})
    line = "fit large.csv --target y --degree 1 --test large.csv"
    error = json.loads(snugfit(f"{line} --json").out)["test_error"]
    assert f"{error:,.0f} (root {error**0.5:,.0f}), on" in snugfit(line).out


@pytest.fixture(params=["", "1"], ids=["buffered", "unbuffered"])
def long_output(request, snugfit, monkeypatch):
    """A command whose rows are one write, of more than a pipe holds."""
    monkeypatch.setenv("PYTHONUNBUFFERED", request.param)
    snugfit("fit data.csv --target y --degree 1 --save model.json")
    write_csv("long.csv", table(3, 5000))
    return [*PROGRAM, "predict", "model.json", "long.csv"]


def test_a_closed_pipe_ends_it_quietly(long_output):
    with subprocess.Popen(long_output, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # Once a row follows the header, the write is under way and cannot have ended.
        assert process.stdout.readline() != process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", cli.PIPE_CLOSED)


def test_output_that_is_cut_short_is_an_error(long_output):
    resource = pytest.importorskip("resource")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))}
    with open("out.csv", "w") as out:
        done = subprocess.run(long_output, stdout=out, stderr=subprocess.PIPE, check=False, **limit)
    assert (done.stderr, done.returncode) == (b"Error: File too large.\n", cli.REFUSED)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_has_no_traceback(tmp_path, sent):
    os.mkfifo(tmp_path / "pipe")
    command = [*PROGRAM, "fit", tmp_path / "pipe", "--target", "y"]
    # A test run in the background would pass on its own deafness to Ctrl-C.
    hear = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **hear) as process:
        with open(tmp_path / "pipe", "w"):
            process.send_signal(sent)
            assert process.wait() == cli.INTERRUPTED
        assert process.stderr.read() == b"Interrupted.\n"


def test_a_small_fit_from_standard_input_loads_nothing_heavy(snugfit, tmp_path):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "fit", "-", "--target", "y"]
    data = (tmp_path / "data.csv").read_text()
    done = subprocess.run(command, input=data, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Verdict:" in done.stdout
    assert loaded & {"numpy", "scipy", "numba", "matplotlib", "pandas", "polars"} == {"numpy"}


def test_only_compiling_is_said_off_a_terminal(capsys):
    with terminal.watching("Fitting"):
        for task in ("Fitting degrees", "Compiling the solver", "Compiling the solver"):
            report(task, 1, 2)
    assert capsys.readouterr() == ("", "Compiling the solver...\n")


def test_demo_prints_the_published_tables(snugfit, shared):
    answers = json.loads((shared / "data/lesson/answers.json").read_text())
    rows = [line.split() for line in snugfit("demo").out.splitlines() if line.startswith("  ")]
    rows = [row for row in rows if row[0][0].isdigit()]
    for row, answer in zip(rows, answers["by_order"] + answers["by_C"], strict=True):
        errors = answer["published"] or [answer["computed"][name] for name in ("e_in", "e_out")]
        assert float(row[0]) == answer.get("order", answer.get("C"))
        assert row[1:3] == [f"{error:.4f}" for error in errors]
    assert [row[0] for row in rows if row[-1] == "best"] == ["9", "200"]


def test_demo_writes_the_lesson(snugfit, tmp_path, monkeypatch):
    out = snugfit("demo --output new/lesson").out
    written = list((tmp_path / "new/lesson").iterdir())
    assert all(path.name in out and path.stat().st_size for path in written)
    assert {path.suffix for path in written} == {".csv", ".png", ".gif", ".html"}
    last = np.loadtxt(tmp_path / "new/lesson/solvers.csv", delimiter=",", skiprows=1)[-1]
    _, pseudo_inverse, descent, exact = last
    assert exact < 1e-9 < 0.05 < pseudo_inverse < descent
    assert "order 9 (degree 8)" in " ".join(out.split())
    monkeypatch.chdir("new/lesson")
    ran = snugfit(out.splitlines()[-1].replace("snugfit", ""))
    assert "y from x, on 30 rows" in ran.out
    assert "Warning" not in ran.out


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5)), min_size=1, max_size=4))
def test_lists_and_ranges_of_whole_numbers(spans):
    text = ",".join(f"{start}..{start + more}" for start, more in spans)
    expected = [value for start, more in spans for value in range(start, start + more + 1)]
    assert values.whole_numbers(text) == expected


@given(st.integers(-20, 20), st.integers(1, 9))
def test_a_range_of_penalties_passes_through_each_power_of_ten(start, decades):
    found = values.numbers(f"1e{start}..1e{start + decades}")
    assert found[::10] == [float(f"1e{power}") for power in range(start, start + decades + 1)]


@pytest.mark.parametrize("text", ["=1+1", " +A1", "-2+3", "@x", "\t=1", "-1e3*A1", "\uff1d1"])
def test_formulas_are_made_text(text):
    assert inert(text) == f"'{text}"


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_are_left_as_they_are(number):
    assert inert(repr(number)) == repr(number)


def test_each_reader_is_told_of_a_setting_in_their_own_spelling(snugfit, tmp_path):
    x = np.linspace(0, 1, 60)
    rows = [f"{a},{round(2 * a) + 1}" for a in x]
    (tmp_path / "grades.csv").write_text("\n".join(["x,use degree=2", *rows]))
    ran = snugfit("fit grades.csv --target 'use degree=2' --report grades.html")
    for text in " ".join(ran.out.split()), (tmp_path / "grades.html").read_text():
        assert "use --task classification." in text
        assert "use degree=2 takes only the values" in text  # A column's name is left alone.
    notes = sf.fit(tmp_path / "grades.csv", "use degree=2").notes
    assert any('use task="classification".' in note for note in notes)
    assert "--lam must be" in snugfit("fit data.csv --target y --lam -1").err
    with pytest.raises(sf.SnugfitError, match=r"^lam must be"):
        sf.Ridge(-1.0)


def test_columns_to_plot_need_a_plot_that_shows_them(snugfit):
    ran = snugfit("fit data.csv --target y --plot curve=curve.png --plot-columns a")
    assert ran.status == cli.MISUSED
    assert "--plot-columns needs a fit, boundary or shapes plot" in ran.err


def test_options_reach_the_plots_that_take_them(snugfit, tmp_path):
    fit = "fit data.csv --target y --columns a --degree 0..4 --lam 1 --steps 50"
    plots = "--plot compare=at.svg --plot cost=rates.svg --plot-at 0,1,2,4 --plot-rates 0.1,50"
    assert snugfit(f"{fit} {plots} --plot-over degree").status == 0
    assert (tmp_path / "at.svg").read_text().count('id="axes_') == 4
    assert "rate 50 diverges" in (tmp_path / "rates.svg").read_text()
    assert snugfit(f"{fit} --plot cost=split.svg --plot-split").status == 0
    assert "Cost = loss + penalty" in (tmp_path / "split.svg").read_text()
    assert "--plot-at needs a compare plot" in snugfit(f"{fit} --plot-at 0").err
    assert "--plot-at must list" in snugfit(f"{fit} --plot compare=at.svg --plot-at 9").err


@pytest.mark.parametrize(
    ("twice", "message"),
    [
        (
            "--target a",
            "--target takes one column, but was given 'y' and 'a'. Run the command once",
        ),
        ("--weights w --weights a", "--weights takes one column"),
        ("--test data.csv --test other.csv", "--test takes one file"),
    ],
)
def test_a_second_column_or_file_is_refused_and_not_dropped(snugfit, twice, message):
    ran = snugfit(f"fit data.csv --target y {twice}")
    assert (ran.status, ran.out) == (cli.MISUSED, "")
    assert message in ran.err


def test_validating_on_the_training_rows_draws_a_warning(snugfit, tmp_path):
    (tmp_path / "copy.csv").write_text((tmp_path / "data.csv").read_text())
    for name, count in ("data.csv", 1), ("copy.csv", 1), ("other.csv", 0):
        found = json.loads(snugfit(f"fit data.csv --target y --validate {name} --json").out)
        assert sum("--validate are the training rows" in v for v in found["warnings"]) == count


def test_a_long_run_collects_its_garbage():
    script = (
        "import gc, time; from snugfit import __main__ as program, cli; program.START_UP = 0\n"
        "def work():\n"
        "    while not gc.isenabled(): time.sleep(0.01)\n"
        "cli.main = work; program.main()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_monotone_bounds_a_slope_and_names_a_bad_direction(snugfit):
    run = snugfit("fit data.csv --target y --degree 1 --monotone a=Falling --save model.json")
    assert "falling with a raises the held-out error" in " ".join(run.out.split())
    model = sf.load("model.json")
    assert model.coef[model.terms.index("a")] == 0
    assert "COL=rising or COL=falling" in snugfit("fit data.csv --target y --monotone a=up").err
    both = snugfit("fit data.csv --target y --monotone a=rising --monotone a=falling")
    assert "both rising and falling" in both.err
