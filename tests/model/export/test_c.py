"""What the C export offers to small devices: float, a name, Horner's form, and NaN for NaN."""

import re

import engines
import numpy as np
import pytest
from fitted_models import CASES, case

import snugfit as sf


def sensor(degree=4, gaps=False):
    """Readings far from 0, whose raw powers would cancel most of a float's digits."""
    counts = np.linspace(3000, 4000, 60)
    celsius = 25 + 30 * np.sin((counts - 3000) / 500)
    counts[5] = np.nan if gaps else counts[5]
    return sf.fit({"counts": counts}, celsius, degree=degree, penalty=None).model


@pytest.mark.parametrize("degree", [1, 2, 4, 7, 14])
def test_float_keeps_five_digits(degree, tmp_path):
    sample = sensor(degree), {"counts": np.arange(3000.0, 4001, 50).tolist()}
    found, _ = engines.run_c(*sample, tmp_path, "float")
    engines.assert_agrees(sample, found, digits=5)
    assert "double" not in sample[0].export("c", precision="float")
    with pytest.raises(AssertionError):
        engines.assert_agrees(sample, found, digits=10)


@pytest.mark.parametrize("name", ["hostile", "markers", "large shapes", "1,034 terms"])
def test_float_serves_classes_categories_and_tables(name, tmp_path):
    engines.assert_agrees(case(name), *engines.run_c(*case(name), tmp_path, "float"), digits=4)


def test_float_is_refused_where_it_would_be_wrong():
    seconds = 1.7e9 + np.arange(50.0)
    narrow = sf.fit({"clock": seconds}, np.arange(50) / 7, degree=1).model
    for model, column in (narrow, "clock"), (case("shapes").model, "sold"):
        with pytest.raises(sf.SnugfitError, match=f"too few digits.*'{column}'.*double"):
            model.export("c", precision="float")
    with pytest.raises(sf.SnugfitError, match="beyond a float"):
        sf.fit([1, 2, 4], [1e50, 2e50, 4e50], degree=1, penalty=None).export("c", precision="float")


@pytest.mark.parametrize("name", CASES)
def test_there_is_no_pow(name):
    assert "pow" not in case(name).model.export("c")


def test_a_quartic_takes_four_multiplications():
    formula = sensor().export("c").partition("const double prediction")[2]
    assert formula.count("*") == 4
    assert len(re.findall(r"\w+ \* \(", formula)) == 3


@pytest.mark.parametrize("precision", ["double", "float"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_nan_gives_nan_unless_training_had_gaps(gaps, precision, tmp_path):
    sample = sensor(gaps=gaps), {"counts": [None, 3500.0]}
    found, _ = engines.run_c(*sample, tmp_path, precision)
    expected = sample[0].predict(sample[1])
    expected[0] = expected[0] if gaps else np.nan
    np.testing.assert_allclose(np.array(found, float), expected, rtol=1e-5)


def test_a_nan_gives_no_class_and_infinity_reads_no_table_out_of_bounds(tmp_path):
    model, rows = case("shapes, three classes")
    rows = {name: values[:2] for name, values in rows.items()}
    rows["area"][0], rows["angle"][1] = None, 1e308
    rows["sold"][1] = 1.7e308
    labels, probabilities = engines.run_c(model, rows, tmp_path)
    assert labels[0] == "none"
    assert np.isnan(np.array(probabilities[0], float)).all()


def test_named_models_share_a_file(tmp_path):
    first, second = (case(f"shapes, {n} classes").model for n in ("two", "three"))
    source = first.export("c", name="approve") + second.export("c", name="grade")
    source += sensor().export("c", name="celsius", precision="float")
    given = '(double[]){50, 30, 1.7e9, 0, 2, 90}, (const char *[]){"Oslo", "yes"}'
    calls = f'printf("%s %s", APPROVE_CLASSES[approve({given})], GRADE_CLASSES[grade({given})]);'
    calls += 'printf(" %.1f", (double)celsius((float[]){3500}));'
    row = [[50], [30], ["Oslo"], [True], ["2023-11-14 22:13:20"], ["00:00"], [2], [90]]
    row = dict(zip(first.encoding.columns, row, strict=True))
    expected = f"{first.predict(row)[0]} {second.predict(row)[0]} 50.2"
    assert engines.c_output(source, calls, tmp_path) == expected


@pytest.mark.parametrize("name", ["x", "text", "prediction", "probabilities", "level", "Fold"])
def test_a_name_may_be_one_that_the_code_uses_itself(name, tmp_path):
    source = case("shapes, two classes").model.export("c", name=name)
    assert engines.c_output(source, f'printf("%s", {name.upper()}_CLASSES[1]);', tmp_path) == "yes"


@pytest.mark.parametrize(
    ("language", "options", "message"),
    [
        ("c", {"name": "f(); evil"}, "cannot name a C function"),
        ("c", {"name": ""}, "cannot name"),
        ("c", {"name": 3}, "cannot name"),
        ("c", {"name": "größe"}, "cannot name"),
        ("c", {"name": "double"}, "C itself uses"),
        ("c", {"name": "logf"}, "C itself uses"),
        ("c", {"precision": "flaot"}, "Did you mean 'float'"),
        ("sql", {"precision": "float"}, "precision is for the C export"),
        ("python", {"name": "f"}, "name is for the C export"),
    ],
)
def test_bad_options_are_named(language, options, message):
    with pytest.raises(sf.SnugfitError, match=message):
        case("line").model.export(language, **options)
