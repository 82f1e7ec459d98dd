"""Sort a design's coefficients into the groups that a penalty by column keeps or drops whole."""

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.spec.arrays import Bools, Ints
from snugfit.terms.design import Design
from snugfit.validation.path import Problem


def column_groups(problem: Problem, design: Design, penalised: Bools) -> Ints:
    """Label each flat coefficient by the user's columns that its term is made of.

    So a column's levels, powers and indicator of gaps are one group, over all classes, and the
    products of two columns are another. A coefficient that is not `penalised` is alone.
    """
    column_of = (problem.encoding or Encoding(problem.rows.width)).column_of.tolist()
    made_of = [(), *([index for index, _ in term] for term in design.polynomial.listed_terms)]
    for block in design.basis.blocks[1:]:
        made_of += [block.inputs] * block.width
    numbers: dict[frozenset[int], int] = {}
    labels = [
        numbers.setdefault(frozenset(column_of[index] for index in inputs), len(numbers))
        for inputs in made_of
    ]
    alone = len(numbers) + np.arange(len(penalised))
    return np.where(penalised, np.tile(labels, problem.family.outputs), alone)
