"""What `snugfit fit` prints, for a person or as JSON."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from snugfit.cli.terminal import paragraph, width
from snugfit.diagnosis.metrics import Score
from snugfit.printing.text import MAX_LINES, Line, lines_of
from snugfit.result import Fit, study_of
from snugfit.rows.reading.cells import text_of
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.results import SHOWN_ROWS, ResultTable
from snugfit.spec.words import counted, plainly

# Of the columns that were read and used alike, this many are named.
NAMED_COLUMNS = 12
# Names that take more room than this get lines of their own.
NAMES_WIDTH = 28


class Findings(NamedTuple):
    """A fit, and what else was asked of it."""

    fit: Fit
    test: Score | None
    expected_error: float | None
    tables: Mapping[str, ResultTable]


def table_of(fit: Fit, name: str) -> ResultTable:
    if name == "held-out":
        return _held_out(fit)
    if name == "effects":
        return _stacked(fit.effects())
    if name != "history":
        found = getattr(fit, name.replace("-", "_"))
        return found() if callable(found) else found
    if fit.history is None:
        raise SnugfitError("Only gradient descent has a history. Add --solver gradient-descent.")
    return ResultTable({"step": np.arange(len(fit.history)), "cost": fit.history})


def _held_out(fit: Fit) -> ResultTable:
    predictions, names = fit.held_out, ["prediction"]
    if fit.classes is not None:
        names = [f"probability_{text_of(v)}" for v in fit.classes[len(fit.classes) == 2 :]]
    columns = dict(zip(names, np.atleast_2d(predictions.T), strict=True))
    return ResultTable({"row": 1 + np.arange(len(predictions))} | columns)


def _stacked(effects: Mapping[str, ResultTable]) -> ResultTable:
    """Every shape in one table, where `at` gives its columns' values as text."""
    rest = ("class", "effect", "low", "high")
    columns: dict[str, list[Any]] = {"shape": [], "at": []}
    for name, table in effects.items():
        sides = [map(_value_text, table[side]) for side in table if side not in rest]
        columns["shape"] += [name] * len(table)
        columns["at"] += map(" | ".join, zip(*sides, strict=True))
        for other in (other for other in rest if other in table):
            columns.setdefault(other, []).extend(table[other].tolist())
    return ResultTable(columns, "What each shape adds to the prediction, on the link's scale.")


def _value_text(value: Any) -> str:
    if value != value:
        return "missing"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def as_json(findings: Findings) -> str:
    fit, verdict = findings.fit, findings.fit.verdict
    record: dict[str, Any] = {"rows": fit.rows}
    if fit.classes is None:
        record["target_mean"] = fit.target_mean
    else:
        record |= {"classes": fit.classes, "accuracy": fit.accuracy, "auc": fit.auc}
    if fit.positive is not None:
        record |= {"positive": fit.positive, "threshold": fit.threshold}
    record["family"] = {"name": fit.family.name, **fit.family.settings}
    record |= {name: getattr(fit, name) for name in ("kind", "degree", "lam", "size", "intercept")}
    record["coef"] = dict(zip(fit.terms, fit.coef.T, strict=True))
    record |= {"train_error": fit.train_error, "cv_error": fit.cv_error}
    record["adjusted_error"] = fit.adjusted_error
    if study_of(fit).shows_closeness:
        record |= {"r_squared": fit.r_squared, "worst_residual": fit.worst_residual}
    if fit.chi_squared is not None:
        record["chi_squared"] = fit.chi_squared
    if findings.expected_error is not None:
        record["expected_error"] = findings.expected_error
    if findings.test is not None:
        scores = findings.test._asdict().items()
        record |= {f"test_{name}": value for name, value in scores if value is not None}
    record |= {
        "verdict": str(verdict),
        "evidence": verdict.evidence,
        "advice": verdict.advice,
        "notes": fit.notes,
        "warnings": fit.doubts,
        "columns": [use._asdict() for use in fit.uses],
    }
    record |= {name.replace("-", "_"): dict(table) for name, table in findings.tables.items()}
    return json.dumps(plain(record), indent=2, allow_nan=False)


def plain(value: Any) -> Any:
    """Convert a value to JSON's types, with None for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_lines(findings: Findings, written: Sequence[str], in_full: bool) -> list[Line]:
    overview = findings.fit.overview
    overview = replace(overview, facts=[*overview.facts, *_more_facts(findings)])
    wrote = [Line(), *paragraph(f"{listed(written)}.", "Wrote ")] if written else []
    most = None if in_full else MAX_LINES - len(wrote)
    lines = lines_of(overview, width(), most, list(_reading(findings.fit)))
    for name, table in findings.tables.items():
        lines += [Line(), *table_lines(name, table)]
    return [*lines, *wrote]


def _more_facts(findings: Findings) -> Iterator[tuple[str, str]]:
    if findings.expected_error is not None:
        yield "Expected", f"{plainly(findings.expected_error)} on new rows, by repeating the search"
    if test := findings.test:
        root = f" (root {plainly(test.error**0.5)})" if findings.fit.family.reports_squares else ""
        accuracy = "" if test.accuracy is None else f", accuracy {test.accuracy:.1%}"
        auc = "" if test.auc is None else f", AUC {test.auc:.3f}"
        rows = counted(test.rows, "row")
        yield "Test", f"{plainly(test.error)}{root}, on {rows}{accuracy}{auc}"


def _reading(fit: Fit) -> Iterator[Line]:
    """Yield the lines on how columns were read and used. Columns treated alike share a line."""
    alike: dict[str, list[str]] = {}
    for name, reading, use, missing in fit.uses:
        news = use.removeprefix("number").removeprefix(", ")
        gaps = f" ({missing:,} missing)" if missing else ""
        alike.setdefault("; ".join(filter(None, [reading, news])), []).append(name + gaps)
    yield Line("Columns", "bold")
    rows = [(listed(names, NAMED_COLUMNS), how) for how, names in alike.items()]
    margin = max((len(names) for names, _ in rows if len(names) <= NAMES_WIDTH), default=0)
    for names, how in rows:
        if len(names) > margin:
            yield from paragraph(names, "  ")
        yield from paragraph(how, f"  {names * (len(names) <= margin):<{margin}}  ")


def table_lines(name: str, table: ResultTable) -> Iterator[Line]:
    yield Line(name.replace("-", " ").capitalize(), "bold")
    header, *rows = repr(ResultTable(dict(table))).splitlines()
    yield from [Line(header, "dim"), *map(Line, rows)]
    more = f" For all {len(table):,} rows, use --table {name}=FILE." * (len(table) > SHOWN_ROWS)
    yield from paragraph(f"{table.caption}{more}".strip())
