"""Name the levels whose target is always 0, where only the penalty keeps an effect finite."""

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.families.family import TARGET_ROWS
from snugfit.rows.source import Block
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note, listed

# A level is named if the chance that any level would have only zeros is below this.
CHANCE = 0.01


def zero_level_notes(data: Dataset, outcome: Outcome) -> list[Note]:
    """Return a warning of such levels in a penalised fit. An unpenalised solver gives its own."""
    family, data = outcome.problem.family, data.indexed or data
    if family.has_classes or not (family.is_bounded and outcome.choice.lam):
        return []
    encoding, names = data.encoding, []
    for column, source in enumerate(encoding.used):
        if not source.indexed:
            continue
        first, size = encoding.first_inputs[column], len(source.levels) + 1

        def counts(block: Block, first: int = first, size: int = size) -> Floats:
            levels = block.X[:, first].astype(np.intp) + 1  # A gap is -1.
            return np.array([np.bincount(levels, own, size) for own in (None, block.y > 0)], float)

        rows, positive = data.rows.reduce(counts, TARGET_ROWS)
        unlikely = size * (1 - positive.sum() / rows.sum()) ** rows < CHANCE
        found = np.flatnonzero((unlikely & (positive == 0))[1:]).tolist()
        names += [f"{source.column.name}={source.levels[at].label}" for at in found]
    if not names:
        return []
    text = (
        f"{family.separation(listed(names, 5))}. Only the penalty keeps the effect there finite, "
        "so its size says little. Leave those rows out, or merge the level with another."
    )
    return [Note(text, doubt=True)]
