"""The report, as a real browser shows it."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from browsing import changed, opened, pixels

import snugfit as sf
from snugfit.pictures.drawing.figures import plain_settings
from snugfit.pictures.drawing.svg import SvgRenderer
from snugfit.pictures.scenes.records import Axis, Chart, Line, Marker

SCRIPT, TEX, TAG = "<script>alert(1)</script>", "$a_b^$", '"><img src=x>'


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


def test_a_phone_need_not_scroll_sideways(browser, columns):
    with opened(browser, columns[1], width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert min(svg.bounding_box()["width"] for svg in page.locator("svg").all()) > 300


def test_the_formula_is_the_least_squares_line(browser, tmp_path):
    sf.fit([0, 1, 2, 3], [0.5, -2, -3, -5.5], degree=1, penalty=None).report(tmp_path / "r.html")
    with opened(browser, tmp_path / "r.html") as page:
        assert page.inner_text(".formula").strip() == "y = 0.35 − 1.9 × x0"


def test_the_file_of_rows_is_not_overwritten(tmp_path):
    path, text = tmp_path / "rows.csv", "x,y\n1,2\n2,5\n4,7\n7,9\n"
    path.write_text(text)
    with pytest.raises(sf.SnugfitError, match="the rows were read from it"):
        sf.fit(path, "y").report(path)
    assert path.read_text() == text


def test_no_label_is_cut_off(browser, columns):
    outside = """svgs => svgs.flatMap(svg => [...svg.querySelectorAll("text")].filter(text => {
        const [a, b] = [text, svg].map(element => element.getBoundingClientRect());
        return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) > 1;
    }).map(text => text.textContent))"""
    with opened(browser, columns[1]) as page:
        assert page.locator("svg").evaluate_all(outside) == []


def test_long_numbers_do_not_run_into_each_other(browser):
    x, y = (Axis("price " * 9, limits=(7e4, 5.2e5)),) * 2
    page = browser.new_page()
    with plain_settings():
        page.set_content(SvgRenderer().svg_of(Chart(x, y, []), narrow=True))
    boxes = [text.bounding_box() for text in page.get_by_text(",000").all()]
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
