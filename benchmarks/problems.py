"""The races and their seeded data. Peers import this in their own environments, so it needs
only NumPy and SciPy.

    problem = make(RACES["lasso_tall"])
    sf.fit(problem.X, problem.y, degree=1, penalty=sf.Lasso(problem.grid), cv=problem.splits)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import huber, logsumexp, ndtr, xlogy

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

NEIGHBOUR_CORRELATION = 0.6
FOLDS = 10
FOLD_SEED = 0
PENALTIES = 100
POLYNOMIAL_PENALTIES = 50
RIDGE_RANGE = 1e6, 0.1
# The spread of the true scores, beside noise of spread 1 or on the scale of log odds.
SIGNAL = 2.0
# The same under a log link, and the gamma distribution's shape.
LOG_SIGNAL, GAMMA_SHAPE = 1.0, 2.0
# Robust fits meet Student's t noise with these degrees of freedom.
TAIL_DOF, QUANTILE = 2.0, 0.9
# Enough held-out rows that two nearly equal models do not differ by chance.
TEST_ROWS = 5_000


@dataclass(frozen=True)
class Race:
    """One job: choose among a grid of candidates by validation, then fit the winner."""

    name: str
    rows: int
    columns: int
    penalty: Literal["ridge", "lasso", "subset", "none"]
    # "loo" and "folds" bind everyone. Under "auto" each library validates in its own way.
    cv: Literal["loo", "folds", "auto"]
    peers: tuple[str, ...]
    classes: int = 0  # 0 for a numeric target
    matter: int | None = None  # how many columns or groups have an effect, if not all
    depth: float = 1e-3  # the lasso's smallest penalty over its largest
    sizes: int = 0  # the largest subset
    proven: bool = False  # whether each subset must be proven best
    degrees: int = 1  # the highest power
    filled: float = 1.0  # below 1, X is sparse
    family: Literal["auto", "poisson", "gamma", "huber", "quantile"] = "auto"
    # In a group lasso, each run of so many columns is one number's powers or one category's levels.
    group: int = 1
    levels: bool = False


_LOO = "fastridge", "scikit-learn"
_LOGIT = "bbai", "glmnet", "scikit-learn"
_LASSO = "scikit-learn", "adelie", "glmnet"
_L1LOGIT = "adelie", "glmnet"
_LOG_LINK = "glmnet", "glum", "scikit-learn"
_QUANTILE = "quantreg", "scikit-learn"


def _grouped(name: str, rows: int, columns: int, **settings: Any) -> Race:
    return Race(name, rows, columns, "lasso", "folds", ("adelie",), depth=0.01, **settings)


RACES = {
    race.name: race
    for race in [
        Race("ridge_small", 400, 20, "ridge", "loo", _LOO),
        Race("ridge_tall", 200_000, 200, "ridge", "loo", _LOO),
        Race("ridge_wide", 1_000, 20_000, "ridge", "loo", _LOO),
        Race("ridge_folds", 100_000, 200, "ridge", "folds", ("glmnet",)),
        Race("poly", 100_000, 1, "ridge", "loo", _LOO, degrees=20),
        Race("logit_small", 500, 10, "ridge", "auto", _LOGIT, classes=2),
        Race("logit_tall", 50_000, 100, "ridge", "auto", _LOGIT, classes=2),
        Race("logit_wide", 500, 5_000, "ridge", "auto", _LOGIT, classes=2),
        Race("logit_multi", 20_000, 50, "ridge", "auto", _LOGIT, classes=10),
        Race("lasso_small", 400, 20, "lasso", "folds", _LASSO, matter=5),
        Race("lasso_tall", 50_000, 500, "lasso", "folds", _LASSO, matter=30),
        Race("lasso_wide", 500, 10_000, "lasso", "folds", _LASSO, matter=20, depth=0.01),
        Race("l1logit", 20_000, 300, "lasso", "folds", _L1LOGIT, classes=2, matter=20),
        Race(
            "sparse_l1logit",
            *(20_000, 50_000, "lasso", "folds", _L1LOGIT),
            classes=2,
            matter=500,
            depth=0.01,
            filled=0.001,
        ),
        _grouped("group_small", 400, 60, group=3, matter=5),
        _grouped("group_tall", 10_000, 500, group=10, levels=True, matter=10),
        _grouped("group_wide", 500, 3_000, group=3, matter=10),
        _grouped("group_logit_small", 500, 60, group=5, levels=True, matter=4, classes=2),
        _grouped("group_logit", 5_000, 300, group=3, matter=10, classes=2),
        Race("subset", 5_000, 200, "subset", "folds", ("abess",), matter=10, sizes=30),
        Race(
            "subset_exact",
            *(1_000, 40, "subset", "folds", ("leaps",)),
            matter=10,
            sizes=15,
            proven=True,
        ),
        Race("poisson_tall", 50_000, 100, "ridge", "auto", _LOG_LINK, family="poisson"),
        Race("l1poisson", 20_000, 300, "lasso", "folds", _L1LOGIT, matter=20, family="poisson"),
        Race("gamma", 20_000, 50, "ridge", "auto", _LOG_LINK, family="gamma"),
        Race("huber", 50_000, 100, "none", "auto", ("scikit-learn",), family="huber"),
        Race("quantile", 50_000, 100, "none", "auto", _QUANTILE, family="quantile"),
    ]
}


@dataclass(frozen=True)
class Problem:
    """A race's rows. For classes, y holds 0, 1, ... as integers."""

    race: Race
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    @cached_property
    def grid(self) -> Any:
        """The subset sizes, or the penalties on snugfit's scale, largest first."""
        race = self.race
        if race.penalty == "subset":
            return np.arange(1, race.sizes + 1)
        if race.penalty == "none":
            return np.zeros(1)
        if race.penalty == "ridge":
            count = POLYNOMIAL_PENALTIES if race.degrees > 1 else PENALTIES
            return np.geomspace(*RIDGE_RANGE, count)
        largest = group_norms(self.X.T @ (self.y - self.y.mean()), race).max() / race.group
        return largest * np.geomspace(1, race.depth, PENALTIES)

    @cached_property
    def folds(self) -> Ints:
        """Each row's fold. adelie takes a seed and no folds, so these are the ones it draws."""
        folds = np.empty(len(self.y), np.int64)
        order = np.random.RandomState(FOLD_SEED).permutation(len(self.y))
        for fold, rows in enumerate(np.array_split(order, FOLDS)):
            folds[rows] = fold
        return folds

    @cached_property
    def splits(self) -> list[tuple[Ints, Ints]]:
        """The folds as (train, test) pairs."""
        held_out = self.folds == np.arange(FOLDS)[:, None]
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]


def correlated_columns(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    """Standard Gaussian columns, each correlated with its neighbours. Row-major."""
    by_column = rng.standard_normal((columns, rows))
    by_column[1:] *= np.sqrt(1 - NEIGHBOUR_CORRELATION**2)
    for column in range(1, columns):
        by_column[column] += NEIGHBOUR_CORRELATION * by_column[column - 1]
    return np.ascontiguousarray(by_column.T)


def powers(x: Floats, degree: int) -> Floats:
    """x, x^2, ... for one column x, shape (rows, 1)."""
    return np.vander(x[:, 0], degree + 1, increasing=True)[:, 1:]


def group_norms(values: Floats, race: Race) -> Floats:
    """Each group's norm along the last axis, times the square root of its size."""
    groups = values.reshape(*values.shape[:-1], -1, race.group)
    return race.group**0.5 * np.linalg.norm(groups, axis=-1)


def _grouped_inputs(rng: np.random.Generator, race: Race, rows: int) -> Floats:
    shares = ndtr(correlated_columns(rng, rows, race.columns // race.group))[..., None]
    if race.levels:
        return 1.0 * (np.floor(shares * race.group) == np.arange(race.group)).reshape(rows, -1)
    return ((2 * shares - 1) ** np.arange(1, race.group + 1)).reshape(rows, -1)


def _inputs(rng: np.random.Generator, race: Race, rows: int) -> Any:
    if race.group > 1:
        return _grouped_inputs(rng, race, rows)
    if race.degrees > 1:
        return rng.uniform(-1, 1, (rows, 1))
    if race.filled == 1:
        return correlated_columns(rng, rows, race.columns)
    count = round(race.filled * rows * race.columns)
    places = (rng.integers(size, size=count, dtype=np.int32) for size in (rows, race.columns))
    return sparse.csr_matrix((rng.standard_normal(count), tuple(places)), (rows, race.columns))


def _true_scores(rng: np.random.Generator, race: Race, X: Any) -> Floats:
    """(rows, outputs)."""
    if race.degrees > 1:
        scores = np.sin(6 * X)
    else:
        coef = np.zeros((race.columns, race.classes if race.classes > 2 else 1))
        groups = rng.permutation(race.columns // race.group)[: race.matter]
        active = (race.group * groups[:, None] + np.arange(race.group)).ravel()
        shape = coef[active].shape
        coef[active] = rng.choice([-1, 1], shape) * rng.uniform(0.5, 1.5, shape)
        scores = X @ coef
    return SIGNAL * (scores - (race.group > 1) * scores.mean()) / scores.std()


def make(race: Race, seed: int = 0) -> Problem:
    rng = np.random.default_rng(seed)
    X = _inputs(rng, race, race.rows + TEST_ROWS)
    scores = _true_scores(rng, race, X)
    if race.classes > 2:
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    elif race.classes == 2:
        y = (scores[:, 0] > rng.logistic(size=len(scores))).astype(np.int64)
    elif race.family in ("poisson", "gamma"):
        mean = np.exp(LOG_SIGNAL / SIGNAL * scores[:, 0])
        counted = race.family == "poisson"
        y = rng.poisson(mean) * 1.0 if counted else rng.gamma(GAMMA_SHAPE, mean / GAMMA_SHAPE)
    elif race.family != "auto":
        y = scores[:, 0] + rng.standard_t(TAIL_DOF, len(scores))
    else:
        y = scores[:, 0] + rng.standard_normal(len(scores))
    return Problem(race, X[: race.rows], y[: race.rows], X[race.rows :], y[race.rows :])


FAMILY_ERRORS = {
    "poisson": lambda score, y: 2 * (xlogy(y, y) - y * score - y + np.exp(score)),
    "gamma": lambda score, y: 2 * (y * np.exp(-score) - 1 - np.log(y) + score),
    "huber": lambda score, y: huber(1.345, y - score),
    "quantile": lambda score, y: (y - score) * (QUANTILE - (y < score)),
}


def mean_error(scores: Floats, y: Any, classes: int, family: str = "auto") -> float:
    """Mean squared error, log loss, or a family's deviance or loss, of scores (rows, outputs)."""
    if family != "auto":
        return float(np.mean(FAMILY_ERRORS[family](scores[:, 0], y)))
    if classes == 0:
        return float(np.mean((scores[:, 0] - y) ** 2))
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    return float(np.mean(logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]))
