"""Turn a text file's bytes into text."""

from typing import NamedTuple

import chardet

from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import option

# A table has too few words to tell one legacy code page from another, so only one is allowed.
ENCODINGS = frozenset({"ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"})


class Decoded(NamedTuple):
    """A text, the name of its codec, and what the user should know about that."""

    text: str
    encoding: str
    notes: list[Note]


def decode(data: bytes, encoding: str | None, origin: str) -> Decoded:
    """Decode `data` with the user's encoding, or else with the one that chardet detects."""
    codec = (
        encoding
        or chardet.detect(
            data,
            include_encodings=ENCODINGS,
            max_bytes=len(data) + 1,
            compat_names=False,
            no_match_encoding=None,
        )["encoding"]
    )
    if codec is None:
        raise encoding_error(origin, "UTF-8")
    try:
        text = data.decode(codec).removeprefix("\ufeff")
    except UnicodeError:
        raise encoding_error(origin, codec) from None
    if encoding or codec != "cp1252":
        return Decoded(text, codec, [])
    hint = f"If its letters look wrong, name its encoding, as in {option('encoding', 'cp1251')}"
    return Decoded(text, codec, [Note(f"{origin} is not UTF-8, and is read as {codec}. {hint}.")])


def encoding_error(origin: str, tried: str) -> SnugfitError:
    """Return the error for bytes that are not text in the encoding that was `tried`."""
    return SnugfitError(
        f"{origin} is a binary file, or text in another encoding than {tried}. "
        "Give delimited text, Parquet or Excel, or name the encoding, as in "
        f"{option('encoding', 'cp1251')}."
    )
