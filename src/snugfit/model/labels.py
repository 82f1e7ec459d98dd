"""Class labels as JSON values and back, each keeping its type."""

import datetime
import decimal
import re
import uuid
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from snugfit.model.schema import Label
from snugfit.spec.errors import SnugfitError

# A datetime is also a date, so it comes first.
_TYPES: dict[str, type] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
    "duration": datetime.timedelta,
    "decimal": decimal.Decimal,
    "bytes": bytes,
    "uuid": uuid.UUID,
}
_NUMPY_TIME = re.compile(r"(datetime|timedelta)64\[\d{0,9}[A-Za-z]{1,2}\]")


def stored_labels(classes: NDArray[Any]) -> list[Any]:
    if classes.dtype.kind in "mM":
        return [Label(classes.dtype.name, str(count)) for count in classes.astype(np.int64)]
    return [_stored(label) for label in classes.tolist()]


def _stored(label: Any) -> Any:
    if isinstance(label, bool | int | float | str):
        return label
    for name, kind in _TYPES.items():
        if isinstance(label, kind):
            return Label(name, msgspec.to_builtins(label, enc_hook=lambda it: it.isoformat()))
    raise SnugfitError(
        f"The class {label!r} is of type {type(label).__name__}, which a model file cannot hold. "
        "Fit with text or numbers as the labels."
    )


def restored_labels(stored: Sequence[Any]) -> NDArray[Any]:
    """Raises ValueError for labels that no fit could have had."""
    labels = [_restored(label) if isinstance(label, Label) else label for label in stored]
    if len(set(labels)) < len(labels):
        raise ValueError("a class is repeated")
    return np.array(labels, object if len(set(map(type, labels))) > 1 else None)


def _restored(label: Label) -> Any:
    if _NUMPY_TIME.fullmatch(label.type):
        return np.int64(label.text).astype(label.type)
    if label.type not in _TYPES:
        raise ValueError(f"there is no type {label.type!r}")
    return msgspec.convert(label.text, _TYPES[label.type])
