"""A fit as text, for `print` and for the terminal."""

from __future__ import annotations

import math
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from snugfit.spec.spelling import spelled
from snugfit.spec.words import counted, percent, shortened

# Every command prints lines, and only `fit` should wait for the search's imports.
if TYPE_CHECKING:
    from snugfit.diagnosis.overview import CurvePoint, Overview

MAX_WIDTH = 100
# The usual printout has at most this many lines.
MAX_LINES = 45
BAR, SHORT_BAR = 24, 10
LONGEST_NAME, SHOWN_MATTERS = 30, 12
COLOURS = {"good": "green", "underfit": "yellow", "overfit": "red", "no signal": "magenta"}


class Line(NamedTuple):
    text: str = ""
    style: str = ""


def printable(text: str) -> str:
    """Escape control characters, so that a column's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def wrapped(label: str, text: str, width: int, style: str = "") -> Iterator[Line]:
    """Wrap `text` after a `label`, with later lines indented to match."""
    indent = " " * len(label)
    lines = textwrap.wrap(
        text, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )
    return (Line(line, style) for line in lines)


def _aligned(rows: Sequence[Sequence[str]], right: Sequence[int]) -> list[str]:
    """Lay rows out in columns. Those whose index is in `right` are aligned on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        return "  " + (cell.rjust(widths[at]) if at in right else cell.ljust(widths[at]))

    return ["".join(padded(at, cell) for at, cell in enumerate(row)).rstrip() for row in rows]


def _bar(share: float, length: int = BAR) -> str:
    return "#" * max(round(length * share), 0)


def _curve(axis: str, steps: Sequence[CurvePoint]) -> Iterator[Line]:
    """The error curve as a table, with a bar for each validation error on a log scale."""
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


def formula_rows(overview: Overview) -> list[list[str]]:
    """The header, and then each term with its coefficients."""
    terms, digits, _ = overview.formula
    rows = [[name, *(f"{value:.{digits}g}" for value in values)] for name, values in terms]
    return [["term", *overview.outputs], *rows]


def matter_rows(overview: Overview, most: int) -> list[list[str]]:
    """The header, and then each leading shape or column. Only shapes have degrees of freedom."""
    rows = [
        [overview.subject, "importance", "dof", f"effect on {overview.effect_on}, all else equal"]
    ]
    for name, share, effect, dof in overview.matters[:most]:
        rows.append([name, percent(share), f"{dof:.1f}", effect])
    return rows if overview.subject == "shape" else [[*row[:2], row[3]] for row in rows]


def _formula(overview: Overview, width: int) -> list[Line]:
    rows = formula_rows(overview)
    lines = map(Line, _aligned(rows, right=range(1, len(rows[0]))), ["dim"] + [""] * len(rows))
    return [*lines, *wrapped("  ", overview.formula.note, width)] if len(rows) > 1 else []


def _matters(overview: Overview, most: int, width: int) -> list[Line]:
    """The table "What matters". Long effects wrap, and bars are drawn only if there is room."""
    rows = matter_rows(overview, most)
    if len(rows) == 1:
        return []
    cells = [[shortened(row[0], LONGEST_NAME), *row[1:-1]] for row in rows]
    heads = _aligned(cells, right=range(1, 3))
    room = width - len(heads[0]) - max(len(row[-1]) for row in rows) - 4
    if room >= SHORT_BAR and len(rows) > 2:
        bars = ["", *(_bar(matter.share, SHORT_BAR) for matter in overview.matters)]
        heads = [f"{head}  {bar:<{SHORT_BAR}}" for head, bar in zip(heads, bars, strict=False)]
    lines = [Line("What matters", "bold")]
    for at, (head, row) in enumerate(zip(heads, rows, strict=True)):
        lines += wrapped(f"{head}  ", row[-1], max(width, len(head) + 22), "" if at else "dim")
    if (more := overview.count - len(rows) + 1) > 0:
        lines.append(Line(f"  and {counted(more, f'more {overview.subject}')}", "dim"))
    return lines


class Detail(NamedTuple):
    """How much of each part is printed.

    matters, notes, warnings : the most of each to list.
    fact_lines : the most lines that one fact may wrap over.
    steps, formula, extra : whether to print the error curve, the formula and the caller's lines.
    """

    matters: int = 10**6
    notes: int = 10**6
    warnings: int = 10**6
    fact_lines: int = 10**6
    steps: bool = True
    formula: bool = True
    extra: bool = True


# These cuts are made in turn, until the printout is short enough.
_CUTS: tuple[dict[str, Any], ...] = (
    {"matters": 8},
    {"fact_lines": 2},
    {"steps": False},
    {"matters": 5},
    {"notes": 3},
    {"extra": False},
    {"formula": False},
    {"notes": 1},
    {"matters": 3},
    {"warnings": 4},
    {"notes": 0},
    {"warnings": 2},
    {"fact_lines": 1},
    {"warnings": 1},
)


def _notes(overview: Overview, doubt: bool, most: int, width: int) -> list[Line]:
    """The warnings or else the plain notes, with a count of any that are left out."""
    texts = [note.text for note in dict.fromkeys(overview.notes) if note.doubt == doubt]
    label, style = ("Warning: ", "yellow") if doubt else ("Note: ", "")
    if len(texts) > most:
        texts = [*texts[:most], f"See the details for {len(texts) - most:,} more."]
    return [line for text in texts for line in wrapped(label, text, width, style)]


def _lines(overview: Overview, width: int, detail: Detail, extra: Sequence[Line]) -> list[Line]:
    verdict, useful = overview.verdict, overview.usefulness
    colour = "yellow" if verdict == "good" and useful.is_weak else COLOURS[verdict]
    opening = [*wrapped("", overview.title, width, "bold"), *wrapped("", overview.headline, width)]
    judged = [
        Line(f"Usefulness: {useful.grade}", "bold"),
        Line(f"Verdict: {verdict}", f"bold {colour}"),
    ]
    judged += [*wrapped("  ", verdict.evidence, width), *wrapped("  Next: ", verdict.advice, width)]
    facts: list[Line] = []
    for label, text in overview.facts:
        own = list(wrapped(label.ljust(14), text, width))
        if len(own) > detail.fact_lines:
            own = own[: detail.fact_lines]
            own[-1] = Line(f"{own[-1].text.rsplit(' ', 1)[0]} ...")
        facts += own
    sections = [
        opening,
        _matters(overview, detail.matters, width),
        judged,
        _notes(overview, True, detail.warnings, width),
        facts,
        list(_curve(overview.axis, overview.steps)) if overview.steps and detail.steps else [],
        _formula(overview, width) if detail.formula else [],
        list(extra) if detail.extra else [],
        _notes(overview, False, detail.notes, width),
    ]
    return [line for section in sections if section for line in (Line(), *section)][1:]


def lines_of(
    overview: Overview, width: int, most: int | None = MAX_LINES, extra: Sequence[Line] = ()
) -> list[Line]:
    """The printout in at most so many lines, or in full. `extra` lines come before the notes."""
    width = min(width, MAX_WIDTH)
    lines = _lines(overview, width, Detail(), extra)
    if most is not None and (len(lines) > most or len(overview.matters) > SHOWN_MATTERS):

        def after(cuts: Sequence[dict[str, Any]]) -> list[Line]:
            kept = {k: v for cut in cuts for k, v in cut.items()}
            return _lines(overview, width, Detail(SHOWN_MATTERS)._replace(**kept), extra)

        needed = next((n for n in range(len(_CUTS)) if len(after(_CUTS[:n])) < most), len(_CUTS))
        cuts = list(_CUTS[:needed])
        # A large cut may have made room to undo the smaller ones before it.
        for cut in reversed(_CUTS[:needed]):
            if len(after(others := [each for each in cuts if each is not cut])) < most:
                cuts = others
        rest = f"For the rest: {spelled('print(fit.details())', '--details')}"
        lines = [*after(cuts), Line(rest, "dim")]
    return [Line(printable(text), style) for text, style in lines]


def plain_text(overview: Overview, most: int | None = MAX_LINES) -> str:
    lines = lines_of(overview, shutil.get_terminal_size().columns, most)
    return "\n".join(line.text for line in lines)


def rich_text(overview: Overview) -> Any:
    from rich.text import Text

    lines = lines_of(overview, shutil.get_terminal_size().columns)
    return Text("\n").join(Text(*line) for line in lines)
