"""Report linearly dependent terms, which matter only in a fit with no penalty."""

from snugfit.spec.errors import Note
from snugfit.validation.path import Path


def spare_terms(path: Path, index: int, rank: int) -> int:
    """Return an unpenalised candidate's rank deficiency: its columns less their `rank`."""
    if path.candidates.lam[index]:
        return 0
    return max(int(path.candidates.size[index]) + (path.design.intercept != "none") - rank, 0)


def dependence_notes(spare: int) -> list[Note]:
    text = (
        f"The rows cannot tell the terms apart: {spare:,} of them {'is' if spare == 1 else 'are'} "
        "a combination of the others. Of the fits that are equally good, this is the one with the "
        "smallest standardised coefficients."
    )
    return [Note(text)] if spare else []
