"""What a search found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snugfit.model.formula import Formula, Part
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note
from snugfit.validation.choice import Choice
from snugfit.validation.path import Path, Problem
from snugfit.validation.scoring import HeldOut


class Member(NamedTuple):
    """A candidate, and its share in the average that makes the model."""

    choice: Choice
    share: float = 1.0

    @property
    def part(self) -> Part:
        """What it adds to the average's formula."""
        path, at = self.choice
        return part_of(path, self.share * path.coef(at))


def averaged(members: Sequence[Member]) -> HeldOut:
    if len(members) == 1:
        return members[0].choice.held_out
    each, shares = [choice.held_out for choice, _ in members], [share for _, share in members]
    return each[0]._replace(scores=np.tensordot(shares, [held.scores for held in each], 1))


def part_of(path: Path, coef: Floats, remainder: Floats | None = None) -> Part:
    return Part(path.design.basis, coef, remainder)


def formula_of(choice: Choice) -> Formula:
    path, at = choice
    return Formula.of(path.design.basis, path.coef(at), path.remainder(at))


@dataclass(frozen=True, eq=False)
class Outcome:
    """
    paths : everything that was fitted on every row, in the order given.
    members : the chosen candidate or, if several are averaged, those, the largest share first.
    ranges : (2, inputs), the range of each input, if the search measured it.
    """

    paths: Sequence[Path]
    members: Sequence[Member]
    formula: Formula
    train_error: float
    cv_error: float
    notes: Sequence[Note] = ()
    ranges: Floats | None = None

    @classmethod
    def of(cls, paths: Sequence[Path], choice: Choice) -> "Outcome":
        errors, notes = (choice.train_error, choice.cv_error), choice.path.notes(choice.at)
        return cls(paths, [Member(choice)], formula_of(choice), *errors, notes)

    @property
    def choice(self) -> Choice:
        return self.members[0].choice

    @property
    def problem(self) -> Problem:
        return self.choice.path.problem

    @property
    def degree(self) -> int:
        return max(member.choice.path.design.degree for member in self.members)

    @cached_property
    def dof(self) -> float:
        return sum(share * choice.dof for choice, share in self.members)

    @cached_property
    def held_out(self) -> HeldOut:
        """The model's out-of-sample scores on the problem's sample of rows."""
        return averaged(self.members)
