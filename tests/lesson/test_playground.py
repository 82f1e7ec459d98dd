"""The playground, as a real browser shows it, against plain NumPy fits."""

import json
import re

import numpy as np
import pytest
from browsing import changed, opened, pixels

from snugfit.lesson import playground
from snugfit.lesson.playground import DEGREES, DRAWS, LAMS, NOISES, ROWS

STOPS = {"degree": DEGREES, "lam": LAMS, "noise": NOISES, "rows": ROWS}
SETTINGS = [(0, 0, 0.3, 20), (1, 10, 1, 200), (5, 0, 0.3, 30), (15, 0, 0.5, 16), (12, 1e-3, 0, 50)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("lesson") / "playground.html"
    playground.write_playground(path)
    return path


def plain_fits(degree, lam, noise, rows, grid):
    """Each sample's y, and its ridge fit at the rows and on the grid. The signs come in pairs."""
    x, draws = np.linspace(-1, 1, rows), np.random.default_rng(rows).normal(size=(DRAWS, rows))
    y = np.sin(4 * x + 0.5) + noise * np.vstack([draws, -draws])
    X, penalty = np.vander(x, degree + 1, increasing=True), lam**0.5 * np.eye(degree + 1)[1:]
    coef = np.linalg.lstsq(np.vstack([X, penalty]), np.pad(y.T, [(0, degree), (0, 0)]))[0]
    return y, (X @ coef).T, (np.vander(grid, degree + 1, increasing=True) @ coef).T


def plain_errors(degree, lam, noise, rows):
    grid = np.linspace(-1, 1, 8001)[1::2]
    y, fitted, curves = plain_fits(degree, lam, noise, rows, grid)
    truth = np.sin(4 * grid + 0.5)
    return {
        "training": np.mean((fitted - y) ** 2),
        "test": np.mean((curves - truth) ** 2) + noise**2,
        "bias": np.mean((curves.mean(axis=0) - truth) ** 2),
        "variance": curves.var(axis=0).mean(),
    }


def slide(page, *values):
    for (name, stops), value in zip(STOPS.items(), values, strict=True):
        page.fill(f"#{name}", str(stops.index(value)))


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_errors_are_those_of_plain_refits(path, setting):
    data = json.loads(re.search(r'application/json">(.*?)</script>', path.read_text())[1])
    degree, lam, noise, rows = map(tuple.index, STOPS.values(), setting)
    stored = data["samples"][rows]["errors"][degree][lam][noise]
    assert stored == pytest.approx(list(plain_errors(*setting).values()), rel=2e-3, abs=2e-6)


def test_the_page_draws_the_fit_and_writes_its_errors(browser, path):
    def heights(page, kind):
        pairs = page.get_attribute(f"#fit .{kind}", "points").split()
        return np.array([pair.split(",")[1] for pair in pairs], float)

    with opened(browser, path) as page:
        for setting in SETTINGS:
            slide(page, *setting)
            for name, error in plain_errors(*setting).items():
                assert float(page.inner_text(f"#{name}")) == pytest.approx(
                    error, rel=0.01, abs=6e-4
                )
            grid = np.linspace(-1, 1, len(heights(page, "truth")))
            to_y = np.polyfit(heights(page, "truth"), np.sin(4 * grid + 0.5), 1)
            expected = plain_fits(*setting, grid)[2][0]
            drawn = np.polyval(to_y, heights(page, "fitted"))
            np.testing.assert_allclose(drawn, expected, atol=0.01, rtol=1e-3)
            assert page.locator("#fit circle").count() == setting[-1]
            assert page.locator("#fit .fan").count() == DRAWS - 1


def test_the_things_to_try_come_out_as_the_page_says(browser, path):
    expected = [
        ((1, 0, 0.3, 20), "Underfit."),
        ((15, 0, 0.3, 20), "Overfit."),
        ((15, 1e-3, 0.3, 100), "Good."),
        ((15, 100, 0.3, 20), "Underfit."),
        ((15, 0, 0.3, 200), "Good."),
        ((1, 0, 0.3, 200), "Underfit."),
    ]
    with opened(browser, path) as page:
        for setting, word in expected:
            slide(page, *setting)
            assert page.inner_text("#verdict b") == word
        assert page.get_attribute("#rows", "aria-valuetext") == "200"
        before = pixels(page.locator("#fit"))
        page.click("#another")
        assert changed(page.locator("#fit"), before) > 500


def test_a_phone_shows_the_sliders_and_both_charts_at_once(browser, path):
    assert path.stat().st_size < 1e6
    with opened(browser, path, width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        board = page.locator(".board").bounding_box()
        assert board["height"] < 780
