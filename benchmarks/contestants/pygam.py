"""pyGAM, with its grid search of lam. It takes the arguments of scam.R, and answers as that does.

python -m benchmarks.contestants.pygam FOLDER ROWS COLUMNS FAMILY
"""

import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pygam

from benchmarks.timing import best_seconds


def main(folder: Path, rows: int, columns: int, classes: bool) -> None:
    X, y = np.fromfile(folder / "X").reshape(columns, -1).T, np.fromfile(folder / "y")
    models = []

    def search() -> None:
        curves = (pygam.s(column, constraints="monotonic_inc") for column in range(columns))
        model = (pygam.LogisticGAM if classes else pygam.LinearGAM)(pygam.terms.TermList(*curves))
        models.append(model.gridsearch(X[:rows], y[:rows], progress=False))

    with redirect_stdout(StringIO()):  # It prints a line for each fit that does not converge.
        seconds = best_seconds(search)
    models[-1].predict_mu(X[rows:]).tofile(folder / "predictions")
    print(seconds, pygam.__version__)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "binomial")
