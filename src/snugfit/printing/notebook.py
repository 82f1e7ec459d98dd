"""A fit as compact HTML, which a notebook shows in place of its text."""

from collections.abc import Iterable
from html import escape

from snugfit.diagnosis.overview import Overview

COLOURS = {"good": "#00785a", "underfit": "#0072b2", "overfit": "#b84d00", "no signal": "#666"}
# Without these classes, MathJax 2 and 3 would set the text between two dollar signs as TeX.
_NOT_MATHS = "tex2jax_ignore mathjax_ignore"


def _table(rows: Iterable[Iterable[str]]) -> str:
    cell = '<td style="text-align:left;padding:2px 12px 2px 0">{}</td>'
    lines = ("".join(cell.format(escape(text)) for text in row) for row in rows)
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def notebook_html(overview: Overview) -> str:
    verdict = overview.verdict
    badge = f"background:{COLOURS[verdict]};color:#fff;padding:2px 10px;border-radius:10px"
    heading, rows = "Coefficients", [["term", *overview.outputs]]
    rows += [[name, *(f"{value:.6g}" for value in values)] for name, values in overview.terms]
    if overview.columns:
        heading, rows = "Importance", [[name, f"{share:.1%}"] for name, share in overview.columns]
    notes = "".join(
        f"<li>{'<b>Warning:</b> ' * note.doubt}{escape(note.text)}</li>" for note in overview.notes
    )
    return (
        f'<div class="{_NOT_MATHS}" style="max-width:48em"><p><b style="{badge}">{verdict}</b> '
        f"<b>{escape(overview.title)}</b></p>"
        f"<p>{escape(verdict.evidence)} {escape(verdict.advice)}</p>{_table(overview.facts)}"
        f"<details><summary>{heading}</summary>{_table(rows)}</details><ul>{notes}</ul></div>"
    )
