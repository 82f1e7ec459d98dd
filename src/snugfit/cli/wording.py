"""The library's messages name Python keywords. Here they name options instead."""

import re
from collections.abc import Iterable

from snugfit.spec.errors import Note

_WORD = r"""['"]?([\w.+-]*\w)['"]?"""
_KEYWORD = "degree|penalty|cv|rule|task|rate"
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(`--[^`]+`) or `Reading\([^`]*\)`", r"\1"),
        (r"(?:cv=)?sf\.\w+\([^)]*\) or (?=--)", ""),
        (r"(?:cv=)?sf\.Groups\([^)]*\)", "--groups COL"),
        (r"(?:cv=)?sf\.TimeOrder\([^)]*\)", "--time COL"),
        (r"(?:solver=)?sf\.GradientDescent\(\)", "--solver gradient-descent"),
        (r"(?<= )(standardize|intercept|interactions)=False\b", r"--no-\1"),
        (r"(?<= )(standardize|intercept|interactions)=True\b", r"--\1"),
        (r"(?<= )penalty=None\b", "--penalty none"),
        # Only where the message advises one, since a level is written as size=large too.
        (
            rf"(?<!\w)([Uu]se|[Pp]ass|[Tt]ry|with|or|and) ({_KEYWORD})={_WORD}",
            r"\1 --\2 \3",
        ),
        (r"^(degree|lam|budget|mix|size|keep|factors|rate|steps) (?=must|lists|names)", r"--\1 "),
        (r"^level (?=must)", "--interval "),
        (r"Use predict_proba\.", "Leave out --interval: classes come with probabilities."),
        (r"name it among the columns\b", "name it with --columns"),
    ]
]


def reworded(text: str) -> str:
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text


def reworded_notes(notes: Iterable[Note]) -> list[Note]:
    """Each once, however often it was made."""
    return [Note(reworded(note.text), note.doubt) for note in dict.fromkeys(notes)]
