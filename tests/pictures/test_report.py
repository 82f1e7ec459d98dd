"""The report, as a real browser shows it."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import changed, opened, pixels
from rentals import rentals

import snugfit as sf
from snugfit.pictures.drawing.figures import plain_settings
from snugfit.pictures.drawing.svg import SvgRenderer
from snugfit.pictures.scenes.records import Axis, Chart, Line, Marker
from snugfit.pictures.scenes.report import report_of

SCRIPT, TEX, TAG = "<script>alert(1)</script>", "$a_b^$", '"><img src=x>'
# The width of A4 within the page's margins.
A4_PIXELS = 688
CUT_LABELS = """svgs => svgs.flatMap(svg => [...svg.querySelectorAll("text")].filter(text => {
        const [a, b] = [text, svg].map(element => element.getBoundingClientRect());
        return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) > 1;
    }).map(text => text.textContent))"""


def table():
    rng = np.random.default_rng(0)
    a, b, level = *rng.normal(size=(2, 1000)), rng.choice([TAG, "plain"], 1000)
    y = a**2 + b + (level == TAG) + rng.normal(size=1000)
    return pd.DataFrame({SCRIPT: a, TEX: b, "kind": level, "</title>": y})


def curve():
    return sf.fit(table()[[SCRIPT, "</title>"]], "</title>", degree=range(1, 9), penalty=None)


def boundary():
    rows = table()
    classes = np.digitize(rows["</title>"], [0.5, 2]).astype(str)
    return sf.fit(
        rows[[SCRIPT, TEX]], classes, degree=5, penalty=sf.Ridge(np.geomspace(1e3, 1e-4, 30))
    )


@pytest.fixture(scope="module")
def columns(tmp_path_factory):
    fit, path = sf.fit(table(), "</title>"), tmp_path_factory.mktemp("report") / "r.html"
    fit.report(path)
    return fit, path


@pytest.mark.parametrize("fitted", [curve, boundary])
def test_the_slider_redraws_the_fit(browser, tmp_path, fitted):
    fitted().report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 2e6
    with opened(browser, tmp_path / "r.html") as page:
        slider, picture = page.locator("input[type=range]"), page.locator("#animation svg").first
        start, chosen = slider.input_value(), pixels(picture)
        assert "(chosen)" in page.inner_text("output")
        slider.press("Home")
        assert changed(picture, chosen) > 500
        assert "(chosen)" not in page.inner_text("output")
        slider.fill(start)
        assert changed(picture, chosen) < 20


def test_the_verdict_comes_first_and_names_show_as_typed(browser, columns):
    fit, path = columns
    assert path.stat().st_size < 2e6
    with opened(browser, path) as page:
        text = page.inner_text("main")
        assert page.title().startswith("</title> from")
        assert text.index(fit.verdict.evidence) < text.index("slider") < text.index("Formula")
        assert all(note in text for note in fit.notes)
        for part in ("svg text", "td"):
            assert {SCRIPT, TEX} <= set(page.locator(part).all_text_contents())
        assert TAG in page.locator("svg text").all_text_contents()
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)


def test_the_glossary_is_that_of_the_manual(columns):
    manual = (Path(__file__).parents[2] / "docs/glossary.md").read_text("utf-8").split("## ")[1]
    page = columns[1].read_text("utf-8").partition('id="glossary"')[2]
    entries = re.findall("<dt>(.+)</dt><dd>(.+)</dd>", page)
    assert len(entries) > 10
    assert entries == re.findall(r"^\| (.+?) \| (.+) \|$", manual, re.MULTILINE)[2:]


def test_a_phone_need_not_scroll_sideways(browser, columns):
    with opened(browser, columns[1], width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert min(svg.bounding_box()["width"] for svg in page.locator("svg").all()) > 300


def test_the_formula_is_the_least_squares_line(browser, tmp_path):
    sf.fit([0, 1, 2, 3], [0.5, -2, -3, -5.5], degree=1, penalty=None).report(tmp_path / "r.html")
    with opened(browser, tmp_path / "r.html") as page:
        assert page.inner_text(".formula").strip() == "y = 0.35 − 1.9 × x0"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Reports of shapes, of a lasso with long names, and of a rare class."""
    folder, rows = tmp_path_factory.mktemp("reports"), rentals(1200)[0]
    long = rows.add_prefix("the_very_long_name_of_a_measured_")
    fits = {
        "shapes": sf.fit(rows, "riders"),
        "line": sf.fit(long, long.columns[-1], degree=1, penalty=None),
        "rare": sf.fit(rows.assign(riders=rows.riders > 14), "riders", degree=1, penalty="lasso"),
    }
    for name, fit in fits.items():
        fit.report(folder / f"{name}.html")
    return {name: (fit, folder / f"{name}.html") for name, fit in fits.items()}


def test_each_stop_says_whether_it_fits(browser, tmp_path):
    x = np.linspace(-1, 1, 30)
    y = np.sin(4 * x) + np.random.default_rng(0).normal(size=30) / 4
    sf.fit(x, y, degree=range(1, 20), penalty=None).report(tmp_path / "r.html")
    with opened(browser, tmp_path / "r.html") as page:
        slider = page.locator("#slider")
        assert slider.get_attribute("aria-valuetext").endswith("(chosen): fits")
        for key, text in ("Home", "degree 1: underfits"), ("End", "degree 19: overfits"):
            slider.press(key)
            assert slider.get_attribute("aria-valuetext") == text
            assert page.inner_text("output").lower().startswith(text.split()[-1])


@pytest.mark.parametrize("name", ["shapes", "line", "rare"])
def test_on_a_phone_the_slider_shares_a_screen_with_its_charts(browser, pages, name):
    with opened(browser, pages[name][1], width=390) as page:
        page.set_viewport_size({"width": 390, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        control, curve = page.locator(".control"), page.locator("#animation svg").last
        box = curve.bounding_box()
        assert box["y"] + box["height"] - control.bounding_box()["y"] <= 740
        slider = page.locator("#slider")
        place = slider.bounding_box()["y"] - control.bounding_box()["y"]
        for key in "Home", "End":
            slider.press(key)
            assert slider.bounding_box()["y"] - control.bounding_box()["y"] == place
        assert page.locator("svg").evaluate_all(CUT_LABELS) == []
        drawn = page.locator("svg").evaluate_all("svgs => svgs.map(svg => svg.textContent)")
        alone = [text for text in drawn if "held out" not in text]
        assert name == "rare" or len(set(alone)) == len(alone)


def test_the_ranking_comes_before_any_picture(browser, pages):
    for name, subject in ("shapes", "warmth"), ("line", pages["line"][0].importance()["column"][0]):
        with opened(browser, pages[name][1]) as page:
            assert page.locator("section").first.get_attribute("id") == "matters"
            assert page.locator(".ranking b").first.inner_text() == subject
            widths = [
                bar.bounding_box()["width"] for bar in page.locator(".bar span:visible").all()
            ]
            assert widths == sorted(widths, reverse=True)


def test_a_phone_shows_names_beside_their_numbers(browser, pages):
    with opened(browser, pages["line"][1], width=390) as page:
        cells = page.locator("#coefficients tbody tr").last.locator("td")
        for beside in cells.nth(1), cells.last:
            beside.scroll_into_view_if_needed()
            name, number = cells.first.bounding_box(), beside.bounding_box()
            assert 0 <= name["x"] < name["x"] + name["width"] <= number["x"] + 1
            assert number["x"] + number["width"] <= 390


@pytest.mark.parametrize("name", ["shapes", "line"])
def test_paper_holds_every_table_and_stays_light(browser, pages, name):
    with opened(browser, pages[name][1], width=A4_PIXELS) as page:
        page.emulate_media(media="print", color_scheme="dark")
        rights = "all => all.map(each => each.getBoundingClientRect().right)"
        assert max(page.locator("table, svg").evaluate_all(rights)) <= A4_PIXELS + 1
        assert np.median(pixels(page.locator("#matters"))) > 240


def test_a_dark_screen_gets_light_ink(browser, pages):
    with opened(browser, pages["line"][1]) as page:
        page.emulate_media(color_scheme="dark")
        picture = pixels(page.locator("#animation svg").first)
        assert np.median(picture) < 40
        assert (picture > 220).sum() > 500


def test_the_copied_formulas_predict(browser, pages, tmp_path):
    def copied(path):
        with opened(browser, path) as page:
            page.evaluate("() => { navigator.clipboard.writeText = async v => { self.got = v; }; }")
            page.click("#copy")
            assert page.inner_text("#copied") == "Copied."
            return page.evaluate("self.got")

    x = np.linspace(2, 60, 50)
    fit = sf.fit(x, np.sin(x / 8), degree=10, penalty=None)
    fit.report(tmp_path / "r.html")
    scope = {"x0": x}
    exec(copied(tmp_path / "r.html").replace("^", "**"), scope)
    np.testing.assert_allclose(scope["y"], fit.predict(x), atol=1e-4)
    assert copied(pages["shapes"][1]) == pages["shapes"][0].export("python")


def test_the_file_of_rows_is_not_overwritten(tmp_path):
    path, text = tmp_path / "rows.csv", "x,y\n1,2\n2,5\n4,7\n7,9\n"
    path.write_text(text)
    with pytest.raises(sf.SnugfitError, match="the rows were read from it"):
        sf.fit(path, "y").report(path)
    assert path.read_text() == text


def test_no_label_is_cut_off(browser, columns):
    with opened(browser, columns[1]) as page:
        assert page.locator("svg").evaluate_all(CUT_LABELS) == []


@pytest.mark.parametrize(("scale", "limits"), [("linear", (7e4, 5.2e5)), ("log", (0.5, 5e5))])
def test_long_numbers_do_not_run_into_each_other(browser, scale, limits):
    x, y = (Axis("price " * 9, scale, limits),) * 2
    page = browser.new_page()
    with plain_settings():
        page.set_content(SvgRenderer().svg_of(Chart(x, y, []), narrow=True))
    boxes = [text.bounding_box() for text in page.get_by_text("00").all()]
    row = [box for box in boxes if box["y"] == max(box["y"] for box in boxes)]
    assert len(row) > 1
    assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(row))


def test_a_notebook_keeps_names_from_html_and_from_mathjax(browser, columns):
    page = browser.new_page()
    page.set_content(columns[0]._repr_html_())
    text = page.locator("body > .mathjax_ignore.tex2jax_ignore").text_content()
    assert SCRIPT in text
    assert TEX in text


def test_a_chart_looks_the_same_whatever_was_drawn_before_it():
    def chart(scale, name):
        x, y = Axis(name, "log", (1, 9 * scale)), Axis(name * 9, limits=(-scale, scale))
        line = Line(np.array([1, scale]), np.zeros(2), 0, name, band=np.array([[0, 0], [1, 1]]))
        return Chart(x, y, [line])

    first, second, used = chart(1e6, "a long name "), chart(3, "b"), SvgRenderer()
    with plain_settings():
        assert used.svg_of(first, [[Marker(2.0, [0.0], moving=True)]]) != SvgRenderer().svg_of(
            second
        )
        assert used.svg_of(second) == SvgRenderer().svg_of(second)


@pytest.mark.parametrize(("slopes", "drawn"), [([3, 0, 0], []), ([3, 0, 2], ["x2"])])
def test_a_column_that_the_model_does_not_use_gets_no_flat_chart(slopes, drawn):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    fit = sf.fit(X, X @ slopes + rng.normal(size=200), degree=1, penalty=sf.Lasso([100, 200]))
    assert np.count_nonzero(fit.coef) == 1 + len(drawn)
    after = [scene for scene in report_of(fit._study).scenes if "column" in scene.title]
    assert [chart.x.label for scene in after for chart in scene.charts] == drawn
