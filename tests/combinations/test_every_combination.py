"""Seeded draws of every option together, against a plain reference and against themselves."""

from dataclasses import replace

import numpy as np
import pytest
from combinations.draws import AXES, Draw, from_names, in_kind, predictions
from combinations.plain import Plain
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import snugfit as sf

SEEDS = range(72)
CLOSE = {"rtol": 2e-4, "atol": 2e-4}


def is_slow(draw):
    """Whether the reference would take seconds to validate it."""
    many_subsets = draw.penalty == "subset" and draw.top_degree > 1
    return draw.cv == "loo" and bool(draw.classes or draw.mix or many_subsets)


def mean_error(fit, rows):
    predicted = predictions(fit, rows.X)
    if fit.classes is None:
        return np.average((predicted[:, 0] - rows.y) ** 2, weights=rows.w)
    own = np.maximum(predicted[np.arange(len(rows.y)), rows.y], 1e-300)
    return np.average(-np.log(own), weights=rows.w)


def check_against_reference(draw, fit):
    train, held = draw.data()
    plain, count = Plain.of(draw, train, held, fit), len(train.y)
    local_search = draw.penalty == "subset" and draw.classes
    if local_search:
        plain = plain.only(1 + np.flatnonzero(np.atleast_2d(fit.coef).any(axis=0)))
    coef = plain.solve()
    assert_allclose(fit.train_error, np.average(plain.errors(coef), weights=plain.w), rtol=1e-4)
    assert_allclose(predictions(fit, held.X), plain.predictions(coef)[count:], **CLOSE)
    if draw.penalty == "budget" and fit.lam:
        spent = (plain.l2 @ coef**2).sum() / fit.lam
        assert np.isclose(spent, draw.chosen_penalty().budget, rtol=1e-3).any()
    if (splits := draw.splits(train.w)) and not (local_search or is_slow(draw)):
        assert_allclose(fit.cv_error, plain.cv_error(splits), rtol=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_draw_agrees_with_the_reference_or_is_refused_for_cause(seed, tmp_path):
    draw = Draw.of(seed)
    if draw.refusal:
        with pytest.raises(sf.SnugfitError, match=draw.refusal):
            draw.fit(tmp_path)
        return
    fit, (train, held) = draw.fit(tmp_path), draw.data()
    used = train.X[train.w > 0]
    assert_allclose(from_names(fit, used), predictions(fit, used), atol=1e-8)
    assert_allclose(fit.train_error, mean_error(fit, train), rtol=1e-6)
    if draw.cv == "holdout":
        assert_allclose(fit.cv_error, mean_error(fit, held), rtol=1e-3)
    in_own_kind = in_kind(draw.kind, held.X, tmp_path)
    assert_allclose(predictions(fit, in_own_kind), predictions(fit, held.X), atol=1e-10)
    if draw.penalty == "subset" and draw.setting == "fixed":
        assert fit.size == 2
    curved = any("clip" in term or "log" in term for term in fit.terms)
    if not curved:
        check_against_reference(draw, fit)
    # The default search keeps sparse input linear.
    if draw.kind != "array" and (draw.kind, draw.degree) != ("sparse", "auto"):
        twin = replace(draw, kind="array").fit()
        assert_allclose(predictions(fit, held.X), predictions(twin, held.X), atol=1e-5)
        assert_allclose(fit.cv_error, twin.cv_error, rtol=1e-5)


def test_the_draws_reach_every_value_of_every_option():
    draws = [draw for draw in map(Draw.of, SEEDS) if not draw.refusal]
    for axis, values in AXES.items():
        assert {getattr(draw, axis) for draw in draws} == set(values)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic-net"])
@pytest.mark.parametrize("classes", [0, 3])
def test_the_reference_catches_a_doubled_penalty(penalty, classes):
    draw = Draw(0, classes, penalty, "fixed", "pairs", "real", "none", "array", 2, True, True)
    fit = draw.fit()
    fit.lam *= 2
    with pytest.raises(AssertionError):
        check_against_reference(draw, fit)


def moved(draw, change):
    """The held rows' predictions, and the validation error, with every X changed alike."""
    train, held = (replace(rows, X=change(rows.X)) for rows in draw.data())
    fit = draw.fit(data=(train, held))
    return np.append(predictions(fit, held.X), fit.cv_error)


def plain_draw(seed, **fixed):
    """One in three is of the default search."""
    default = {"degree": "auto", "setting": "found"} if seed % 3 == 0 else {"degree": seed % 3}
    return Draw.of(seed, kind="array", factors="none", **default | fixed)


@pytest.mark.parametrize("seed", range(1000, 1018))
def test_the_order_of_columns_does_not_matter(seed):
    draw = plain_draw(seed)
    assert_allclose(moved(draw, np.fliplr), moved(draw, np.array), **CLOSE)


@pytest.mark.parametrize("seed", range(2000, 2018))
def test_units_do_not_matter_when_standardising(seed):
    draw = plain_draw(seed, standardize=True)
    units = np.array([3e-9, 7e11, 0.1])[: draw.inputs]
    assert_allclose(moved(draw, units.__mul__), moved(draw, np.array), **CLOSE)


@pytest.mark.parametrize("seed", range(3001, 3013))
def test_the_number_of_threads_does_not_matter(seed):
    draw, results = plain_draw(seed), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            results.append(moved(draw, np.array))
    assert_allclose(*results, rtol=1e-10, atol=1e-12)
