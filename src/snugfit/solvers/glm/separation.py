"""Detect separation: unpenalised terms that predict some rows perfectly have no finite fit."""

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.families.family import Family
from snugfit.rows.source import Block, Rows, block_rows
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import listed
from snugfit.validation.path import Path

# At a true optimum the next Newton step is zero. Under separation it keeps a length of about one
# unit of the linear predictor, and raises no row's loss.
MIN_ENDLESS_STEP = 0.1
MAX_HARM = 1e-3
# A term is named if it carries this much of what the leading term does.
NAMED_SHARE = 0.2


def separates(rows: Rows, family: Family, step: Floats) -> bool:
    """Whether moving along `step`, (outputs, width), lowers some rows' loss and raises none."""

    def of_block(block: Block) -> list[tuple[float, float]]:
        margins = family.margins(step @ block.X.T, block.y)
        return [(margins.min(), margins.max())]

    extremes = np.array(rows.reduce(of_block, block_rows(rows.width)))
    gain = extremes[:, 1].max()
    return bool(gain > MIN_ENDLESS_STEP and extremes[:, 0].min() > -MAX_HARM * gain)


def separating_terms(path: Path, step: Floats, spread: Floats) -> str:
    """Name the terms that matter in a separating step, (outputs, width), the largest first."""
    size = np.abs(step).max(axis=0) * spread
    columns = [at for at in np.argsort(-size) if at and size[at] > NAMED_SHARE * size.max()]
    names = path.design.basis.names(path.problem.encoding or Encoding(path.problem.rows.width))
    return listed((repr(names[at]) for at in columns), most=5)
