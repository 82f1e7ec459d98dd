import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import nnls

from snugfit.solvers.shapes import projection
from snugfit.solvers.shapes.projection import Inequalities, Rows, project


@pytest.mark.parametrize("joined", [0, 10**6])
@pytest.mark.parametrize("seed", range(5))
def test_it_equals_the_dual_solution_by_non_negative_least_squares(seed, joined, monkeypatch):
    monkeypatch.setattr(projection, "MAX_JOINED_CELLS", joined)
    rng, matrix = np.random.default_rng(seed), np.zeros((30, 12))
    blocks = [Rows(rng.permutation(12)[:7], rng.normal(0.7, 1, (15, 7))) for _ in range(2)]
    for rows, (places, values) in zip(np.split(matrix, 2), blocks, strict=True):
        rows[:, places] = values
    factor, start = np.linalg.cholesky(np.cov(rng.normal(size=(12, 40)))), rng.normal(0, 9, 12)
    normals = np.linalg.solve(factor, matrix.T)
    multipliers = nnls(normals, -factor.T @ start)[0]
    expected = start + np.linalg.solve(factor.T, normals @ multipliers)

    metric, errors = factor @ factor.T, np.linalg.norm(normals, axis=0)
    inequalities = Inequalities(blocks, 12)
    point, weights = project(inequalities, metric, start, errors, 1e-9)
    np.testing.assert_allclose(point, expected, atol=1e-3)
    free = null_space(matrix[multipliers > 0])
    sensitivity = free @ np.linalg.inv(free.T @ metric @ free) @ free.T
    found = np.linalg.inv(inequalities.added_to(metric, weights))
    np.testing.assert_allclose(found, sensitivity, atol=1e-2)
