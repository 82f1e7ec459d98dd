"""The tables of `snugfit fit` that need values from the user: band, inverse and thresholds."""

from argparse import Namespace

import numpy as np

from snugfit.cli.values import UsageError
from snugfit.model.intervals import require_level
from snugfit.result import Fit
from snugfit.rows.reading.cells import text_of
from snugfit.rows.table import Table
from snugfit.spec.names import made_unique
from snugfit.spec.results import ResultTable

# Each is shown when the option of its name is given.
ASKED = ("band", "inverse")


def check_options(options: Namespace) -> None:
    require_level(options.level, "--level")
    for name, _ in options.table:
        if name in ASKED and getattr(options, name) is None:
            raise UsageError(f"--table {name}=FILE needs --{name}. Add it.")
    if options.inverse_sigma is not None and options.inverse is None:
        raise UsageError("--inverse-sigma needs --inverse. Add it.")


def asked_tables(fit: Fit, options: Namespace, rows: Table | None) -> dict[str, ResultTable]:
    """Return the tables that the options ask for. `rows` is the file given to --band."""
    tables = {} if rows is None else {"band": _band(fit, rows, options.level)}
    if options.inverse is not None:
        tables["inverse"] = _inverse(fit, options.inverse, options.level, options.inverse_sigma)
    if costs := _costs(options):
        tables["thresholds"] = fit.thresholds(**costs)
    return tables


def _costs(options: Namespace) -> dict[str, float]:
    """Return the costs that were given. Either one asks for the table of thresholds."""
    given = {name: getattr(options, name) for name in ("miss_cost", "alarm_cost")}
    return {name: cost for name, cost in given.items() if cost is not None}


def _subject(fit: Fit) -> str:
    return fit.model.target if fit.classes is None else f"probability_{text_of(fit.classes[1])}"


def _band(fit: Fit, rows: Table, level: float) -> ResultTable:
    low, high = fit.confidence_band(rows, level).T
    mean = fit.predict(rows) if fit.classes is None else fit.predict_proba(rows)[:, 1]
    name = "prediction" if fit.classes is None else _subject(fit)
    return ResultTable(
        {"row": 1 + np.arange(len(mean)), name: mean, "low": low, "high": high},
        f"A {level * 100:g}% confidence interval for the mean, and not for a new row.",
    )


def _inverse(fit: Fit, y: list[float], level: float, sigma: float | None) -> ResultTable:
    found, column = fit.inverse(y, level, sigma), fit.encoding.columns[0]
    names = [*made_unique([_subject(fit), column], ["low", "high"]), "low", "high"]
    return ResultTable(
        dict(zip(names, [y, *found.T], strict=True)),
        f"The {column} that gives each value, with a {level * 100:g}% interval.",
    )
