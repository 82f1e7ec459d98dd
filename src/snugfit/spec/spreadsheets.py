"""Keep users' text from being run by a spreadsheet."""

import re

_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?%?")


def inert(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    start = text.lstrip()[:1]
    runs = start and start in "=+-@＝＋－＠" and not _NUMBER.fullmatch(text.strip())  # noqa: RUF001
    return f"'{text}" if runs and text.strip("-+ ") else text
