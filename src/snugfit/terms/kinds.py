"""Every kind of block that a model file may hold, with its record. A new one needs a line here."""

from snugfit.spec.errors import SnugfitError
from snugfit.terms.block import TermBlock
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.stored import StoredPolynomial
from snugfit.terms.shapes.stored import StoredTable
from snugfit.terms.shapes.table import Table
from snugfit.terms.stored import StoredBlock
from snugfit.terms.tails import StoredTails, Tails

KINDS: dict[type[TermBlock], type[StoredBlock]] = {
    Polynomial: StoredPolynomial,
    Table: StoredTable,
    Tails: StoredTails,
}


def record_of(block: TermBlock) -> StoredBlock:
    if type(block) not in KINDS:
        raise SnugfitError(f"A model with {type(block).__name__} terms cannot be saved.")
    return KINDS[type(block)].of(block)
