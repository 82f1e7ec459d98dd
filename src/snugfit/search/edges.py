"""Warn when the best value is at the end of a list that the user gave."""

from collections.abc import Sequence
from dataclasses import replace

from snugfit.search.rules import choose
from snugfit.spec.errors import Note
from snugfit.spec.request import Request
from snugfit.validation.path import Path, Problem


def _edge(name: str, best: float, offered: object, limits: tuple[bool, bool]) -> list[Note]:
    """`limits` says whether nothing lies below the best value, and whether nothing lies above."""
    if not isinstance(offered, tuple) or min(offered) == max(offered):
        return []
    ends = [("lower", min(offered), "smaller"), ("upper", max(offered), "larger")]
    return [
        Note(
            f"The best {name}, {best:g}, is at the {end} edge of the range offered, so a {further} "
            f"one may be better. Widen the range, or leave {name} out to have it found.",
            doubt=True,
        )
        for (end, value, further), limit in zip(ends, limits, strict=True)
        if best == value and not limit
    ]


def edge_notes(problem: Problem, request: Request, paths: Sequence[Path]) -> list[Note]:
    best = choose(replace(problem, rule="min") if problem.rule == "one-se" else problem, paths)
    design, penalty, size = best.path.design, request.penalty, best.path.candidates.size[best.at]
    notes = _edge("degree", design.degree, request.degrees, (design.degree <= 1, False))
    if penalty.counts_terms:
        limits = size <= max(1, len(tuple(penalty.keep))), size >= design.width - 1
        return notes + _edge("size", size, penalty.size, limits)
    if isinstance(budgets := penalty.budget, tuple):
        return notes + _edge("budget", budgets[best.at], budgets, (False, best.lam == 0))
    return notes + _edge("lam", best.lam, penalty.lam, (best.lam == 0 or size == 0, size == 0))
