"""Make a plot, an animation or the report: `scenes` says what it shows, `drawing` draws it."""

import os
from pathlib import Path
from typing import Any

from snugfit.diagnosis.study import Study
from snugfit.pictures.drawing.figures import Figure, figure_of
from snugfit.pictures.drawing.gif import write_gif
from snugfit.pictures.drawing.report import write_report
from snugfit.pictures.scenes.gallery import Gallery
from snugfit.pictures.scenes.report import report_of
from snugfit.rows.threads import own_threads
from snugfit.spec.errors import SnugfitError
from snugfit.spec.output import PathLike, check_output, written_atomically


def plot(study: Study, kind: str | None = None, ax: Any = None, **options: Any) -> Figure:
    """Draw on `ax`, or on a new figure that pyplot knows nothing of."""
    with own_threads():
        return figure_of(Gallery(study).scene(kind, options), ax)


def animate(study: Study, path: PathLike, over: str | None = None) -> None:
    """Write a GIF with a frame for each "degree", "lam", "size" or "step"."""
    _check_target(study, path)
    if Path(path).suffix.lower() not in (".gif", ""):
        raise SnugfitError(f"An animation is a GIF, so end {os.fspath(path)!r} with .gif.")
    with own_threads(), written_atomically(path) as temporary:
        write_gif(Gallery(study).animation(over), temporary)


def report(study: Study, path: PathLike) -> None:
    """Write one HTML file that needs no network."""
    _check_target(study, path)
    with own_threads(), written_atomically(path) as temporary:
        write_report(report_of(study), temporary)


def _check_target(study: Study, path: PathLike) -> None:
    if check_output(path) in map(Path.resolve, study.data.paths):
        raise SnugfitError(
            f"Cannot write {os.fspath(path)!r}: the rows were read from it. Choose another name."
        )
