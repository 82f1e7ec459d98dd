"""A fit as text, for `print` and for the terminal."""

from __future__ import annotations

import math
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

# Every command prints lines, and only `fit` should wait for the search's imports.
if TYPE_CHECKING:
    from snugfit.diagnosis.overview import CurvePoint, Overview

MAX_WIDTH = 100
BAR = 24
COLOURS = {"good": "green", "underfit": "yellow", "overfit": "red", "no signal": "magenta"}


class Line(NamedTuple):
    text: str = ""
    style: str = ""


def printable(text: str) -> str:
    """Escape control characters, so that a column's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def wrapped(label: str, text: str, width: int, style: str = "") -> Iterator[Line]:
    indent = " " * len(label)
    lines = textwrap.wrap(
        text, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )
    return (Line(line, style) for line in lines)


def _aligned(rows: Sequence[Sequence[str]], right: range) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            [
                "",
                *(
                    c.rjust(widths[at]) if at in right else c.ljust(widths[at])
                    for at, c in enumerate(row)
                ),
            ]
        ).rstrip()
        for row in rows
    ]


def _bar(share: float) -> str:
    return "#" * max(round(BAR * share), 0)


def _curve(axis: str, steps: Sequence[CurvePoint]) -> Iterator[Line]:
    """Bars are on a log scale, from the least validation error to ten times that at most."""
    errors = [step.cv_error for step in steps if 0 < step.cv_error < math.inf] or [1.0]
    least = min(errors)
    span = math.log(min(max(max(errors) / least, 1.2), 10))
    rows = [[axis, "training", "validation", ""]]
    for step in steps:
        share = math.log(max(min(step.cv_error, 1e300) / least, 1)) / span
        bar = _bar(0.1 + 0.9 * min(share, 1)) + ">" * (share > 1.001) + "  <- chosen" * step.chosen
        rows.append([step.label, f"{step.train_error:#.4g}", f"{step.cv_error:#.4g}", bar])
    styles = ["dim", *("bold" if step.chosen else "" for step in steps)]
    return map(Line, _aligned(rows, right=range(3)), styles)


def _coefficients(overview: Overview) -> Iterator[Line]:
    rows = [["term", *overview.outputs]]
    rows += [[name, *(f"{value:.6g}" for value in values)] for name, values in overview.terms]
    right = range(1, len(rows[0]))
    if overview.columns:
        rows, right = [["column", "importance", ""]], range(1, 2)
        rows += [[name, f"{share:.1%}", _bar(share)] for name, share in overview.columns]
    return map(Line, _aligned(rows, right), ["dim"] + [""] * len(rows))


def lines_of(overview: Overview, width: int) -> list[Line]:
    verdict, width = overview.verdict, min(width, MAX_WIDTH)
    lines = [Line(overview.title, "bold"), Line()]
    lines.append(Line(f"Verdict: {verdict}", f"bold {COLOURS[verdict]}"))
    lines += [
        *wrapped("  ", verdict.evidence, width),
        *wrapped("  Next: ", verdict.advice, width),
    ]
    lines.append(Line())
    for label, text in overview.facts:
        lines += wrapped(label.ljust(14), text, width)
    if overview.steps:
        lines += [Line(), *_curve(overview.axis, overview.steps)]
    lines += [Line(), *_coefficients(overview), *[Line()] * bool(overview.notes)]
    for note in sorted(overview.notes, key=lambda note: not note.doubt):
        label, style = ("Warning: ", "yellow") if note.doubt else ("Note: ", "")
        lines += wrapped(label, note.text, width, style)
    return [Line(printable(text), style) for text, style in lines]


def plain_text(overview: Overview) -> str:
    return "\n".join(line.text for line in lines_of(overview, shutil.get_terminal_size().columns))


def rich_text(overview: Overview) -> Any:
    from rich.text import Text

    lines = lines_of(overview, shutil.get_terminal_size().columns)
    return Text("\n").join(Text(*line) for line in lines)
