"""What the lesson's pictures show."""

import numpy as np
import pytest

from snugfit.lesson import examples
from snugfit.lesson.point_scenes import cures
from snugfit.lesson.points import Lesson


@pytest.mark.parametrize(
    ("setting", "best", "panels"),
    [("order", "order 9 (degree 8)", 3), ("C", "C = 200 (lam 0.005)", 5)],
)
def test_the_pictures_use_the_tables_words_and_numbers(setting, best, panels):
    cure = cures(Lesson())[setting]
    chart, scene = cure.error_chart(), cure.side_by_side()
    _, test, marker = chart.layers
    assert (chart.y.scale, test.label, marker.label) == ("linear", "test error", f"best: {best}")
    np.testing.assert_array_equal(test.x, cure.table[setting][:10])
    assert len(scene.charts) == panels
    assert "same x" in scene.note
    for panel in scene.charts:
        training, held, curve = panel.layers
        error = np.mean((np.interp(training.x, curve.x, curve.y) - held.y) ** 2)
        assert float(panel.note.split()[-1]) == pytest.approx(error, abs=2e-3)
        assert (panel.title == "Best") == panel.note.startswith(best)


def test_the_penalised_quartic_is_nearly_the_parabola():
    houses = examples.houses()
    _, parabola, quartic, penalised, *_ = (c.layers[1] for c in examples.house_scene().charts)
    expected = np.polyval(np.polyfit(houses["size"], houses["price"], 2), parabola.x)
    np.testing.assert_allclose(parabola.y, expected)
    assert np.abs(penalised.y - expected).max() < 2 < 100 < np.abs(quartic.y - expected).max()


def test_only_the_largest_rate_diverges():
    lines = examples.house_descent().plot("cost", rates=examples.RATES).axes[0].lines
    assert ["diverges" in line.get_label() for line in lines] == [False, False, False, True]


@pytest.mark.parametrize(("panel", "norm"), [(0, 2), (1, 1)], ids=["circle", "diamond"])
def test_the_last_ring_touches_the_budget_at_the_fit(panel, norm):
    *rings, _, _, _, marked = examples.budget_scene().charts[panel].layers
    best, ring = np.append(marked.x, marked.y), np.column_stack(rings[-1][:2])
    sizes = np.linalg.norm(ring, norm, axis=1)
    assert np.linalg.norm(best, norm) == pytest.approx(1, abs=1e-5)
    assert sizes.min() == pytest.approx(1, abs=0.02)
    assert np.linalg.norm(ring[sizes.argmin()] - best) < 0.05
    assert (best[0] == 0) == (norm == 1)
