"""How each coefficient grows as the penalty weakens."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.diagnosis.study import Study
from snugfit.model.explanation import decompose
from snugfit.model.formula import Formula
from snugfit.pictures.scenes.errors import own_word
from snugfit.pictures.scenes.panels import MOST_POINTS, thinned
from snugfit.pictures.scenes.records import SERIES, Axis, Chart, Layer, Line, Marker
from snugfit.pictures.scenes.scales import padded
from snugfit.pictures.scenes.sequences import ModelSequence
from snugfit.rows.source import Block, MemoryRows
from snugfit.spec.arrays import Floats
from snugfit.terms.design import Design
from snugfit.terms.polynomial.monomials import term_name
from snugfit.terms.ranges import measure_ranges

MOST_LINES, MOST_STEPS = 60, 150
# Each term's spread is measured on no more values than this between them.
MOST_CELLS = 4_000_000
# A coefficient runs off the chart past this multiple of the model's largest.
HEADROOM = 4


def standardised(design: Design, coef: Floats, block: Block) -> Floats:
    """(..., terms): each coefficient that the penalty sees, times its term's standard deviation."""
    basis, change = design.basis, design.penalised_terms
    if basis.centres is not None:
        return coef[..., 1:] * np.sqrt(measure_ranges(MemoryRows(block)).variance)
    block = thinned(block, max(MOST_CELLS // design.width, 20))
    columns = basis.evaluate(block.X)
    if change is not None:
        columns, coef = columns @ change, np.linalg.solve(change, coef[..., None])[..., 0]
    columns -= np.average(columns, axis=0, weights=block.weights)
    return (coef * np.sqrt(np.average(columns**2, axis=0, weights=block.weights)))[..., 1:]


def _ranked_lines(x: Floats, paths: Floats, names: Sequence[str]) -> list[Layer]:
    """A line for each column of `paths`. The first few get a colour and a name."""
    return [
        Line(x, path, rank, names[rank], "solid" if rank < SERIES // 2 else "dashed")
        if rank < SERIES
        else Line(x, path, "guide", style="faint")
        for rank, path in enumerate(paths.T)
    ]


def shape_path_chart(study: Study, sequence: ModelSequence) -> Chart:
    """Each shape's standard deviation against lam. It has too many coefficients to draw."""
    places, (axis, x) = sequence.thinned(MOST_STEPS), sequence.scale
    block, coefs = thinned(study.sample, MOST_POINTS // 4), np.array(sequence.coefs(places))
    # Every model's outputs go through one formula, so the rows are placed among the knots once.
    every = Formula.of(sequence.models[0].path.design.basis, coefs.reshape(-1, coefs.shape[2]))
    shapes, sizes = decompose(every, study.data.encoding).shapes, []
    for shape in shapes:
        squares = np.average(shape.values(block.X) ** 2, axis=1, weights=block.weights)
        sizes.append(np.sqrt(squares.reshape(len(places), -1).mean(axis=1)))
    paths = np.reshape(sizes, (len(shapes), len(places))).T
    order = np.argsort(-paths[places.index(sequence.own)], kind="stable")[:MOST_LINES]
    layers = _ranked_lines(x[places], paths[:, order], [shapes[at].name for at in order])
    y = Axis("standard deviation of the shape", limits=padded(np.append(paths, 0)))
    note = "How much each shape moves the prediction, as every penalty weakens."
    return Chart(
        axis, y, [*layers, Marker(x[sequence.own], label=own_word(study))], "Shape paths", note
    )


def path_chart(study: Study, sequence: ModelSequence) -> Chart:
    """Each standardised coefficient against the penalty, or against the size of a subset."""
    places, (axis, x) = sequence.thinned(MOST_STEPS), sequence.scale
    coefs, block = sequence.coefs(places), thinned(study.sample)
    # A fixed model's own fit may be in another basis than its neighbours.
    designs = [sequence.models[at].path.design for at in places]
    paths = np.empty((len(places), len(coefs[0]), designs[0].width - 1))
    for design in set(designs):
        own = [at for at, each in enumerate(designs) if each is design]
        paths[own] = standardised(design, np.array([coefs[at] for at in own]), block)
    many = paths.shape[1] > 1
    paths = np.sqrt((paths**2).mean(axis=1)) if many else paths[:, 0]
    chosen, peaks = np.abs(paths[places.index(sequence.own)]), np.abs(paths).max(axis=0)
    order = np.lexsort((-peaks, -chosen))[: min(MOST_LINES, np.count_nonzero(peaks))]
    basis = designs[0].polynomial
    names = replace(basis.variables, bounds=None).names(study.data.encoding.names)
    labels = [term_name(basis.listed_terms[term], names) for term in order.tolist()]
    layers = _ranked_lines(x[places], paths[:, order], labels)
    reach = HEADROOM * max(chosen.max(), np.median(np.abs(paths).max(axis=1)))
    y = Axis(
        "size across the classes" if many else "standardised coefficient",
        limits=padded(np.clip(np.append(paths, 0), -reach, reach)),
    )
    note = "Each line is the effect of raising one term by one standard deviation."
    if designs[0].degree > 1 and designs[0].standardize and designs[0].intercept == "free":
        note += " Powers are of centred columns."
    if len(order) < np.count_nonzero(peaks):
        note += f" The largest {len(order)} of {np.count_nonzero(peaks):,} are shown."
    marker = Marker(x[sequence.own], label=own_word(study))
    return Chart(axis, y, [*layers, marker], "Coefficient paths", note)
