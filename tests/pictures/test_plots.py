"""What each plot draws is read back from its figure and compared with other sources."""

import io
import re
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from rentals import rentals
from scipy import sparse
from sklearn.inspection import partial_dependence
from sklearn.linear_model import Lasso

import snugfit as sf

KINDS = (
    "fit shapes boundary curve map compare path learning bias-variance residuals calibration cost"
)


def wave(rows=40):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(-1, 1, rows))
    return x, np.sin(4 * x) + 0.25 * rng.normal(size=rows)


def plane(rows=150, columns=4):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns)) * np.arange(1, columns + 1)
    return X, 3 * X[:, 0] - X[:, 1] + rng.normal(size=rows)


def disc(rows=150):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, 2))
    return X, (X**2).sum(axis=1) + 0.4 * rng.normal(size=rows) < 1.4


def line(ax, label):
    return next(each.get_xydata().T for each in ax.lines if each.get_label().startswith(label))


def fitted_line(ax):
    return ax.lines[-1].get_xydata().T


def test_fit_shows_the_least_squares_polynomial_over_both_sets_of_rows():
    x, y = wave()
    ax = sf.fit(x, y, degree=5, penalty=None, cv=sf.Holdout(x / 2, y + 1)).plot().axes[0]
    grid, drawn = fitted_line(ax)
    np.testing.assert_allclose(drawn, np.polyval(np.polyfit(x, y, 5), grid), atol=1e-9)
    np.testing.assert_array_equal(line(ax, "training"), [x, y])
    np.testing.assert_array_equal(line(ax, "held-out"), [x / 2, y + 1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_effects_are_partial_dependence_and_come_strongest_first(form):
    X, y = plane(rows=24)
    axes = sf.fit(form(X), y, degree=1, penalty=sf.Lasso(2.4), standardize=False).plot().axes
    assert [ax.get_xlabel() for ax in axes[:2]] == ["x0", "x1"]
    grid, drawn = fitted_line(axes[1])
    peer = Lasso(alpha=0.1, tol=1e-12).fit(X, y)
    expected = partial_dependence(peer, X, [1], custom_values={1: grid})["average"][0]
    np.testing.assert_allclose(drawn, expected, atol=1e-6)


def test_categories_dates_and_gaps_are_shown_as_the_user_knows_them():
    rng = np.random.default_rng(3)
    city, size = rng.choice(["Bergen", "Oslo", "Tromsø"], 90), rng.normal(size=90)
    price = 10 * (city == "Oslo") + size + np.arange(90) / 30
    size[:10] = np.nan
    day = pd.date_range("2021-03-01", periods=90)
    table = pd.DataFrame({"city": city, "size": size, "day": day, "price": price})
    fit = sf.fit(table, "price", degree=1, penalty=None)
    cities, sizes, days = fit.plot(columns=["city", "size", "day"]).axes
    assert [tick.get_text() for tick in cities.get_xticklabels()] == ["Tromsø", "Bergen", "Oslo"]
    effect = fitted_line(cities)[1]
    np.testing.assert_allclose(effect - effect[0], [0, 0, 10], atol=0.3)
    np.testing.assert_array_equal(sizes.lines[0].get_xdata(), size[10:])
    np.testing.assert_array_equal(days.lines[0].get_xdata(), day.to_numpy())


def test_the_boundary_lies_where_both_classes_are_equally_likely():
    fit = sf.fit(*disc(), degree=2)
    contours = [each for each in fit.plot().axes[0].collections if isinstance(each, ContourSet)]
    (border,) = [each.get_paths()[0].vertices for each in contours if not each.filled]
    np.testing.assert_allclose(fit.predict_proba(border), 0.5, atol=0.01)
    assert np.abs(fit.predict_proba(border[:, ::-1]) - 0.5).max() > 0.01


def test_the_curve_is_in_order_marks_the_choice_and_turns_logarithmic():
    x, y = wave()
    fit = sf.fit(x, y, degree=[20, 1, 5, 3, 12], penalty=None)
    ax, order = fit.plot("curve").axes[0], np.argsort(fit.curve["degree"])
    degrees, errors = line(ax, "training")
    assert degrees.tolist() == [1, 3, 5, 12, 20]
    assert errors[2] == pytest.approx(np.mean((np.polyval(np.polyfit(x, y, 5), x) - y) ** 2))
    np.testing.assert_array_equal(line(ax, "validation")[1], fit.curve["cv_error"][order])
    assert line(ax, "chosen").ravel().tolist() == [fit.degree, fit.cv_error]
    assert ax.get_yscale() == "log"


def test_a_fixed_fit_is_shown_among_other_penalties_of_its_own_scale():
    X, y = plane()
    options = {"degree": 1, "standardize": False}
    lams, errors = line(sf.fit(X, y, penalty=sf.Ridge(7), **options).plot("curve").axes[0], "valid")
    assert lams.min() < 7 < lams.max()
    np.testing.assert_allclose(
        errors, sf.fit(X, y, penalty=sf.Ridge(lams), **options).curve["cv_error"]
    )


def test_a_fit_stays_on_the_curve_however_its_error_explodes():
    fit = sf.fit(*wave(), degree=30, penalty=None)
    low, high = fit.plot("curve").axes[0].get_ylim()
    assert 1e6 * low < fit.cv_error < high


def test_a_penalty_of_zero_has_a_place_on_the_log_scale():
    ax = sf.fit(*plane(), degree=1, penalty=sf.Ridge([0, 1, 100])).plot("curve").axes[0]
    names = dict(zip(ax.get_xticks(), ax.get_xticklabels(), strict=True))
    assert names[line(ax, "validation")[0][-1]].get_text() == "0"


def test_the_map_gives_each_degree_its_own_penalties():
    fit = sf.fit(*wave(), degree=[1, 4, 7])
    curve = fit.curve
    for degree, strip in zip([1, 4, 7], fit.plot("map").axes[0].collections, strict=True):
        own, edges = curve["degree"] == degree, strip.get_coordinates()[0, :, 0]
        np.testing.assert_allclose(np.sqrt(edges[1:] * edges[:-1]), curve["lam"][own])
        assert strip.get_array().min() == pytest.approx(curve["cv_error"][own].min())


def test_compare_calls_fits_only_what_their_errors_bear_out():
    def titles(x, y):
        fit = sf.fit(x, y, degree=range(1, 15), penalty=None)
        return [ax.get_title() for ax in fit.plot("compare").axes]

    assert titles(*wave()) == ["Underfit", "Good", "Overfit"]
    assert "Overfit" not in titles(*wave(rows=20_000))


def test_compare_makes_a_fixed_fit_the_example_of_its_fault():
    x, y = wave()
    ax = sf.fit(x, y, degree=1, penalty=None).plot("compare").axes[0]
    grid, drawn = fitted_line(ax)
    assert ax.get_title() == "Underfit"
    np.testing.assert_allclose(drawn, np.polyval(np.polyfit(x, y, 1), grid))


@pytest.mark.parametrize("degrees", [[5], [2, 1], [14, 1, 3, 5, 12], range(1, 15)])
def test_compare_shows_any_number_of_named_fits(degrees):
    x, y = wave()
    fit = sf.fit(x, y, degree=range(1, 15), penalty=None)
    errors = fit.curve["cv_error"]
    for degree, ax in zip(sorted(degrees), fit.plot("compare", at=degrees).axes, strict=True):
        grid, drawn = fitted_line(ax)
        np.testing.assert_allclose(drawn, np.polyval(np.polyfit(x, y, degree), grid), atol=1e-6)
        fault = "Underfit" if degree < fit.degree else "Overfit"
        assert ax.get_title() == (fault if errors[degree - 1] > 1.05 * errors.min() else "Good")
    assert fit.plot("compare", at=degrees, ax=Figure().subplots()).axes[0].has_data()


def test_a_holdout_at_the_training_x_keeps_a_linear_scale_a_legible_example_and_a_caveat():
    x, rng = np.linspace(-1, 1, 25), np.random.default_rng(0)
    y, other = np.sin(4 * x) + rng.normal(0, 0.3, (2, 25))

    def fitted(held_x):
        return sf.fit(x, y, degree=range(1, 25), penalty=None, cv=sf.Holdout(held_x, other))

    def words(figure):
        return " ".join(text.get_text() for ax in figure.axes for text in ax.texts)

    assert fitted(x).plot("curve").axes[0].get_yscale() == "linear"
    figure = fitted(x).plot("compare")
    assert figure.axes[2].get_title() == "Overfit"
    assert int(re.findall(r"degree (\d+)", words(figure))[-1]) < 19
    assert "same x" in words(figure)
    assert "same x" not in words(fitted(0.99 * x).plot("compare"))


def test_paths_are_coefficients_times_their_terms_spread_whatever_the_basis():
    x, y = wave()
    fit = sf.fit(x, y, degree=5, penalty=sf.Ridge([1, 0.01]), standardize=False)
    powers = x[:, None] ** np.arange(1, 6)
    centred = powers - powers.mean(axis=0)
    coef = np.linalg.solve(centred.T @ centred + np.eye(5), centred.T @ y)
    drawn = line(fit.plot("path").axes[0], "x0^3")
    assert drawn[:, 0] == pytest.approx([1, coef[2] * powers[:, 2].std()])


def test_residuals_are_of_rows_left_out():
    x, y = wave()
    drawn = fitted_line(sf.fit(x, y, degree=3, penalty=None).plot("residuals").axes[0])
    alone = [np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 3), x[i]) for i in range(40)]
    np.testing.assert_allclose(drawn, [alone, y - alone], atol=1e-9)


def test_calibration_tells_true_probabilities_from_shrunken_ones():
    rng = np.random.default_rng(4)
    x = rng.normal(size=8000)
    y = rng.random(8000) < 1 / (1 + np.exp(-2 * x))

    def gap(lam):
        ax = sf.fit(x, y, degree=1, penalty=sf.Ridge(lam)).plot("calibration").axes[0]
        return np.abs(np.diff(line(ax, "held-out"), axis=0)).max()

    assert gap(0.01) < 0.06
    assert gap(5000) > 0.2


def test_cost_is_the_history():
    fit = sf.fit(*wave(), degree=3, penalty=None, solver=sf.GradientDescent(steps=400))
    np.testing.assert_array_equal(fitted_line(fit.plot("cost").axes[0]), [range(401), fit.history])


def textbook_descent(x, y, lam, rate, steps):
    """(steps + 1, 2): the loss and the penalty of a cubic in raw powers."""
    X, coef, parts = np.vander(x, 4, increasing=True), np.zeros(4), []
    shrunk = lam * np.array([0, 1, 1, 1]) / len(y)
    for _ in range(steps + 1):
        parts.append([np.mean((X @ coef - y) ** 2) / 2, shrunk @ coef**2 / 2])
        coef = coef - rate * (X.T @ (X @ coef - y) / len(y) + shrunk * coef)
    return np.array(parts)


def descent_fit(steps=60):
    solver = sf.GradientDescent(0.5, steps)
    return sf.fit(*wave(), degree=3, standardize=False, penalty=sf.Ridge(2), solver=solver)


def test_the_cost_splits_into_loss_and_penalty():
    ax, expected = (
        descent_fit().plot("cost", split=True).axes[0],
        textbook_descent(*wave(), 2, 0.5, 60),
    )
    np.testing.assert_allclose(line(ax, "loss")[1], expected[:, 0])
    np.testing.assert_allclose(line(ax, "penalty")[1], expected[:, 1])


def test_each_rate_has_its_own_descent_even_one_that_diverges():
    ax = descent_fit().plot("cost", rates=[0.01, 1, 3]).axes[0]
    assert [each.get_label() for each in ax.lines] == ["rate 0.01", "rate 1", "rate 3 diverges"]
    for rate, each in zip([0.01, 1, 3], ax.lines, strict=True):
        drawn = each.get_ydata()[:-1]
        expected = textbook_descent(*wave(), 2, rate, 60).sum(axis=1)
        np.testing.assert_allclose(drawn, expected[: len(drawn)])
    assert drawn[-1] > ax.get_ylim()[1] > drawn[0]


def test_a_rate_that_overflows_is_drawn_and_bad_rates_are_refused():
    fit = descent_fit(steps=5000)
    figure = fit.plot("cost", rates=[0.5, 1e200])
    figure.draw_without_rendering()
    assert figure.axes[0].lines[1].get_label().endswith("diverges")
    for rates in [0], [-1], range(1, 10), "fast":
        with pytest.raises(sf.SnugfitError, match="rates must"):
            fit.plot("cost", rates=rates)


def test_many_rows_are_sampled_and_the_plot_says_so():
    ax = sf.fit(*wave(rows=200_000), degree=5, penalty=None).plot().axes[0]
    assert len(ax.lines[0].get_xdata()) == 4000
    assert "4,000 of the 200,000 rows" in ax.texts[0].get_text()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e12, 0), (0.01, 1e6), (3e4, 0)])
def test_each_tick_says_its_whole_value(scale, shift):
    x, y = wave()
    ax = sf.fit(x, shift + scale * y, degree=3, penalty=None).plot().axes[0]
    plain = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")
    texts = [re.sub("(?:×|^)10(?=[⁻⁰¹²³⁴-⁹])", "e", t.get_text()) for t in ax.get_yticklabels()]
    said = [float(re.sub("^e", "1e", text).translate(plain)) for text in texts]
    np.testing.assert_allclose(said, ax.get_yticks(), rtol=0, atol=1e-6 * scale)


FITS = {
    "default": lambda: sf.fit(*plane()),
    "shapes": lambda: sf.fit(rentals(300)[0], "riders", shapes={"hour": sf.Cycle(24)}),
    "shapes of classes": lambda: sf.fit(rentals(300)[0], "dock", shapes="curve", cv=3),
    "subset": lambda: sf.fit(*plane(), degree=1, penalty="subset", cv=sf.TimeOrder()),
    "wide": lambda: sf.fit(*plane(20, 60), degree=1, cv=sf.Groups(np.arange(20) // 2)),
    "constant": lambda: sf.fit(wave()[0], np.ones(40)),
    "classes": lambda: sf.fit(
        disc()[0],
        disc()[0].argmax(axis=1) + disc()[1],
        task="classification",
        degree=1,
        penalty=sf.Ridge(1),
    ),
}


@pytest.mark.parametrize("name", FITS)
def test_every_kind_draws_on_a_given_axes_or_names_those_that_do(name):
    fit, drawn, refusals = FITS[name](), [], []
    for kind in KINDS.split():
        figure = Figure()
        ax = figure.add_subplot()
        try:
            assert fit.plot(kind, ax=ax) is figure
        except sf.SnugfitError as refusal:
            refusals.append(str(refusal).partition("suit this model are")[2])
            continue
        figure.draw_without_rendering()
        assert all([ax.get_xlabel(), ax.get_ylabel(), ax.has_data()])
        drawn.append(kind)
    assert len(drawn) >= 7
    assert [[kind for kind in KINDS.split() if repr(kind) in text] for text in refusals] == [
        drawn
    ] * len(refusals)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "curv"}, "Did you mean 'curve'"),
        ({"kind": "boundary"}, "needs classes.*'residuals'"),
        ({"kind": "fit", "colour": "red"}, "no option 'colour'. It takes 'columns'"),
        ({"columns": ["x9"]}, "no input column 'x9'"),
        ({"kind": "curve", "over": "rows"}, "over 'lam' and 'degree'"),
        ({"kind": "curve", "over": np.arange(3)}, "over 'lam' and 'degree'"),
        ({"kind": "compare", "over": pd.Series(["lam", "degree"])}, "over 'lam' and 'degree'"),
        ({"columns": np.ones((2, 2))}, "no input column array"),
        ({"kind": "compare", "at": [1, 2, 99]}, "must list values of lam that were tried"),
        ({"kind": "compare", "at": [1] * 61}, "the limit is 60"),
        ({"ax": "left"}, "ax must be a Matplotlib Axes"),
        ({"ax": Figure().subplots(2)}, "4 panels, but ax lists 2"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(*plane(), degree=1, penalty=sf.Ridge([1, 2, 3])).plot(**arguments)


@pytest.mark.parametrize("kind", ["fit", "path", "residuals", "compare"])
def test_names_are_never_read_as_tex(kind):
    X, y = plane(columns=2)
    levels = np.where(X[:, 1] > 0, "$b^$", "<i>")
    table = pd.DataFrame({"$a_b^$": X[:, 0], "_<script>": levels, "$y_$": y})
    svg = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        sf.fit(table, "$y_$", degree=1).plot(kind).savefig(svg, format="svg")
    expected = {
        "fit": ["$a_b^$", "_&lt;script&gt;", "$b^$"],
        "path": ["$a_b^$", "_&lt;script&gt;="],
    }
    assert all(name in svg.getvalue() for name in expected.get(kind, ["predicted $y_$"]))


def test_no_display_no_pyplot_and_no_change_of_settings(tmp_path):
    program = """if True:
        import sys, matplotlib, snugfit
        matplotlib.rcParams.update({"text.color": "red", "svg.fonttype": "path"})
        before = dict(dict.items(matplotlib.rcParams))
        fit = snugfit.fit(range(9), [0, 2, 1, 4, 3, 7, 5, 9, 8], degree=[1, 2], penalty=None)
        assert fit.plot()._repr_png_().startswith(b"\\x89PNG")
        fit.animate("a.gif")
        fit.report("r.html")
        assert dict(dict.items(matplotlib.rcParams)) == before
        assert "matplotlib.pyplot" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_columns_may_be_any_collection_of_names():
    X, y = plane()
    frame = pd.DataFrame(X, columns=list("abcd"))
    axes = sf.fit(frame, y, degree=1).plot(columns=frame.columns[2:]).axes
    assert [ax.get_xlabel() for ax in axes] == ["c", "d"]


def test_classes_that_differ_in_their_seventh_digit_keep_their_names():
    X, inside = disc()
    ax = sf.fit(X, 1234567.0 + inside, task="classification", degree=2).plot().axes[0]
    assert [text.get_text() for text in ax.get_legend().texts] == ["y = 1234567", "y = 1234568"]


def test_a_class_is_not_drawn_as_likely_where_it_has_no_rows():
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 3, 600)
    X = size[:, None] + rng.normal(0, 0.1, (600, 3))
    labels = np.array(["small", "middle", "large"])[size.astype(int)]
    ax = sf.fit(X, labels, degree=1).plot("fit", columns="x0").axes[0]
    curves = [line.get_ydata() for line in ax.lines if line.get_linestyle() == "-"]
    large, _, small = curves
    assert small[0] > 0.95
    assert large[-1] > 0.95
