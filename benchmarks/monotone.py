"""Monotone curves beside scam and pyGAM: python -m benchmarks.monotone."""

import warnings
from functools import partial
from typing import Any

import numpy as np

import snugfit as sf
from benchmarks import page
from benchmarks.environments import is_installed, python, rscript
from benchmarks.shapes import SCRIPTS, TEST_ROWS, peer_run, timed

# Rows, columns, and whether the target is two classes.
RACES = {
    "monotone_one": (200, 1, False),
    "monotone_small": (500, 4, False),
    "monotone_small_logit": (500, 4, True),
    "monotone": (20_000, 6, False),
    "monotone_logit": (20_000, 6, True),
}
# The columns' effects. Their flat stretches are where the constraint binds.
CURVES = [
    lambda x: np.tanh(8 * (x - 0.5)),
    lambda x: 4 * np.maximum(x - 0.5, 0),
    lambda x: -2 * np.exp(-5 * x),
    lambda x: 0 * x,
    lambda x: x + np.sin(4 * np.pi * x) / (4 * np.pi),
    lambda x: x**3,
]
PEERS = {
    "scam": [rscript(), SCRIPTS / "scam.R"],
    "pyGAM": [python("pygam"), "-m", "benchmarks.contestants.pygam"],
}


def rising(rows: int, columns: int, classes: bool) -> tuple[Any, Any]:
    """Uniform inputs, each of which adds one of the `CURVES`."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(rows + TEST_ROWS, columns))
    scores = sum(curve(x) for curve, x in zip(CURVES, X.T, strict=False))
    scores -= scores.mean()
    return X, 1.0 * (rng.logistic(scores) > 0) if classes else rng.normal(scores, 0.5)


def race(rows: int, columns: int, classes: bool, peers: list[str]) -> dict[str, Any]:
    X, y = rising(rows, columns, classes)
    free = partial(sf.fit, shapes="curve", interactions=False)
    constrained = partial(free, monotone=dict.fromkeys(range(columns), "rising"))
    return {
        "shape": [rows, columns],
        "ours": timed(constrained, X, y, classes),
        "free": timed(free, X, y, classes),
        "peers": {peer: peer_run(PEERS[peer], X, y, classes) for peer in peers},
    }


def report(results: dict[str, Any]) -> str:
    rows, versions = [], set()
    for name, race in results["races"].items():
        ours, peers = race["ours"], race["peers"]
        versions |= {f"{peer} {release}" for peer, (release, _) in peers.items()}
        others = [peers[peer][1] if peer in peers else None for peer in PEERS]
        rows.append(
            [
                f"`{name}`",
                "{:,} × {:,}".format(*race["shape"]),
                page.duration(ours["seconds"]),
                *(_beside(ours, theirs) if theirs else "–" for theirs in others),
                _beside(ours, race["free"]).replace("**", ""),
            ]
        )
    table = page.table(["Race", "Shape", "snugfit", *PEERS, "No constraint"], rows)
    return f"{table}\n\nMeasured on {', '.join([results['machine'], *sorted(versions)])}."


def _beside(ours: dict[str, float], theirs: dict[str, float]) -> str:
    """Their time, our speed-up, and our held-out loss over theirs."""
    speed_up, loss = theirs["seconds"] / ours["seconds"], ours["error"] / theirs["error"]
    return f"{page.duration(theirs['seconds'])}, **{page.ratio(speed_up)}**, {loss:.3f}"


def main() -> None:
    warnings.simplefilter("ignore")
    peers = [peer for peer in PEERS if is_installed(peer)]
    races = {name: race(*shape, peers) for name, shape in RACES.items()}
    text = report(page.store("monotone", {"races": races, "machine": page.machine()}))
    page.publish("monotone", text)
    print(text)


if __name__ == "__main__":
    main()
