"""A fit as compact HTML, which a notebook shows in place of its text."""

from collections.abc import Iterable
from html import escape

from snugfit.diagnosis.overview import Overview
from snugfit.printing.text import SHOWN_MATTERS, formula_rows, matter_rows

COLOURS = {"good": "#00785a", "underfit": "#0072b2", "overfit": "#b84d00", "no signal": "#666"}
# A model that is well tuned but explains little is not shown in green.
WEAK = "#8a6100"
# Without these classes, MathJax 2 and 3 would set the text between two dollar signs as TeX.
_NOT_MATHS = "tex2jax_ignore mathjax_ignore"


def _table(rows: Iterable[Iterable[str]]) -> str:
    cell = '<td style="text-align:left;padding:2px 12px 2px 0">{}</td>'
    lines = ("".join(cell.format(escape(text)) for text in row) for row in rows)
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def notebook_html(overview: Overview) -> str:
    verdict, useful = overview.verdict, overview.usefulness
    colour = WEAK if verdict == "good" and useful.is_weak else COLOURS[verdict]
    badge = f"background:{colour};color:#fff;padding:2px 10px;border-radius:10px"
    matters = _table(matter_rows(overview, SHOWN_MATTERS)) if overview.matters else ""
    formula = f"{_table(formula_rows(overview))}<p>{escape(overview.formula.note)}</p>"
    details = _table(overview.facts) + formula * bool(overview.formula.terms)
    notes = "".join(
        f"<li>{'<b>Warning:</b> ' * note.doubt}{escape(note.text)}</li>" for note in overview.notes
    )
    return (
        f'<div class="{_NOT_MATHS}" style="max-width:48em"><p><b>{escape(overview.title)}</b></p>'
        f"<p>{escape(overview.headline)}</p>{matters}"
        f'<p><b style="{badge}">{verdict}</b> Usefulness: {useful.grade}.</p>'
        f"<p>{escape(verdict.evidence)} {escape(verdict.advice)}</p>"
        f"<details><summary>Details</summary>{details}</details><ul>{notes}</ul></div>"
    )
