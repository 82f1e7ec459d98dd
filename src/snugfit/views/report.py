"""The report: one HTML file that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from snugfit.diagnosis.scenes.records import Report
from snugfit.views.figures import plain_settings
from snugfit.views.svg import Easel

_TEMPLATES = Environment(
    loader=PackageLoader("snugfit.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(report: Report, path: Path) -> None:
    with plain_settings():
        page = _TEMPLATES.get_template("report.html").render(report=report, svg_of=Easel().svg_of)
    path.write_text(page, encoding="utf-8", errors="replace")
