"""The training rows and the search that ran on them, for diagnostics that need further fits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from snugfit.columns.dataset import Dataset
from snugfit.diagnosis.trust import trust_notes
from snugfit.rows.source import SAMPLE_ROWS, Block, sample_numbers
from snugfit.rows.threads import own_threads
from snugfit.search.outcome import Outcome
from snugfit.search.run import run_search
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError, add_new_notes
from snugfit.spec.penalties import NO_PENALTY, Ridge
from snugfit.spec.request import Request
from snugfit.validation.choice import Choice
from snugfit.validation.path import Path
from snugfit.validation.schemes import keeping_copies_together
from snugfit.validation.splits import NOT_VALIDATED, Validation


@contextmanager
def unchanged_rows(data: Dataset) -> Iterator[None]:
    """A context for later passes over the rows. It raises if the caller has changed them."""
    data.check_unchanged()
    with own_threads():
        yield


@dataclass(frozen=True, eq=False)
class Training:
    """The rows, what was asked for, how they are split, and what the search found.

    asked_validation : for a fixed model, the splits from before any search for copied rows.
    outcome : has no validation errors if the model is a fixed one. `validated` always has.
    notes : what the user should know. Validating a fixed model may add to them.
    """

    data: Dataset
    request: Request
    asked_validation: Validation
    outcome: Outcome
    notes: list[Note]

    @cached_property
    def validation(self) -> Validation:
        """The splits, which keep copied rows together. A fixed model looks for those only now."""
        if not (self.request.fixed and self.asked_validation.automatic):
            return self.asked_validation
        with unchanged_rows(self.data):
            validation, notes = keeping_copies_together(self.data) or (self.asked_validation, [])
        add_new_notes(self.notes, notes)
        return validation

    @cached_property
    def validated(self) -> Outcome:
        """The outcome with validation errors. A fixed model is validated only when asked."""
        if not self.request.fixed:
            return self.outcome
        if self.validation is NOT_VALIDATED:
            raise SnugfitError("A fit on one row cannot be validated. Give it more rows.")
        with unchanged_rows(self.data):
            outcome = run_search(self.data, self.request, self.validation)
            add_new_notes(self.notes, [*outcome.notes, *trust_notes(self.data, outcome)])
        return outcome

    def search(self, request: Request) -> Outcome:
        """Run another search on the same rows and splits, with only the request's `penalty`."""
        request = replace(request, penalties=())
        with own_threads():
            return run_search(self.data, request, self.validated.problem.validation)

    @cached_property
    def constant(self) -> Choice:
        """The model that ignores every input, validated on the same splits."""
        return self.search(Request((0,), NO_PENALTY)).choice

    @cached_property
    def sample(self) -> Block:
        """All the rows or, if they are many, a fixed sample of them."""
        with unchanged_rows(self.data):
            return self.data.rows.pick(sample_numbers(self.data.rows.count, SAMPLE_ROWS))

    @cached_property
    def alternative_paths(self) -> Sequence[Path]:
        """Simpler and richer models: the default search, and this design at every penalty."""
        self.data.check_unchanged()
        request, found = self.request, self.request.penalty.unbound
        limited = request.shapes or request.interactions is False
        if request.degrees is None and request.penalty == found and not limited:
            return self.validated.paths
        paths = self.search(
            Request(None, Ridge(), intercept=request.intercept, monotone=request.monotone)
        ).paths
        if request.degrees is None or request.penalty == found:
            return paths
        standardize = request.standardize or request.penalty.absent
        own = replace(
            request, degrees=(self.outcome.choice.path.design.degree,), penalty=found, rule="min"
        )
        return [*self.search(replace(own, standardize=standardize, solver=None)).paths, *paths]
