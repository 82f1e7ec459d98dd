"""`snugfit compare`."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from snugfit.cli.outputs import check_ending, check_outputs, write_all, write_table
from snugfit.cli.parser import parse_model
from snugfit.cli.results import plain, table_lines
from snugfit.cli.settings import keywords_of, reading_of, validation_of
from snugfit.cli.terminal import show, show_notes, watching
from snugfit.cli.values import UsageError
from snugfit.comparing import compare
from snugfit.fitting import fit
from snugfit.model.intervals import require_level
from snugfit.rows.reading import open_table
from snugfit.spec.errors import Note, SnugfitError


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Say which model a refusal is about."""
    try:
        yield
    except SnugfitError as error:
        raise type(error)(f"In the model {name!r}: {error}") from None


def _models(options: Namespace) -> dict[str, Namespace]:
    """Each model's options: the shared ones, and then its own."""
    models = {}
    for text in options.model:
        name, _, own = (text, "", text) if text.lstrip().startswith("-") else text.partition("=")
        if not name.strip() or name in models or (name == text and not own):
            raise UsageError(
                f"--model takes a new name and its options, such as 'line=--degree 1', or "
                f"'usual=' for none, not {text!r}."
            )
        with _about(name):
            try:
                arguments = shlex.split(own)
            except ValueError as error:
                raise UsageError(f"{error}.") from None
            models[name] = parse_model(arguments, options)
    if len(models) < 2:
        raise UsageError("Give --model two or more times, as in --model 'line=--degree 1'.")
    return models


def run(options: Namespace) -> None:
    require_level(options.level, "--level")
    models, keywords, fits = _models(options), {}, {}
    for name, own in models.items():
        with _about(name):
            keywords[name] = keywords_of(own)
    outputs = [] if options.output is None else [options.output]
    check_outputs(outputs)
    with watching("Comparing"):
        table, holdout = (
            None if files[0] is None else open_table(files, reading_of(options))
            for files in (options.files, [options.validate])
        )
        check_outputs(outputs, [path for t in (table, holdout) if t for path in t.paths])
        check_ending(options.output, ".csv")
        cv = validation_of(options, holdout)
        for name in models:
            with _about(name):
                fits[name] = fit(table, options.target, cv=cv, **keywords[name])
        ranking = compare(fits, options.level)
        write_all(dict.fromkeys(outputs, partial(write_table, ranking)))
    doubts = {name: fitted.doubts for name, fitted in fits.items()}
    if options.json:
        record = {**ranking, "caption": ranking.caption, "warnings": doubts}
        print(json.dumps(plain(record), indent=2, allow_nan=False))
        return
    show(table_lines("comparison", ranking))
    show_notes(Note(f"In {name!r}: {text}", True) for name in doubts for text in doubts[name])
