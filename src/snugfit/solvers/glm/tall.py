"""The route for many more rows than terms, where passes over the rows are the main cost.

Each fit starts from the fit on a sample of the rows. Hessians are well-conditioned on such data,
so they are summed in float32. Gradients stay in float64, and so the minimum is the same.
"""

from dataclasses import replace

from snugfit.rows.source import SAMPLE_ROWS, MemoryRows, sample_numbers
from snugfit.solvers.glm.path import GlmPath
from snugfit.solvers.glm.search import search
from snugfit.solvers.glm.task import Task, prepare
from snugfit.terms.design import Design
from snugfit.validation.path import Problem

# A sample has at least this many rows for each column.
SAMPLE_PER_COLUMN = 40


def sample_size(rows: int, width: int) -> int:
    """Return how many rows to start on, or 0 if a sample would be too large a share to pay."""
    size = max(SAMPLE_PER_COLUMN * width, min(rows // 16, SAMPLE_ROWS))
    return size if rows >= max(4 * size, 4_000) else 0


def _suits_float32(rows: int, width: int) -> bool:
    return rows > max(100 * width, 5_000)


def tall_pays(problem: Problem, design: Design) -> bool:
    shape = problem.rows.count, design.width
    return sample_size(*shape) > 0 or _suits_float32(*shape)


def tall_path(problem: Problem, design: Design) -> GlmPath:
    return search(for_tall_rows(prepare(problem, design)))


def for_tall_rows(task: Task) -> Task:
    """Return the task with float32 Hessians and a sample to start on, as far as its rows allow."""
    rows = task.basis.rows
    if task.is_well_scaled and _suits_float32(rows.count, rows.width):
        task = task.with_float32_hessians()
    size, solver = sample_size(rows.count, rows.width), task.solver
    if not size:
        return task
    block = rows.pick(sample_numbers(rows.count, size))
    block = block._replace(weights=block.counts * (solver.weight / block.counts.sum()))
    sample = replace(solver.likelihood, rows=MemoryRows(block))
    return replace(task, solver=replace(solver, sample=sample))
