"""Race snugfit against the installed peers: python -m benchmarks.races [NAME...]."""

import argparse
import sys
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import page
from benchmarks.environments import is_installed
from benchmarks.heat import Heat, run_heat
from benchmarks.problems import RACES, Race, make, powers
from benchmarks.timing import best_seconds

OURS = "snugfit"
HELD_OUT_TOLERANCE = 0.01
# A peer that happens to land on the optimum is not better for the rounding of a sum.
OBJECTIVE_TOLERANCE = 1e-7
COLUMNS = [
    *("Race", "Shape", OURS, "Fastest peer", "Speed-up", "Other peers"),
    *("XᵀX products", "Memory / input", "Answers"),
]


@dataclass(frozen=True)
class Result:
    """One race. `floor_seconds` is the time of one dense product XᵀX, or XXᵀ if smaller."""

    heats: dict[str, Heat]
    floor_seconds: float | None
    input_bytes: int
    machine: str

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Result":
        heats = {name: Heat(**heat) for name, heat in stored["heats"].items()}
        return cls(**stored | {"heats": heats})

    @property
    def peers(self) -> list[tuple[str, Heat]]:
        """Fastest first."""
        others = [item for item in self.heats.items() if item[0] != OURS]
        return sorted(others, key=lambda item: item[1].seconds)


def disagreements(ours: Heat, peer: Heat) -> list[str]:
    """The ways in which our answer is worse than a peer's."""
    if not ours.finished:
        return ["no answer in time"]
    faults = []
    if peer.finished and not ours.held_out <= peer.held_out * (1 + HELD_OUT_TOLERANCE):
        faults.append(f"held-out error {ours.held_out / peer.held_out - 1:+.1%}")
    if peer.objective:
        # A peer may end its path early.
        excess = np.max(np.divide(ours.objective[: len(peer.objective)], peer.objective)) - 1
        if not excess <= OBJECTIVE_TOLERANCE:
            faults.append(f"objective {excess:+.1e}")
    return faults


def faults_of(result: Result) -> list[str]:
    return [
        f"{fault} beside {name}"
        for name, peer in result.peers
        for fault in disagreements(result.heats[OURS], peer)
    ]


def time_text(heat: Heat) -> str:
    return ("" if heat.finished else "over ") + page.duration(heat.seconds)


def announced_heat(contestant: str, race: Race) -> Heat:
    heat = run_heat(contestant, race.name)
    error = f"held-out error {heat.held_out:.5f}" if heat.finished else ""
    memory = f"{heat.peak_bytes / 2**20:.1f} MiB" if heat.peak_bytes else ""
    print(f"{race.name:19}{contestant:13}{time_text(heat):>10}  {error}  {memory}", flush=True)
    return heat


def with_floor(race: Race, heats: dict[str, Heat]) -> Result:
    X = make(race).X
    if sparse.issparse(X):
        return Result(heats, None, X.data.nbytes + X.indices.nbytes, page.machine())
    terms = np.ascontiguousarray(powers(X, race.degrees)) if race.degrees > 1 else X
    tall = terms if race.rows > race.columns else terms.T
    return Result(heats, best_seconds(lambda: tall.T @ tall), X.nbytes, page.machine())


def table_row(race: Race, result: Result) -> list[str]:
    ours, peers = result.heats[OURS], result.peers
    times = [f"{name} {time_text(heat)}" for name, heat in peers]
    speed_up, answers = "–", "–"
    if peers:
        fastest = peers[0][1]
        speed_up = ("" if fastest.finished else "over ") + page.ratio(
            fastest.seconds / ours.seconds
        )
    if any(heat.finished for _, heat in peers):
        answers = "; ".join(faults_of(result)) or "agree"
    return [
        f"`{race.name}`",
        f"{race.rows:,} × {race.columns:,}",
        time_text(ours),
        times[0] if times else "–",
        f"**{speed_up}**",
        ", ".join(times[1:]) or "–",
        f"{ours.seconds / result.floor_seconds:,.1f}" if result.floor_seconds else "–",
        f"{ours.peak_bytes / result.input_bytes:.2f}" if ours.peak_bytes else "–",
        answers,
    ]


def report(results: dict[str, Result]) -> str:
    rows = [table_row(race, results[name]) for name, race in RACES.items() if name in results]
    machines = sorted({result.machine for result in results.values()})
    versions = {
        f"{name} {heat.version}"
        for result in results.values()
        for name, heat in result.heats.items()
        if heat.version
    }
    measured = f"Measured on {'; '.join(machines)}, with {', '.join(sorted(versions))}."
    return f"{page.table(COLUMNS, rows)}\n\n{measured}"


def arguments() -> argparse.Namespace:
    contestants = sorted({OURS}.union(*(race.peers for race in RACES.values())))
    parser = argparse.ArgumentParser(prog="python -m benchmarks.races", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RACES))
    parser.add_argument(
        "--only", nargs="+", choices=contestants, help="time just these, and write nothing"
    )
    chosen = parser.parse_args()
    if unknown := set(chosen.names) - set(RACES):
        parser.error(f"no race is named {min(unknown)}; choose from {', '.join(RACES)}")
    return chosen


@cache
def can_start(contestant: str) -> bool:
    found = is_installed(contestant)
    if not found:
        print(f"Skipping {contestant}, which is not installed: see benchmarks/README.md.")
    return found


def main() -> None:
    chosen = arguments()
    faults = []
    for name in chosen.names or RACES:
        race = RACES[name]
        field = [one for one in (OURS, *race.peers) if not chosen.only or one in chosen.only]
        heats = {one: announced_heat(one, race) for one in field if can_start(one)}
        if OURS not in heats:
            continue
        result = with_floor(race, heats)
        faults += [f"{name}: {fault}" for fault in faults_of(result)]
        if not chosen.only:
            stored = page.store("races", {name: asdict(result)})
            page.publish("races", report({key: Result.from_json(stored[key]) for key in stored}))
    if faults:
        sys.exit("\n".join(["snugfit's answer is worse than a peer's:", *faults]))


if __name__ == "__main__":
    main()
