"""Everything that a person reads: results on standard output, the rest on standard error."""

import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from snugfit.printing.text import MAX_WIDTH, Line, printable, wrapped
from snugfit.spec.errors import Note
from snugfit.spec.progress import on_progress

# Work that ends within this many seconds shows no progress.
PATIENCE = 1.0


def width() -> int:
    return min(shutil.get_terminal_size().columns, MAX_WIDTH)


def paragraph(text: str, label: str = "", style: str = "") -> list[Line]:
    return list(wrapped(label, text, width(), style))


def show(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    """Print the lines. Rich is loaded only for a terminal, where its colours can be seen."""
    stream = stream or sys.stdout
    shown = [Line(printable(text), style) for text, style in lines]
    if stream.isatty():
        from rich.console import Console
        from rich.text import Text

        console = Console(file=stream, soft_wrap=True)
        for line in shown:
            console.print(Text(*line))
    else:
        stream.writelines(f"{line.text}\n" for line in shown)


def complain(message: str, label: str = "Error: ") -> None:
    """Print an error. In a log it keeps to one line, so that it can be searched for."""
    with suppress(OSError):
        show(_aside(message, label, "red"), sys.stderr)


def show_notes(notes: Iterable[Note]) -> None:
    """Show each note once, however often it was made."""
    for text, doubt in dict.fromkeys(notes):
        show(_aside(text, *(("Warning: ", "yellow") if doubt else ("Note: ", ""))), sys.stderr)


def _aside(text: str, label: str, style: str) -> list[Line]:
    return paragraph(text, label, style) if sys.stderr.isatty() else [Line(label + text)]


class _Progress:
    """Keeps the latest report from any thread, and shows it once `start` is called."""

    def __init__(self, task: str) -> None:
        self.latest: tuple[str, int, int | None] = (task, 0, None)
        self.lock = threading.Lock()
        self.compiling = False
        self.live: Any = None

    def __call__(self, task: str, done: int, total: int | None) -> None:
        with self.lock:
            if not task.startswith("Compiling"):
                self.latest = task, done, total
            elif not self.compiling:
                self.compiling = True
                say = self.live.console.print if self.live else _say
                say(f"{task}...")

    def start(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        def current() -> Table:
            task, done, total = self.latest
            count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else ""
            row = Table.grid(padding=(0, 1))
            row.add_row(printable(task), ProgressBar(total or None, done, width=30), count)
            return row

        console = Console(stderr=True, markup=False, highlight=False)
        with self.lock:
            self.live = Live(
                console=console, get_renderable=current, transient=True, redirect_stdout=False
            )
            self.live.start()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def watching(task: str, with_bar: bool = True) -> Iterator[None]:
    """Show the progress of long work on a terminal, and always say when Numba is compiling."""
    progress = _Progress(task)
    timer = threading.Timer(PATIENCE, progress.start)
    if with_bar and sys.stderr.isatty():
        timer.start()
    try:
        with on_progress(progress):
            yield
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        if progress.live:
            progress.live.stop()
