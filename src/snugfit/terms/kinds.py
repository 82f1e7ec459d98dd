"""Every kind of block that a model file may hold. A new one needs a line here."""

from snugfit.terms.polynomial.stored import StoredPolynomial
from snugfit.terms.shapes.stored import StoredTable
from snugfit.terms.stored import StoredBlock
from snugfit.terms.tails import StoredTails

KINDS: list[type[StoredBlock]] = [
    StoredPolynomial,
    StoredTable,
    StoredTails,
]
