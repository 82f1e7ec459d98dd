"""Keep users' text from being run by a spreadsheet."""

import re

# The last four are the full-width forms, which some spreadsheets take for the first four.
_STARTS = frozenset("=+-@\uff1d\uff0b\uff0d\uff20")
# A signed number, or dashes that mark a gap.
_HARMLESS = re.compile(r"[-+][$€£]?[\d.,' ]*\d(?:[eE][-+]?\d+)? ?[%€]?|-+")


def inert(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    bare = text.strip()
    return f"'{text}" if bare[:1] in _STARTS and not _HARMLESS.fullmatch(bare) else text
