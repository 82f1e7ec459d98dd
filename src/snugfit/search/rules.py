"""The rules that choose among candidates."""

from collections.abc import Sequence

import numpy as np

from snugfit.validation.choice import Choice, criterion
from snugfit.validation.path import Path, Problem

# Scores this close are a tie, which the simpler candidate wins. Those of different designs are
# rounded apart, in part in float32, so they tie sooner.
TIE, TIE_OF_DESIGNS = 1e-12, 1e-7


def _complexity(path: Path) -> tuple[int, int]:
    return path.design.degree, path.design.width


def choose(problem: Problem, paths: Sequence[Path]) -> Choice:
    values = [criterion(problem, path.candidates) for path in paths]
    leasts = [each.min() for each in values]
    margin = 0.0 if problem.rule in ("aic", "bic") else TIE_OF_DESIGNS * min(leasts)
    tied = [at for at, each in enumerate(leasts) if each <= min(leasts) + margin]
    best = min(tied, key=lambda at: (*_complexity(paths[at]), leasts[at]))
    least = leasts[best]
    limit = least + TIE * abs(least)
    if problem.rule == "one-se":
        limit += np.nan_to_num(paths[best].candidates.cv_se[values[best].argmin()])
    admitted = [(path, (v <= limit).nonzero()[0]) for path, v in zip(paths, values, strict=True)]
    path, indices = min(
        (entry for entry in admitted if len(entry[1])),
        key=lambda entry: _complexity(entry[0]),
    )
    found = path.candidates
    return Choice(path, int(indices[np.lexsort((found.size[indices], -found.lam[indices]))[0]]))
