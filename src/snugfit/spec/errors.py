"""The error and the warning that snugfit raises, and the notes that it collects for the user."""

import difflib
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_PACKAGE = str(Path(__file__).parent.parent) + os.sep


class SnugfitError(ValueError):
    """A request that snugfit refuses. The message gives the cause, the place and the remedy."""


class FitWarning(UserWarning):
    """Something that puts a result in doubt."""


class Note(NamedTuple):
    """A sentence for the user. One that puts the result in `doubt` is also a warning."""

    text: str
    doubt: bool = False


def warn_of(notes: Iterable[Note]) -> None:
    """Raise each doubtful note as a `FitWarning`, attributed to the caller's own line."""
    for note in notes:
        if note.doubt:
            level = 1
            frame: FrameType | None = sys._getframe()
            while frame and frame.f_code.co_filename.startswith(_PACKAGE):
                level, frame = level + 1, frame.f_back
            warnings.warn(note.text, FitWarning, stacklevel=level)


def add_new_notes(notes: list[Note], found: Iterable[Note]) -> None:
    """Append each note that is not yet in `notes`, and warn of those that are doubts."""
    fresh = [note for note in found if note not in notes]
    notes += fresh
    warn_of(fresh)


def listed(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Join items for a sentence, cutting a long list short."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def unknown(kind: str, name: object, known: Iterable[str]) -> SnugfitError:
    """The error for a name that does not exist, suggesting the nearest one that does."""
    by_lower = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    if nearest:
        return SnugfitError(f"There is no {kind} {name!r}. Did you mean {by_lower[nearest[0]]!r}?")
    choices = listed(map(repr, by_lower.values()), most=12)
    return SnugfitError(f"There is no {kind} {name!r}. The choices are {choices}.")
