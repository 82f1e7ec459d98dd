"""How exported code tells a category's levels apart, as `predict` does."""

from snugfit.columns.encoder import GAP
from snugfit.columns.sources import Source, level_key
from snugfit.rows.reading.cells import GAPS
from snugfit.rows.reading.convert import TRUTHS

# The code of any level that is not listed. Listed ones count from 1, and a gap's code is `GAP`.
OTHER = 0
# The white space that tables hold besides the plain space, by name.
SPACES = {
    "tab": "\t",
    "newline": "\n",
    "return": "\r",
    "nbsp": "\xa0",
    "thin": "\u2009",
    "narrow": "\u202f",
    "ideographic": "\u3000",
}


def level_code(source: Source, at: int) -> int:
    """Return a level's code. The pool of rare levels has `OTHER`, as unseen levels do."""
    return OTHER if source.pooled and at == len(source.levels) - 1 else at + 1


def tells_gaps(source: Source) -> bool:
    """Return whether a missing value is encoded differently from an unseen level."""
    return source.pooled or source.gap_label is not None


def level_indices(source: Source) -> dict[str, int]:
    """The index of the level that each `level_key` stands for, or `GAP`."""
    indices = dict(source.level_of)
    if source.column.kind == "boolean":
        truths = {word: level_key(truth) for word, truth in TRUTHS.items()}
        indices |= {word: indices[key] for word, key in truths.items() if key in indices}
    if tells_gaps(source):
        gaps = sorted(GAPS.union(map(level_key, source.column.markers)))
        indices |= {word: GAP for word in gaps if word not in indices}
    return indices


def case_folds(source: Source) -> dict[str, str]:
    """The letters beyond ASCII that may spell this category's levels, and their folded forms."""
    keys = "\n".join(level_indices(source))
    letters = {*keys.upper(), *keys.title(), *"ßς", *"".join(v.label for v in source.levels)}
    folds = {letter: letter.casefold() for letter in sorted(letters) if not letter.isascii()}
    return {letter: fold for letter, fold in folds.items() if fold != letter and fold in keys}
