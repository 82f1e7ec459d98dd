"""Time one contestant on one race, in a process of its own, and score its answer."""

import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.contestants import CORES, Contestant
from benchmarks.environments import module_name, python
from benchmarks.problems import RACES, Floats, Problem, group_norms, make, mean_error, powers
from benchmarks.timing import best_seconds

CAP_SECONDS = 40
# These are timed on one core too, and the better time counts.
THREADS_MAY_HURT = ("adelie",)


@dataclass(frozen=True)
class Heat:
    """A contestant's result. One that was stopped at the cap has only `seconds`, a lower bound.

    objective : at each candidate, the lasso's objective or else the training error.
    """

    seconds: float
    version: str | None = None
    held_out: float | None = None
    objective: list[float] | None = None
    peak_bytes: int | None = None

    @property
    def finished(self) -> bool:
        return self.held_out is not None


def run_heat(contestant: str, race: str) -> Heat:
    choices = {1, CORES} if contestant in THREADS_MAY_HURT else {CORES}
    return min((_run_on(cores, contestant, race) for cores in choices), key=lambda v: v.seconds)


def _run_on(cores: int, contestant: str, race: str) -> Heat:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "heat.json")
        process = subprocess.Popen(
            [python(contestant), "-m", "benchmarks.heat", contestant, race, result, str(cores)],
            cwd=Path(__file__).parent.parent,
            env=os.environ | {"TMPDIR": folder},
            start_new_session=True,
        )
        try:
            status = process.wait()
        finally:
            # A contestant's own workers would outlive it and slow the next one.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        if status == -signal.SIGALRM:
            return Heat(CAP_SECONDS)
        if status:
            raise subprocess.CalledProcessError(status, process.args)
        return Heat(**json.loads(result.read_text()))


def held_out_error(problem: Problem, chosen: Floats) -> float:
    race = problem.race
    terms = powers(problem.X_test, chosen.shape[1] - 1) if race.degrees > 1 else problem.X_test
    return mean_error(
        chosen[:, 0] + terms @ chosen[:, 1:].T, problem.y_test, race.classes, race.family
    )


def path_objective(problem: Problem, path: Floats) -> list[float]:
    race = problem.race
    scores = path[:, 0] + problem.X @ path[:, 1:].T
    errors = np.array(
        [mean_error(column[:, None], problem.y, race.classes, race.family) for column in scores.T]
    )
    if race.penalty != "lasso":
        return errors.tolist()
    loss = race.rows * errors * (1 if race.classes else 0.5)
    return (loss + problem.grid[: len(path)] * group_norms(path[:, 1:], race).sum(axis=1)).tolist()


def measure(entry: Contestant) -> Heat:
    def capped_run() -> None:
        # Left unhandled, the alarm ends the process even inside compiled code.
        signal.alarm(CAP_SECONDS)
        entry.run()

    seconds = best_seconds(capped_run)
    signal.alarm(0)
    chosen, path = entry.answer()
    objective = None if path is None else path_objective(entry.problem, path)
    held_out = held_out_error(entry.problem, chosen)
    return Heat(seconds, entry.version(), held_out, objective, entry.peak_bytes())


def main(contestant: str, race: str, result: str, cores: str) -> None:
    Contestant.most_cores = int(cores)
    adapter = importlib.import_module(f"benchmarks.contestants.{module_name(contestant)}")
    heat = measure(adapter.Entry(make(RACES[race])))
    Path(result).write_text(json.dumps(asdict(heat)))


if __name__ == "__main__":
    main(*sys.argv[1:])
