import numpy as np
import pytest
from PIL import Image, ImageSequence

import snugfit as sf

X = np.linspace(-1, 1, 30)
Y = np.sin(4 * X) + np.random.default_rng(0).normal(size=30) / 4


def frames(fit, path, over=None):
    """The left half of each, below the caption: the fit over its rows."""
    fit.animate(path, over)
    with Image.open(path) as gif:
        stills = [np.asarray(still.convert("L"), float) for still in ImageSequence.Iterator(gif)]
    return [still[80:, : still.shape[1] // 2] for still in stills]


@pytest.mark.parametrize(
    ("options", "over", "count"),
    [
        ({"degree": range(1, 8), "penalty": None}, None, 7),
        ({"degree": [2, 5], "penalty": sf.Ridge([1, 0.1, 0])}, "degree", 2),
        ({"degree": [2, 5], "penalty": sf.Ridge([1, 0.1, 0])}, "lam", 3),
        # These fits are the same to the pixel, and two of the penalties are too.
        ({"degree": 1, "penalty": sf.Ridge([1e-9, 1e-9, 1e-10, 1e-11])}, "lam", 4),
        ({"degree": 4, "penalty": sf.Subset([1, 2, 3])}, "size", 3),
        ({"degree": 2, "penalty": None, "solver": sf.GradientDescent(steps=5)}, None, 6),
    ],
)
def test_a_frame_for_each_candidate(tmp_path, options, over, count):
    assert len(frames(sf.fit(X, Y, **options), tmp_path / "a.gif", over)) == count


def test_each_frame_shows_its_own_fit_alone_from_the_simplest(tmp_path):
    fit = sf.fit(X, Y, degree=[5, 0], penalty=None)
    flat, wavy = ((still < 40).sum(axis=1).max() for still in frames(fit, tmp_path / "a.gif"))
    # The constant is one long black row of pixels, of which nothing is left in the next frame.
    assert flat > 300
    assert wavy < 100


def test_a_long_descent_of_a_boundary_is_thinned(tmp_path):
    points = np.random.default_rng(1).normal(size=(60, 2))
    solver = sf.GradientDescent(steps=2000)
    fit = sf.fit(
        points, points[:, 0] > points[:, 1] ** 2, degree=2, penalty=sf.Ridge(1), solver=solver
    )
    stills = frames(fit, tmp_path / "a.gif", "step")
    assert len(stills) == 48
    assert np.abs(stills[0] - stills[-1]).mean() > 5


@pytest.mark.parametrize(
    ("name", "over", "message"),
    [
        ("a.gif", "step", "Only gradient descent has steps.*'degree' and 'lam'"),
        ("a.gif", np.arange(3), "cannot be shown over array"),
        ("a.gif", "order", "cannot be shown over 'order'"),
        ("a.mp4", None, r"end .* with \.gif"),
        ("absent/a.gif", None, "does not exist"),
    ],
)
def test_refusals_write_nothing(tmp_path, name, over, message):
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(X, Y, degree=[1, 2]).animate(tmp_path / name, over)
    assert not list(tmp_path.iterdir())
