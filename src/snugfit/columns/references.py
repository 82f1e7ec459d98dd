"""Reference levels: the level of a category that the others are measured against."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from snugfit.columns.sources import Level, canonical_key
from snugfit.rows.reading import find_name
from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.reading import option
from snugfit.spec.spelling import setting


def references_by_column(given: Any, names: Collection[str]) -> dict[str, Any]:
    """The user's mapping, with each column's name as it is among these inputs."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise SnugfitError(
            f"reference must map columns to levels, as {{'grade': 'A'}} does, not {given!r:.60}."
        )
    return {find_name(name, names, "input column"): level for name, level in given.items()}


def not_a_category(name: str) -> SnugfitError:
    return SnugfitError(
        f"{setting('reference')} names {name}, which is not used as a category. If its numbers "
        f"are labels, add {option('categories', name)}."
    )


def reference_index(levels: Sequence[Level], name: str, wanted: Any) -> int:
    for at, level in enumerate(levels):
        if canonical_key(wanted) in level.keys:
            return at
    raise unknown(f"level of {name} called", wanted, [level.label for level in levels])
