"""The plots of shapes, and of columns that are tied, rare or have many levels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from numpy.testing import assert_allclose
from PIL import Image
from rentals import rentals

import snugfit as sf


@pytest.fixture(scope="module")
def shapes():
    return sf.fit(rentals()[0], "riders")


def ticks(ax):
    return [tick.get_text() for tick in ax.get_xticklabels()]


def mesh(ax):
    (found,) = [each for each in ax.collections if isinstance(each, QuadMesh)]
    corners = found.get_coordinates()
    middles = (corners[1:, 1:] + corners[:-1, :-1]) / 2
    return middles[..., 0], middles[..., 1], found.get_array().reshape(middles.shape[:2])


def test_a_curve_is_drawn_with_its_band_and_the_strongest_comes_first(shapes):
    ax, effect = shapes.plot().axes[0], shapes.effects()["warmth"]
    assert ax.get_title() == "warmth"
    assert_allclose(ax.lines[1].get_xydata().T, [effect["warmth"], effect["effect"]])
    outline = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(outline) == {*effect["low"], *effect["high"]}


def test_a_date_names_all_its_shapes_and_weekdays_keep_their_order(shapes):
    week = shapes.plot("shapes", columns="weekday(day)").axes[0]
    assert ticks(week)[::3] == ["Monday", "Thursday", "Sunday"]
    assert ticks(shapes.plot("shapes", columns=["season(day)"]).axes[0])[:2] == ["Jan", "Mar"]
    with pytest.raises(sf.SnugfitError, match="Did you mean 'warmth'"):
        shapes.plot("shapes", columns=["warmt"])


def test_a_map_shows_what_explain_gives_and_is_blank_without_rows():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 1500))
    a, b = a[a + b < 0.7], b[a + b < 0.7]
    y = 4 * a * b + rng.normal(size=len(a))
    fit = sf.fit({"a": a, "b": b}, y, interactions=[("a", "b")])
    ax = fit.plot("shapes", columns="a*b").axes[0]
    across, up, values = mesh(ax)
    rows = {ax.get_xlabel(): across[~values.mask], ax.get_ylabel(): up[~values.mask]}
    assert_allclose(values.compressed(), fit.explain(rows)["a*b"], atol=1e-9)
    assert values.mask[across + up > 1.6].all()
    assert not values.mask[across + up < 0.4].any()


def test_a_triple_is_two_maps_that_differ():
    rng = np.random.default_rng(0)
    (a, b), side = rng.uniform(-1, 1, (2, 800)), rng.choice(["left", "right"], 800)
    y = 4 * a * b * np.where(side == "left", 1, -1) + rng.normal(size=800)
    fit = sf.fit({"a": a, "b": b, "side": side}, y, interactions=[("a", "b", "side")])
    left, right = fit.plot("shapes", columns="a*b*side").axes[:2]
    assert "side = left" in " ".join(left.texts[0].get_text().split())
    assert mesh(left)[2][-8, -8] > 1
    assert mesh(right)[2][-8, -8] < -1


@pytest.mark.parametrize(
    ("kind", "options"), [("shapes", {"shapes": "curve"}), ("fit", {"degree": 1})]
)
def test_levels_are_in_their_natural_order_or_by_effect_and_no_large_one_is_hidden(kind, options):
    rng = np.random.default_rng(0)
    hour, shop = rng.integers(0, 24, 3000), rng.integers(0, 100, 3000)
    shop[:12] = 100
    names = np.array([f"{chr(97 + at // 26)}{chr(97 + at % 26)}x" for at in range(101)])
    y = np.sin(hour) + np.cos(shop) + 9 * (shop == 100) + rng.normal(size=3000)
    table = {"hour": [f"{at}h" for at in hour], "shop": names[shop]}
    hours, shops = sf.fit(table, y, **options).plot(kind, columns=["hour", "shop"]).axes
    assert ticks(hours) == [f"{at}h" for at in range(24)]
    assert ticks(shops)[-1] == names[100]
    assert (np.diff(shops.lines[-1].get_ydata()) >= 0).all()


@pytest.mark.parametrize(
    "options", [{"degree": 1, "penalty": None}, {"degree": 2}, {"degree": 3}, {}]
)
def test_correlated_columns_keep_to_the_targets_range_and_their_rank(shared, options):
    table = pd.read_csv(shared / "data/arena/energy.csv")
    fit = sf.fit(table, "heating_load", **options)
    for ax in fit.plot("fit", columns=table.columns[:-1]).axes:
        assert 0 < ax.lines[-1].get_ydata().min() <= ax.lines[-1].get_ydata().max() < 50
    shares = pd.DataFrame(fit.importance()).set_index("column").share
    assert shares["glazing"] > 0.04 > 0.01 > shares["orientation"]


def test_a_rare_class_is_not_drawn_on_the_floor():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = rng.random(4000) < 1 / (1 + np.exp(4.5 - 2 * X[:, 0] - 0.3 * X[:, 1]))
    for ax in sf.fit(X, y, degree=1).plot().axes:
        assert ax.lines[-1].get_ydata().max() > 0.3 * ax.get_ylim()[1]


def test_the_error_against_the_degree_keeps_to_one_kind_of_terms():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 3))
    fit = sf.fit(X, 3 * X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 300))
    assert fit.degree == 2
    assert (fit.curve["family"] == "powers").any()
    degrees, errors = fit.plot("curve", over="degree").axes[0].lines[1].get_xydata().T
    assert errors[degrees >= 2].max() < 1.3 * fit.cv_error


@pytest.mark.parametrize(
    "options",
    [
        {"family": sf.Quantile(0.9), "shapes": "curve"},
        {"degree": 0},
        {"degree": 1},
        {"cv": sf.Groups("dock"), "shapes": {"hour": "levels"}, "interactions": [("day", "sky")]},
    ],
)
def test_a_table_of_mixed_columns_gets_its_report(tmp_path, options):
    fit = sf.fit(rentals(200)[0], "riders", **options)
    fit.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert fit.overview.headline in page
    assert "is left out" not in page


def test_shapes_are_animated_along_the_dial(tmp_path):
    fit = sf.fit(rentals(300)[0], "riders", shapes="curve", interactions=False)
    fit.animate(tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == len(fit.curve)
    with pytest.raises(sf.SnugfitError, match="can be shown over 'lam'"):
        fit.animate(tmp_path / "b.gif", "degree")
