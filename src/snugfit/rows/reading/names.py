"""Column names: tidy them, and find the one that a user means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from snugfit.spec.errors import SnugfitError, listed, unknown


def find_name(name: object, names: Collection[str], kind: str = "column") -> str:
    """Return the column that `name` means. Letter case and spaces may differ if only one fits."""
    if isinstance(name, str) and name in names:
        return name
    wanted = _folded(str(name))
    matches = [known for known in names if _folded(known) == wanted]
    if len(matches) > 1:
        choices = listed(map(repr, matches))
        raise SnugfitError(f"The name {name!r} fits the {kind}s {choices}. Give it exactly.")
    if not matches:
        raise unknown(kind, name, names)
    return matches[0]


def distinct_names(given: Iterable[object], where: str) -> list[str]:
    """Strip the names, number the blank ones, and refuse any that repeat."""
    names = [str(name).strip() or f"column{at}" for at, name in enumerate(given, 1)]
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        places = listed(at for at, other in enumerate(names, 1) if other == name)
        raise SnugfitError(
            f"Columns {places} in {where} are duplicates: each is named {name!r}. "
            "Give each column a name of its own."
        )
    return names


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words, alike for "PassengerId" and "passenger_id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+°?|№", spaced)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
