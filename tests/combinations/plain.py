"""A slow, plain fit for every loss and penalty, which shares no code with snugfit."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import reference
from combinations.draws import Rows, chances
from scipy.optimize import minimize


@dataclass(frozen=True)
class Plain:
    """Σ w·loss + Σ (l2·b²/2 + l1·|b|) on the columns of Z, or the best `size` of those."""

    Z: np.ndarray
    y: np.ndarray
    w: np.ndarray
    classes: int
    l1: np.ndarray
    l2: np.ndarray
    size: int | None = None
    kept: tuple = ()

    @classmethod
    def of(cls, draw, train: Rows, held: Rows, fit):
        """The problem at the degree and penalty that `fit` chose. Held rows have no weight."""
        X, y = np.vstack([train.X, held.X]), np.append(train.y, held.y)
        w = np.append(train.w, 0 * held.w)
        factors = draw.term_factors(fit.degree)
        Z, l1, l2 = reference.terms(
            X, w, fit.degree, draw.standardize, draw.intercept, factors, draw.constant_factor
        )
        plain = cls(Z, y, w, draw.classes, fit.lam * draw.mix * l1, fit.lam * (1 - draw.mix) * l2)
        if draw.penalty != "subset":
            return plain
        return replace(plain, size=fit.size, kept=(1,) * (draw.names_x0 and fit.degree > 0))

    def errors(self, coef):
        """Each row's squared error or log loss."""
        scores = self.Z @ coef
        return reference.log_losses(scores, self.y) if self.classes else (scores.T[0] - self.y) ** 2

    def predictions(self, coef):
        return chances(self.Z @ coef) if self.classes else self.Z @ coef

    def solve(self):
        """(columns, outputs)."""
        if self.size is not None:
            others = [at for at in range(1, self.Z.shape[1]) if at not in self.kept]
            subsets = combinations(others, self.size - len(self.kept))
            fits = [self.only([*self.kept, *subset]).solve() for subset in subsets]
            return min(fits, key=lambda coef: self.w @ self.errors(coef))
        if self.l1.any():
            return self._with_l1()
        if self.classes:
            return reference.logistic(self.Z, self.y, self.w, self.l2, self.classes)
        return reference.ridge(self.Z, self.y, self.w, self.l2)[:, None]

    def only(self, columns):
        used = np.isin(np.arange(self.Z.shape[1]), [0, *columns])
        return replace(self, Z=self.Z * used, size=None)

    def _with_l1(self):
        """Each coefficient is the difference of two that are not negative, which is smooth."""
        outputs = self.classes if self.classes > 2 else 1
        targets = np.eye(self.classes)[self.y] if self.classes else self.y[:, None]
        l1, l2 = self.l1[:, None], self.l2[:, None]

        def objective(flat):
            up, down = flat.reshape(2, -1, outputs)
            coef = up - down
            pull = (self.predictions(coef) - targets)[:, -outputs:]
            slope = self.Z.T @ (self.w[:, None] * pull) + l2 * coef
            loss = self.w @ self.errors(coef) / (1 if self.classes else 2)
            value = loss + np.sum(l2 * coef**2 / 2 + l1 * (up + down))
            return value, np.ravel([l1 + slope, l1 - slope])

        start = np.zeros(2 * len(l1) * outputs)
        options = {"gtol": 1e-9, "ftol": 0, "maxiter": 10_000, "maxcor": 30}
        bounds = [(0, None)] * len(start)
        for _ in range(3):  # It can stall on a stale memory.
            start = minimize(objective, start, jac=True, bounds=bounds, options=options).x
        return np.subtract(*start.reshape(2, -1, outputs))

    def cv_error(self, splits):
        total = weight = 0
        for train, test in splits:
            w = self.w * np.isin(np.arange(len(self.w)), train)
            share = w.sum() / self.w.sum() if self.l1.any() else 1
            coef = replace(self, w=w, l1=share * self.l1, l2=share * self.l2).solve()
            total += self.w[test] @ self.errors(coef)[test]
            weight += self.w[test].sum()
        return total / weight
