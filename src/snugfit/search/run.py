"""One search, from the user's rows and request to its outcome."""

from dataclasses import replace

from snugfit.columns.dataset import Dataset
from snugfit.columns.indicators import with_indicators
from snugfit.search.default_search import default_search
from snugfit.search.edges import edge_notes
from snugfit.search.outcome import Outcome
from snugfit.search.problems import problem_of
from snugfit.search.rules import choose
from snugfit.search.tuning import tuned_search
from snugfit.solvers.descent.path import descent_path
from snugfit.solvers.glm.likelihood import has_room_for_hessian
from snugfit.solvers.routes import fit_paths, is_large_sparse
from snugfit.solvers.subset.designs import able_designs
from snugfit.spec.errors import Note
from snugfit.spec.request import Request
from snugfit.terms.polynomial.designer import Designer
from snugfit.validation.choice import Choice, criterion
from snugfit.validation.schemes import default_folds
from snugfit.validation.splits import ShortcutUnreliable, Validation

# Where cv="loo" was asked for and cannot be approximated, so many rows are refitted instead.
MAX_REFITTED_ROWS = 1_000


def has_shortcut(data: Dataset, request: Request) -> bool:
    """Whether leave-one-out is fast for this model."""
    smooth = all(each.penalty.quadratic for each in request.singly)
    inputs = len(data.indicators.rough_centre) if data.indicators else data.rows.width
    outputs, width = data.target.family.outputs, min(inputs + 1, data.rows.count)
    if request.degrees is None and outputs > 1 and not has_room_for_hessian(outputs, width):
        return False  # The default search would find this out only after growing its shapes.
    return smooth and not (request.solver or request.monotone or is_large_sparse(data.rows))


def run_search(data: Dataset, request: Request, validation: Validation) -> Outcome:
    if data.target.family.needs_tuning:
        return tuned_search(run_search, data, request, validation)
    try:
        return _search(data, request, validation)
    except ShortcutUnreliable as reason:
        approximate = not data.target.family.quadratic
        if approximate and not validation.automatic and data.rows.count <= MAX_REFITTED_ROWS:
            return _search(data, request, replace(validation, shortcut=False))
        folds = replace(default_folds(data)[0], automatic=validation.automatic)
        text = f"Validation uses {folds.label} in place of leave-one-out, because {reason}."
    outcome = _search(data, request, folds)
    return replace(outcome, notes=[*outcome.notes, Note(text, doubt=not validation.automatic)])


def _search(data: Dataset, request: Request, validation: Validation) -> Outcome:
    if request.penalties:
        return _best_penalty([_search(data, each, validation) for each in request.singly])
    if request.degrees is None:
        outcome = default_search(data, request, validation)
    else:
        outcome = _given_degrees(data, request, validation, request.degrees)
    if request.solver:
        descended = Outcome.of(
            outcome.paths, Choice(descent_path(outcome.choice, request.solver), 0)
        )
        doubts = [note for note in outcome.notes if note not in descended.notes]
        paths = [descended.choice.path] if request.fixed else outcome.paths
        notes = [*doubts, *descended.notes]
        outcome = replace(
            descended, paths=paths, notes=notes, ranges=outcome.ranges, data=outcome.data
        )
    return outcome


def _best_penalty(outcomes: list[Outcome]) -> Outcome:
    """Compare the choices that each penalty's own search made. The first wins a tie."""
    scores = [
        criterion(each.problem, each.choice.path.candidates)[each.choice.at] for each in outcomes
    ]
    best = scores.index(min(scores))
    return replace(outcomes[best], by_penalty=outcomes, best_penalty=best)


def _given_degrees(
    data: Dataset, request: Request, validation: Validation, degrees: tuple[int, ...]
) -> Outcome:
    data = with_indicators(data) if max(degrees) else data
    problem = problem_of(data, request, validation)
    designer = Designer(data.rows, data.encoding, data.rough_centre, request)
    top = designer.design(max(degrees), mixes=request.interactions is not False)
    designs = {degree: top.of_degree(degree) for degree in degrees}
    paths = fit_paths(problem, able_designs(problem, [designs[degree] for degree in degrees]))
    choice = Choice(paths[0], 0) if request.fixed else choose(problem, paths)
    choice.path.confirm(choice.at)
    outcome = Outcome.of(paths, choice)
    edges = [] if request.fixed else edge_notes(problem, request, paths)
    # A plain array is not surveyed, and a linear fit on it would pay a whole pass for its ranges.
    measured = max(degrees) > 1 or (data.encoding.sources and not is_large_sparse(data.rows))
    ends = designer.ranges.ends if data.ends is None and measured else data.ends
    return replace(outcome, notes=[*outcome.notes, *edges], ranges=ends, data=data)
