"""Score components that are not in the model by how well they would explain its residuals.

For a term z, the residuals r give the score Σ z·r and its variance Σ z²·r². Taking the terms as
independent, a component's gain in log evidence follows in closed form for any prior variance. The
variance is the sandwich one, so a few wild residuals cannot pass for structure.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.components import BANDS, Component, product
from snugfit.terms.shapes.predictor import Predictor
from snugfit.terms.shapes.table import MANY_SETS, spread_each

# Prior variances are tried that give a component's strongest term these ratios of signal to noise.
RATIOS = 10.0 ** np.arange(-1, 6.1, 0.5)
# New interactions are screened by this many modes of a predictor, and this many terms of a pair.
SCREENED_MODES, SCREENED_PAIR_TERMS = 5, 8
# A table may have this many cells.
MAX_CELLS = 4_000


class Offer(NamedTuple):
    """A candidate component, its predicted gain in log evidence, and its best prior variance."""

    component: Component
    gain: float
    variance: float


class Screen:
    """Scores candidate components against the residuals of one fit."""

    def __init__(self, fit: Posterior) -> None:
        objective = fit.objective
        self.fit, self.sample = fit, objective.sample
        self._by_cell: dict[Axis, Floats] = {}
        slopes = objective.family.gradient(fit.point.mean, self.sample.block.y) * objective.weights
        expected = fit.hessian.weights / self.sample.chances
        observed = slopes**2 / fit.dispersion
        # The expected and the observed variances agree if the model is right. Their mean is more
        # stable.
        noise = (expected + observed) / 2 * fit.dispersion
        unit = float(np.sqrt(noise.mean())) or 1.0
        self.residuals = (slopes / unit).astype(self.sample.type)
        self.noise = (noise / unit**2).astype(self.sample.type)
        # A term's information about its coefficient, for each unit of its score's variance.
        self.information = (fit.hessian.weights.sum() / self.noise.sum(dtype=float) / unit) ** 2

    @cached_property
    def _amounts(self) -> Floats:
        """The residuals and then the noise, laid out as `spread_each` reads them."""
        amounts = np.vstack([self.residuals, self.noise])
        return amounts if len(amounts) < MANY_SETS else np.asfortranarray(amounts, float)

    def _gains(self, scores: Floats, noise: Floats, spectra: Floats) -> tuple[Floats, Floats]:
        """The best gain and variance of each candidate, from (candidates, outputs, terms)."""
        chi_squared, strength = scores**2 / (noise + 1e-30), noise * spectra
        top = strength.max(axis=(1, 2)) + 1e-30
        signal = RATIOS[:, None, None, None].astype(strength.dtype) * (
            strength / top[:, None, None]
        )
        gains = (chi_squared * signal / (1 + signal) - np.log1p(signal)).sum(axis=(2, 3)) / 2
        return gains.max(axis=0), RATIOS[gains.argmax(axis=0)] / top / self.information

    def _crossed(self, left: Floats, right: Floats) -> tuple[Floats, Floats]:
        """The scores and variances, (outputs, left, right), of products of two sets of terms."""
        squares = left**2
        others = squares if right is left else right**2
        scores = np.array([(left * own) @ right.T for own in self.residuals])
        return scores, np.array([(squares * own) @ others.T for own in self.noise])

    def _scores(self, component: Component) -> tuple[Floats, Floats, Floats]:
        """Its terms' scores and their variances, (outputs, terms), and their prior variances."""
        sample, spectrum = self.sample, component.scale**2
        if len(component.modes) == 1:
            # Summing the residuals by cell first spares making the terms.
            (axis,), vectors = component.axes, component.modes[0].vectors[component.picks[0]]
            if axis not in self._by_cell:
                sums = spread_each(sample.corners(axis), self._amounts, axis.cells)
                self._by_cell[axis] = sums.reshape(2, -1, axis.cells)
            residuals, noise = self._by_cell[axis]
            return residuals @ vectors.T, noise @ (vectors**2).T, spectrum
        if len(component.modes) == 2:
            pairs = zip(component.modes, component.picks, strict=True)
            sides = [sample.values(modes, at.max() + 1) for modes, at in pairs]
            scores, noise = self._crossed(*sides)
            return scores[:, *component.picks], noise[:, *component.picks], spectrum
        terms = sample.terms([component], after=sample.constant[:0])
        return self.residuals @ terms.T, self.noise @ (terms**2).T, np.ones(len(terms))

    def offers(self, components: Sequence[Component]) -> Iterator[Offer]:
        by_width: dict[int, list[Component]] = {}
        for component in components:
            by_width.setdefault(component.width, []).append(component)
        for alike in by_width.values():
            scores, noise, spectra = map(np.array, zip(*map(self._scores, alike), strict=True))
            gains, variances = self._gains(scores, noise, spectra[:, None])
            yield from map(Offer, alike, gains.tolist(), variances.tolist())

    def _first_modes(self, predictors: Sequence[Predictor], most: int) -> tuple[Floats, Floats]:
        """(predictors · most, rows), and their variances (predictors, most). Any lacking are 0."""
        values = np.zeros((len(predictors), most, len(self.sample.numbers)), self.sample.type)
        spectra = np.zeros((len(predictors), most))
        for predictor, own, spectrum in zip(predictors, values, spectra, strict=True):
            modes = predictor.modes("coarse")
            size = min(len(modes.spectrum), most)
            own[:size], spectrum[:size] = self.sample.values(modes, size), modes.spectrum[:size]
        return values.reshape(-1, values.shape[-1]), spectra

    def best_products(self, predictors: Sequence[Predictor]) -> Floats:
        """For each predictor, the most log likelihood that a plain product with another adds."""
        broadest = self._first_modes(predictors, 1)[0]
        scores, noise = self._crossed(broadest, broadest)
        gains = (scores**2 / (noise + 1e-30)).max(axis=0) / 2
        np.fill_diagonal(gains, 0)
        return gains.max(axis=1)

    def interactions(
        self,
        predictors: Sequence[Predictor],
        pairs: Sequence[Component],
        known: Collection[object],
        most: int,
    ) -> list[Offer]:
        """The `most` promising new pairs of these predictors, and triples that extend these pairs.

        known : the keys of components that are not new.
        """
        count, (flat, spectra) = len(predictors), self._first_modes(predictors, SCREENED_MODES)
        stems: list[tuple[Predictor, ...]] = [(predictor,) for predictor in predictors]
        found = [self._extended(flat, flat, spectra, spectra, BANDS[2][0].flatness)]
        if pairs:
            left = np.zeros((len(pairs), SCREENED_PAIR_TERMS, flat.shape[1]), self.sample.type)
            shares = np.zeros(left.shape[:2])
            for at, pair in enumerate(pairs):
                picks = pair.picks[:, :SCREENED_PAIR_TERMS]
                one, other = (
                    self.sample.values(m, p.max() + 1)[p]
                    for m, p in zip(pair.modes, picks, strict=True)
                )
                left[at, : picks.shape[1]] = one * other
                shares[at, : picks.shape[1]] = (
                    pair.modes[0].spectrum[picks[0]] * pair.modes[1].spectrum[picks[1]]
                )
            stems += [pair.predictors for pair in pairs]
            found.append(
                self._extended(
                    left.reshape(-1, flat.shape[1]), flat, shares, spectra, BANDS[3][0].flatness
                )
            )
        gains, variances = np.hstack(found)
        offers: dict[object, Offer] = {}
        for at in np.argsort(-gains, kind="stable").tolist():
            if len(offers) >= most:
                break
            stem, last = stems[at // count], predictors[at % count]
            component = None if last in stem else product([*stem, last])
            if (
                component
                and component.key not in known
                and component.key not in offers
                and is_small(component)
            ):
                offers[component.key] = Offer(component, float(gains[at]), float(variances[at]))
        return list(offers.values())

    def _extended(
        self,
        left: Floats,
        right: Floats,
        left_spectra: Floats,
        right_spectra: Floats,
        flatness: float,
    ) -> Floats:
        """(2, stems · predictors): the gain and variance of each stem times each predictor."""
        shape = len(self.residuals), *left_spectra.shape, *right_spectra.shape
        scores, noise = (
            each.reshape(shape).transpose(1, 3, 0, 2, 4).reshape(shape[1] * shape[3], shape[0], -1)
            for each in self._crossed(left, right)
        )
        spectra = (left_spectra[:, None, :, None] * right_spectra[None, :, None, :]) ** flatness
        spectra = spectra.reshape(len(scores), 1, -1)
        spectra /= spectra.sum(axis=2, keepdims=True)
        return np.array(self._gains(scores, noise, spectra.astype(noise.dtype)))


def is_small(component: Component) -> bool:
    """Whether its table is of a size that can be drawn and exported."""
    return bool(np.prod([axis.cells for axis in component.axes]) <= MAX_CELLS)
