"""The lesson's generated examples: five houses, a logistic boundary, and the budget."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from snugfit.fitting import fit
from snugfit.pictures.scenes.records import Axis, Chart, Layer, Line, Points, Scene
from snugfit.result import Fit
from snugfit.spec.arrays import Floats
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import GradientDescent

# Six powers of two inputs, as in Andrew Ng's microchip exercise.
BOUNDARY_DEGREE = 6
BOUNDARY_LAMS = (1e-5, 0.1, 30.0)
# For the parabola through the houses: too slow, slow, quick, and too large.
RATES = (0.01, 0.1, 0.5, 1.9)


def houses() -> dict[str, Floats]:
    """Five prices that lie on a parabola, but for some noise."""
    size = np.array([0.5, 1.0, 1.5, 2.2, 3.0])
    return {"size": size, "price": 420 - 55 * (size - 3) ** 2 + 35 * np.array([-1, 1, -1, 1, -1])}


def house_scene() -> Scene:
    table, grid = houses(), np.linspace(0.4, 3.2, 200)
    points = Points(table["size"], table["price"], "training", "houses")
    axes = Axis("size (100 m²)"), Axis("price (thousands)", limits=(0, 560))

    def chart(title: str, degree: int, penalty: Ridge | None, note: str = "no penalty") -> Chart:
        fitted = fit(table, "price", degree=degree, penalty=penalty, standardize=False)
        curve = Line(grid, fitted.predict({"size": grid}), "model", "fit")
        return Chart(*axes, [points, curve], title, f"degree {degree}, {note}")

    top_two = Ridge(1000, factors=[0, 0, 1, 1])
    charts = [
        chart("A line underfits", 1, None),
        chart("A parabola is just right", 2, None),
        chart("A quartic overfits", 4, None),
        chart("Nearly a parabola again", 4, top_two, "lam 1000 on powers 3 and 4"),
        chart("A small penalty tames it", 4, Ridge(0.1), "lam 0.1 on every power"),
        chart("A huge one leaves the mean", 4, Ridge(1e10), "lam 1e10 on every power"),
    ]
    return Scene(charts, "Five houses")


def house_descent() -> Fit:
    """The parabola through the houses, found by gradient descent."""
    descent = GradientDescent(rate=RATES[2], steps=40)
    return fit(houses(), "price", degree=2, penalty=None, solver=descent)


def _chips() -> dict[str, Floats]:
    """Parts that pass if two test results lie within a noisy ellipse."""
    rng = np.random.default_rng(0)
    first, second = rng.uniform(-1, 1, size=(2, 120))
    passed = first**2 + second**2 + 0.6 * first * second + rng.normal(0, 0.17, 120) < 0.55
    return {"test 1": first, "test 2": second, "part": np.where(passed, "passed", "failed")}


def boundary_fit(lam: float | Sequence[float], **settings: Any) -> Fit:
    settings |= {"degree": BOUNDARY_DEGREE, "standardize": False}
    return fit(_chips(), "part", penalty=Ridge(lam), **settings)


def budget_scene() -> Scene:
    """Ridge and the lasso as the best fit whose two coefficients stay within a budget."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2)) @ [[1, 0.3], [0, 0.9]]
    y = X @ [0.55, 1.75] + rng.normal(0, 0.3, 40)

    def coef(penalty: Ridge | None) -> Floats:
        return fit(X, y, degree=1, penalty=penalty, standardize=False).coef

    free, ridge = coef(None), coef(Ridge(budget=1.0))
    gram, across = np.cov(X.T), np.arange(-100, 101) / 100
    # The lasso takes no budget, so its fit is found as the picture says: on the diamond's edge.
    height = 1 - np.abs(across)
    edge = np.column_stack([np.tile(across, 2), np.append(height, -height)])
    lasso = edge[np.vecdot((edge - free) @ gram, edge - free).argmin()]

    def chart(title: str, rule: str, top: Floats, best: Floats) -> Chart:
        layers: list[Layer] = [
            *_contours(gram, free, best),
            Line(across, top, 0, "within the budget", band=np.array([-top, top])),
            Line(across, -top, 0),
            Line(free[:1], free[1:], 2, "best fit with no budget", "levels"),
            Line(best[:1], best[1:], 1, "best fit within the budget", "levels"),
        ]
        axes = Axis("β₁", "whole", (-1.8, 2.6)), Axis("β₂", "whole", (-1.2, 3.2))
        note = f"{rule} gives β₁ = {best[0]:z.2f} and β₂ = {best[1]:z.2f}."
        return Chart(*axes, layers, title, note, equal_scales=True)

    charts = [
        chart("Ridge: a circle", "β₁² + β₂² ≤ 1", np.sqrt(1 - across**2), ridge),
        chart("Lasso: a diamond", "|β₁| + |β₂| ≤ 1", height, lasso),
    ]
    note = (
        "The fit is where the smallest ring of equal loss touches the budget. On the diamond that "
        "is often a corner, where a coefficient is exactly 0."
    )
    return Scene(charts, "A penalty is a budget for the coefficients", note)


def _contours(gram: Floats, centre: Floats, through: Floats) -> list[Line]:
    """Ellipses of equal squared error around the least-squares fit, the last `through` a point."""
    root, angles = np.linalg.cholesky(gram).T, np.linspace(0, 2 * np.pi, 200)
    radius = np.linalg.norm(root @ (through - centre))
    ring = radius * np.linalg.solve(root, np.array([np.cos(angles), np.sin(angles)]))
    rings = [centre[:, None] + share * ring for share in (1 / 3, 2 / 3, 1)]
    return [Line(x, y, "guide", "equal loss", "dashed") for x, y in rings]
