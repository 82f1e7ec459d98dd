"""How each coefficient grows as the penalty weakens."""

from dataclasses import replace

import numpy as np

from snugfit.diagnosis.study import Study
from snugfit.pictures.scenes.errors import own_word
from snugfit.pictures.scenes.panels import thinned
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


def path_chart(study: Study, sequence: ModelSequence) -> Chart:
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
    layers: list[Layer] = [
        Line(
            x[places],
            paths[:, term],
            rank,
            term_name(basis.listed_terms[term], names),
            "solid" if rank < SERIES // 2 else "dashed",
        )
        if rank < SERIES
        else Line(x[places], paths[:, term], "guide", style="faint")
        for rank, term in enumerate(order.tolist())
    ]
    reach = HEADROOM * max(chosen.max(), np.median(np.abs(paths).max(axis=1)))
    y = Axis(
        "size across the classes" if many else "standardised coefficient",
        limits=padded(np.clip(np.append(paths, 0), -reach, reach)),
    )
    note = "Each is the change that one standard deviation of its term makes."
    if designs[0].degree > 1 and designs[0].standardize and designs[0].intercept == "free":
        note += " Powers are of centred columns."
    if len(order) < np.count_nonzero(peaks):
        note += f" The largest {len(order)} of {np.count_nonzero(peaks):,} are shown."
    marker = Marker(x[sequence.own], label=own_word(study))
    return Chart(axis, y, [*layers, marker], "Coefficient paths", note)
