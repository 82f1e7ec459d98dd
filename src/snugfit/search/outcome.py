"""What a search found."""

from collections.abc import Sequence
from dataclasses import dataclass

from snugfit.columns.dataset import Dataset
from snugfit.families.family import Family
from snugfit.model.formula import Formula
from snugfit.rows.source import SAMPLE_ROWS, Block, Rows
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note
from snugfit.validation.choice import Choice
from snugfit.validation.path import Path, Problem
from snugfit.validation.scoring import HeldOut


def formula_of(choice: Choice) -> Formula:
    path, at = choice
    return Formula.of(path.design.basis, path.coef(at), path.remainder(at))


def mean_error(formula: Formula, family: Family, rows: Rows) -> float:
    def total(block: Block) -> float:
        return float(family.errors(formula.linear_predictor(block), block.y) @ block.counts)

    return rows.reduce(total, SAMPLE_ROWS) / rows.weight


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of a search: every candidate, the chosen one, and its formula.

    paths : everything that was fitted on every row, in the order given.
    choice : the chosen candidate.
    ranges : (2, inputs), the range of each input, if the search measured it.
    data : the rows as the model reads them, with indicators or without. `run_search` sets it.
    limited : the family that predicts, where it adds limits to the one that was fitted.
    by_penalty, best_penalty : where penalties were listed, each one's outcome, and the place of
        the one that this outcome repeats.
    """

    paths: Sequence[Path]
    choice: Choice
    formula: Formula
    train_error: float
    cv_error: float
    notes: Sequence[Note] = ()
    ranges: Floats | None = None
    data: Dataset | None = None
    limited: Family | None = None
    by_penalty: Sequence["Outcome"] = ()
    best_penalty: int = 0

    @classmethod
    def of(cls, paths: Sequence[Path], choice: Choice) -> "Outcome":
        errors, notes = (choice.train_error, choice.cv_error), choice.path.notes(choice.at)
        return cls(paths, choice, formula_of(choice), *errors, notes)

    @property
    def problem(self) -> Problem:
        return self.choice.path.problem

    @property
    def family(self) -> Family:
        return self.limited or self.problem.family

    @property
    def degree(self) -> int | None:
        """None for a sum of shapes."""
        design = self.choice.path.design
        return None if design.kind == "shapes" else design.degree

    @cached_property
    def dof(self) -> float:
        return self.choice.dof

    @cached_property
    def held_out(self) -> HeldOut:
        """The model's out-of-sample scores on the problem's sample of rows."""
        return self.choice.held_out._replace(family=self.family)
