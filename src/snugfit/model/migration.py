"""Bring the content of an older model file to the present version, before it is checked."""

from typing import Any

import msgspec

from snugfit.families import family_for


def _from_version_1(record: dict[str, Any]) -> None:
    """Version 1 knew only squared error and log loss, and told them apart by the classes.

    Its parts were all polynomials, and its categories all indicators.
    """
    classes = record.get("classes")
    family = family_for(len(classes) if isinstance(classes, list) else 0)
    record |= {"version": 2, "family": {"name": family.name, "settings": {}}, "exposure": None}
    record |= {"sigma": None, "threshold": None}
    if isinstance(record.get("intervals"), dict):
        record["intervals"] |= {"ends": None, "whole": False, "drift": None}
    for part in _records(record, "parts"):
        part.setdefault("kind", "polynomial")
        part.setdefault("means", None)
    for source in _records(record.get("encoding"), "sources"):
        source.setdefault("indexed", False)


def _records(holder: Any, field: str) -> list[dict[str, Any]]:
    """The objects in a list. Anything else is damage, which the later checks will name."""
    found = holder.get(field) if isinstance(holder, dict) else None
    return [v for v in found if isinstance(v, dict)] if isinstance(found, list) else []


# Each step takes a file of that version to the next.
MIGRATIONS = {1: _from_version_1}


def migrated(content: bytes, version: int) -> bytes:
    if version not in MIGRATIONS:
        return content
    record = msgspec.json.decode(content)
    while record["version"] in MIGRATIONS:
        MIGRATIONS[record["version"]](record)
    return msgspec.json.encode(record)
