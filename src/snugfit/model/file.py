"""Write and read the model file."""

import os
from functools import reduce
from operator import or_
from typing import Any

import msgspec
import numpy as np

from snugfit.model.migration import migrated
from snugfit.model.predictor import Predictor
from snugfit.model.restoring import require_same_fields, restored
from snugfit.model.schema import FORMAT, VERSION, Header, StoredModel
from snugfit.model.storing import stored
from snugfit.spec.errors import SnugfitError
from snugfit.spec.output import PathLike, written_atomically
from snugfit.terms.kinds import KINDS

# Some 40 million coefficients.
MAX_BYTES = 2**30
# Fields are laid out down to a column or a part's arrays. Anything deeper shares a line.
LAID_OUT_DEPTH = 3


def write_model(model: Predictor, path: PathLike) -> None:
    record = stored(model)
    try:
        content = _laid_out(msgspec.to_builtins(record, enc_hook=_plain)) + b"\n"
        if len(content) > MAX_BYTES:
            raise ValueError(f"It takes over {MAX_BYTES >> 30} GiB")
        # A file that would not load must never replace one that does.
        _decode(content)
    except (ValueError, msgspec.DecodeError) as error:
        raise SnugfitError(f"This model cannot be saved. {error}.") from error
    with written_atomically(path) as temporary:
        temporary.write_bytes(content)


def read_model(path: PathLike) -> Predictor:
    if not isinstance(path, str | os.PathLike):
        raise SnugfitError(f"Give the path of a model file, not {path!r:.60}.")
    name, content = os.fspath(path), _read(path)
    try:
        header = msgspec.json.decode(content, type=Header)
        if header.format == FORMAT and 1 <= header.version <= VERSION:
            return _decode(migrated(content, header.version))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise SnugfitError(
            f"The model file {name} is damaged: {error}. Restore it, or save the model again."
        ) from None
    if header.format == FORMAT and header.version > VERSION:
        raise SnugfitError(
            f"The model file {name} has version {header.version}, from a newer snugfit. "
            f"This one reads versions up to {VERSION}. Upgrade snugfit to load it."
        )
    raise _not_a_model(name, f'it does not state the "format" {FORMAT!r} and a known "version"')


def _read(path: PathLike) -> bytes:
    name = os.fspath(path)
    try:
        with open(os.path.expanduser(name), "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise _not_a_model(name, f"it is over the limit of {MAX_BYTES >> 30} GiB")
            if not file.peek().lstrip().startswith(b"{"):
                raise _not_a_model(name, "it is no JSON object" if file.peek() else "it is empty")
            return file.read()
    except OSError as error:
        raise SnugfitError(
            f"Cannot read the model file {name}: {str(error.strerror).lower()}. Check the path."
        ) from None


def _not_a_model(name: str, reason: str) -> SnugfitError:
    return SnugfitError(
        f"{name} is not a snugfit model file: {reason}. "
        "Give a file that `snugfit fit --save` or `save` wrote."
    )


def _decode(content: bytes) -> Predictor:
    parts: Any = reduce(or_, KINDS.values())
    record = msgspec.json.decode(content, type=StoredModel[parts])
    require_same_fields(msgspec.json.decode(content), record)
    return restored(record)


def _plain(value: Any) -> Any:
    """Convert a NumPy scalar, or a subclass of str, to the built-in type for JSON."""
    return value.item() if isinstance(value, np.generic) else str(value)


def _laid_out(value: Any, depth: int = 0) -> bytes:
    """JSON with a line for each field or record, and each array of numbers on one line."""
    records = isinstance(value, list | tuple) and value and isinstance(value[0], dict)
    if depth >= LAID_OUT_DEPTH or not (records or (isinstance(value, dict) and value)):
        return msgspec.json.format(msgspec.json.encode(value), indent=0)
    if records:
        ends, items = b"[]", [_laid_out(item, depth + 1) for item in value]
    else:
        ends = b"{}"
        items = [_laid_out(k) + b": " + _laid_out(v, depth + 1) for k, v in value.items()]
    margin = b"\n" + b"  " * depth
    return ends[:1] + b",".join(margin + b"  " + item for item in items) + margin + ends[1:]
