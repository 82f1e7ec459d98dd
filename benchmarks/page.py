"""Store a benchmark's results, and show them as a table in docs/benchmarks.md."""

import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def machine() -> str:
    """The hardware and the numerical libraries, in a line."""
    cpu_info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    blas = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    parts = [
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores",
        f"Python {platform.python_version()}",
        *(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Numba")),
        *(f"BLAS kernels for {kernels}" for kernels in blas),
    ]
    return ", ".join(parts)


def store(name: str, results: dict[str, Any], folder: Path = RESULTS) -> dict[str, Any]:
    """Merge `results` into NAME.json, and return all that it now holds."""
    file = folder / f"{name}.json"
    merged = (json.loads(file.read_text()) if file.exists() else {}) | results
    folder.mkdir(exist_ok=True)
    file.write_text(json.dumps(merged, indent=1) + "\n")
    return merged


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def publish(name: str, text: str, page: Path = PAGE) -> None:
    """Replace what lies between the lines <!-- NAME --> and <!-- end NAME --> of the page."""
    opening, closing = f"<!-- {name} -->", f"<!-- end {name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{page} needs the lines {opening} and {closing} to hold this table.")
    page.write_text(f"{before}{opening}\n{text}\n{closing}{after}", encoding="utf-8")


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def ratio(value: float) -> str:
    return f"{value:.1f}×" if value < 10 else f"{value:,.0f}×"
