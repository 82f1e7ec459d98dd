"""Users' text and cells' addresses, as a spreadsheet takes them in a paste."""

from snugfit.model.export.printer import batches
from snugfit.spec.spreadsheets import inert

# Excel's limit on the characters of a string in a formula.
MAX_STRING = 255


def length(text: str) -> int:
    """Return a text's length as Excel counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


def letters(column: int) -> str:
    """Return a column's letters: 1 is A, and 27 is AA."""
    rest, letter = divmod(column - 1, 26)
    return (letters(rest) if rest else "") + chr(ord("A") + letter)


def heading(text: str) -> str:
    """Return a heading that is safe to paste. A leading quote would join the cells after it."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith('"') else inert(text)


def string(text: str) -> str:
    """Return text as short Excel literals joined by "&", with CHAR() for control characters."""
    parts: list[str] = []
    for piece in batches(text, MAX_STRING // 2) or [""]:
        quoted = "".join(f'"&CHAR({ord(v)})&"' if v < " " else v.replace('"', '""') for v in piece)
        parts.append(f'"{quoted}"')
    joined = "&".join(parts)
    return joined[3:-3] if len(text) == 1 and text < " " else joined
