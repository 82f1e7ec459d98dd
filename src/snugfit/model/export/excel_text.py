"""Users' text and cells' addresses, as a spreadsheet takes them in a paste."""

from snugfit.model.export.printer import batches
from snugfit.spec.spreadsheets import inert

# Excel's limit on the characters of a string in a formula.
MAX_STRING = 255


def length(text: str) -> int:
    """Excel counts in UTF-16."""
    return len(text.encode("utf-16-le")) // 2


def letters(column: int) -> str:
    rest, letter = divmod(column - 1, 26)
    return (letters(rest) if rest else "") + chr(ord("A") + letter)


def heading(text: str) -> str:
    """A quote at the start would make a paste run on into the next cells."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith('"') else inert(text)


def string(text: str) -> str:
    """Short literals joined by "&". Control characters would break the paste, so go by code."""
    parts: list[str] = []
    for piece in batches(text, MAX_STRING // 2) or [""]:
        quoted = "".join(f'"&CHAR({ord(v)})&"' if v < " " else v.replace('"', '""') for v in piece)
        parts.append(f'"{quoted}"')
    joined = "&".join(parts)
    return joined[3:-3] if len(text) == 1 and text < " " else joined
