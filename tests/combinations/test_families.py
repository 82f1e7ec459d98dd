"""Seeded draws of family, model, constraint, penalty, exposure, weights and validation together.

A line must reach the minimum of an objective that is written out here. A sum of shapes learns its
own penalties, so it is held to what any such minimum must satisfy.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import reference
from family_reference import REFERENCES, Reference
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit

import snugfit as sf
from snugfit.rows.reading import reading_route

FAMILIES = REFERENCES | {
    "gaussian": Reference("gaussian", lambda rng, s: rng.normal(s), lambda s, y: (s - y) ** 2 / 2),
    "classes": Reference(
        "auto",
        lambda rng, s: 1.0 * (rng.random(len(s)) < expit(s)),
        lambda s, y: np.logaddexp(0, s) - y * s,
        error_scale=1,
    ),
}
AXES = {
    "family": list(FAMILIES),
    "model": ["line", "line", "line", "default", "curves", "pair"],
    "penalty": ["none", "ridge", "lasso", "elastic-net", "group lasso", "group net"],
    "setting": ["fixed", "listed", "found"],
    "monotone": ["none", "true", "false"],
    "exposure": [False, True],
    "weights": ["none", "real", "counts"],
    "cv": ["auto", "pairs", "groups", "holdout"],
    "source": ["frame", "frame", "streamed"],
}
SEEDS = range(100)
ROWS, HELD_ROWS, GROUPS, LEVELS = 180, 60, 3, list("pqrs")
SIGNS = {"none": {}, "true": {"a": 1}, "false": {"a": -1, "b": -1}}


@dataclass(frozen=True)
class Draw:
    seed: int
    family: str
    model: str
    penalty: str
    setting: str
    monotone: str
    exposure: bool
    weights: str
    cv: str
    source: str

    @classmethod
    def of(cls, seed):
        rng = np.random.default_rng([seed, 7])
        draw = cls(seed, **{axis: each[rng.integers(len(each))] for axis, each in AXES.items()})
        draw = replace(draw, exposure=draw.exposure and FAMILIES[draw.family].exposed)
        return draw if draw.model == "line" else replace(draw, penalty="ridge", setting="found")

    @property
    def mix(self):
        return {"none": 0, "ridge": 0, "lasso": 1, "group lasso": 1}.get(self.penalty, 0.4)

    def data(self):
        """The training rows, and others. The target rises with a, and mostly falls with b."""
        rng, count = np.random.default_rng([self.seed, 8]), ROWS + HELD_ROWS
        a, b, level = rng.uniform(0, 4, count), rng.normal(0, 10, count), np.arange(count) % 4
        years = rng.uniform(0.3, 3, count) if self.exposure else np.ones(count)
        scores = np.tanh(2 * a - 4) - 0.03 * b * (1 + level % 2) + 0.5 * (level == 2)
        weights = {"real": rng.uniform(0.3, 3, count), "counts": rng.integers(1, 4, count)}
        frame = pd.DataFrame({"a": a, "b": b, "level": np.array(LEVELS)[level], "years": years})
        frame["y"] = FAMILIES[self.family].draw(rng, scores + np.log(years))
        frame["w"], frame["group"] = weights.get(self.weights, 1.0), np.arange(count) % GROUPS
        return frame[:ROWS], frame[ROWS:].assign(w=1.0)

    def chosen_penalty(self):
        lam = {"fixed": 3.0, "listed": [0.5, 3.0, 12.0], "found": None}[self.setting]
        by = "column" if self.penalty.startswith("group") else "term"
        if self.mix == 0:
            return None if self.penalty == "none" else sf.Ridge(lam)
        return sf.Lasso(lam, by=by) if self.mix == 1 else sf.ElasticNet(lam, self.mix, by=by)

    def fit(self, folder):
        train, held = self.data()
        words = {1: "rising", -1: "falling"}
        settings = {
            "line": {"degree": 1, "penalty": self.chosen_penalty()},
            "default": {},
            "curves": {"shapes": "curve", "interactions": False},
            "pair": {"shapes": {"a": "curve"}, "interactions": [("b", "level")]},
        }[self.model] | {
            "columns": ["a", "b", "level"],
            "family": FAMILIES[self.family].family,
            "monotone": {name: words[sign] for name, sign in SIGNS[self.monotone].items()} or None,
            "exposure": "years" if self.exposure else None,
            "weights": {"none": None, "real": "w", "counts": sf.Counts("w")}[self.weights],
            "cv": {
                "auto": "auto",
                "pairs": reference.interleaved_folds(ROWS, GROUPS),
                "groups": sf.Groups("group"),
                "holdout": sf.Holdout(held, held.y.to_numpy()),
            }[self.cv],
        }
        if self.source == "frame":
            return sf.fit(train, "y", **settings)
        train.to_parquet(path := folder / "rows.parquet")
        with reading_route("streamed", slice_cells=0, least_slice_rows=100):
            return sf.fit(path, "y", **settings)

    def scores(self, fit, frame):
        """The linear predictor, exposure included, from the predictions."""
        if self.family == "classes":
            return logit(fit.predict_proba(frame)[:, 1])
        link = (
            np.log if FAMILIES[self.family].exposed else logit if self.family == "share" else None
        )
        return (link or np.array)(fit.predict(frame))

    def losses(self, fit, scores, frame):
        return FAMILIES[self.family].loss(scores, frame.y.to_numpy(), **fit.family.settings)

    def error(self, fit, scores, frame):
        mean = np.average(self.losses(fit, scores, frame), weights=frame.w)
        return FAMILIES[self.family].error_scale * mean


class Line:
    """The objective of a draw's line, on standardised columns. The intercept comes first."""

    def __init__(self, draw, fit):
        self.draw, self.fit, self.rows = draw, fit, draw.data()[0]
        indicators = {f"level={each}": 1.0 * (self.rows.level == each) for each in LEVELS}
        X = self.rows.assign(**indicators)[list(fit.terms)].to_numpy()
        mean = np.average(X, axis=0, weights=self.rows.w)
        spread = np.average((X - mean) ** 2, axis=0, weights=self.rows.w) ** 0.5
        self.Z = np.column_stack([np.ones(ROWS), (X - mean) / spread])
        self.found = np.append(fit.intercept + mean @ fit.coef, fit.coef * spread)
        self.signs = np.array([0, *(SIGNS[draw.monotone].get(term, 0) for term in fit.terms)])
        names = [t.split("=")[0] if draw.penalty.startswith("group") else t for t in fit.terms]
        self.groups = np.unique(names, return_inverse=True)[1]

    def scores(self, coef):
        return self.Z @ coef + np.log(self.rows.years.to_numpy())

    def penalty(self, coef, rounding=0.0):
        """Its value at lam = 1, and its gradient. `rounding` smooths the corner at 0."""
        roots, mix, slopes = np.bincount(self.groups) ** 0.5, self.draw.mix, coef[1:]
        squares = np.bincount(self.groups, slopes**2)
        norms = np.sqrt(squares + rounding**2)
        pull = roots * (1 - mix + mix / np.maximum(norms, 1e-300))
        return roots @ ((1 - mix) * squares / 2 + mix * norms), np.append(
            0, pull[self.groups] * slopes
        )

    def objective(self, coef, weights, lam, rounding=0.0):
        scores, (penalty, pull) = self.scores(coef), self.penalty(coef, rounding)
        # Differences over a wider step also smooth the pinball loss.
        step = max(rounding, 1e-6) if self.draw.family == "quantile" else 1e-6
        down, here, up = (
            self.draw.losses(self.fit, scores + s, self.rows) for s in (-step, 0, step)
        )
        slopes = weights * (up - down) / (2 * step)
        return weights @ here + lam * penalty, slopes @ self.Z + lam * pull

    def solve(self, weights, lam):
        coef = np.zeros(len(self.signs))
        bounds = [{0: (None, None), 1: (0, None), -1: (None, 0)}[sign] for sign in self.signs]
        for rounding in 1e-2, 1e-5:
            given, options = (weights, lam, rounding), {"ftol": 1e-13, "maxiter": 150}
            coef = minimize(self.objective, coef, given, jac=True, bounds=bounds, options=options).x
        return coef

    def check(self):
        weights, lam = self.rows.w.to_numpy(), self.fit.lam
        assert (self.signs * self.found >= 0).all()
        ours, best = (
            self.objective(c, weights, lam)[0] for c in (self.found, self.solve(weights, lam))
        )
        assert best * (1 - 2e-3) <= ours <= best * (1 + 1e-7)

    def cv_error(self):
        weights, scores = self.rows.w.to_numpy(), np.empty(ROWS)
        for _, test in reference.interleaved_folds(ROWS, GROUPS):
            train = weights * ~np.isin(np.arange(ROWS), test)
            share = train.sum() / weights.sum() if self.draw.mix else 1
            scores[test] = self.scores(self.solve(train, share * self.fit.lam))[test]
        return self.draw.error(self.fit, scores, self.rows)


def check_directions(draw, fit, rows):
    """In every row, and far beyond the training range."""
    for name, sign in SIGNS[draw.monotone].items():
        values = np.linspace(-1.5, 1.5, 40) * rows[name].abs().max()
        sweep = rows[:8].loc[rows.index[:8].repeat(40)].assign(**{name: np.tile(values, 8)})
        assert (sign * np.diff(draw.scores(fit, sweep).reshape(8, 40)) > -1e-9).all()


def check_level(draw, fit, rows):
    """The intercept is free, so no shift of all the scores may lower the loss."""
    scores = draw.scores(fit, rows)
    errors = [draw.error(fit, scores + shift, rows) for shift in (0, -0.05, 0.05)]
    smoothed = draw.family == "quantile" and fit.kind == "shapes"
    assert errors[0] <= min(errors[1:]) * (1.01 if smoothed else 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_draw_is_at_its_minimum_and_reports_its_own_errors(seed, tmp_path):
    draw = Draw.of(seed)
    if draw.penalty.startswith("group") and draw.monotone != "none":
        with pytest.raises(sf.SnugfitError, match="does not go with by='column'"):
            draw.fit(tmp_path)
        draw = replace(draw, monotone="none")
    fit, (train, held) = draw.fit(tmp_path), draw.data()
    scores = draw.scores(fit, train)
    assert fit.train_error == pytest.approx(draw.error(fit, scores, train), rel=1e-4)
    if draw.cv == "holdout":
        expected = draw.error(fit, draw.scores(fit, held), held)
        assert fit.cv_error == pytest.approx(
            expected, rel=0.03 if draw.family == "quantile" else 1e-3
        )
    check_directions(draw, fit, held)
    check_level(draw, fit, train)
    assert_allclose(pd.DataFrame(fit.explain(train)).sum(axis=1), scores, atol=1e-8)
    fit.save(path := tmp_path / "model.json")
    assert_allclose(draw.scores(sf.load(path), held), draw.scores(fit, held), atol=1e-10)
    if draw.model == "line":
        (line := Line(draw, fit)).check()
        # A quantile's splits are fitted on a smoothed loss.
        if draw.cv in ("pairs", "groups") and draw.family != "quantile":
            assert fit.cv_error == pytest.approx(line.cv_error(), rel=2e-3)
    elif draw.source == "streamed":
        twin = replace(draw, source="frame").fit(tmp_path)
        assert_allclose(draw.scores(fit, held), draw.scores(twin, held), atol=1e-4)
    if seed % 4 == 0:
        assert f"Verdict: {fit.verdict}" in str(fit)


def test_the_draws_reach_every_value_of_every_option():
    for axis, values in AXES.items():
        assert {getattr(Draw.of(seed), axis) for seed in SEEDS} == set(values)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_reference_catches_a_penalty_that_is_too_large(family, tmp_path):
    draw = Draw(0, family, "line", "group net", "fixed", "none", False, "real", "auto", "frame")
    (line := Line(draw, fit := draw.fit(tmp_path))).check()
    fit.lam *= 3
    with pytest.raises(AssertionError):
        line.check()
