"""The report: one HTML file that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from snugfit.pictures.drawing.figures import plain_settings
from snugfit.pictures.drawing.svg import SvgRenderer
from snugfit.pictures.scenes.records import Report
from snugfit.spec.words import percent

_TEMPLATES = Environment(
    loader=PackageLoader("snugfit.pictures.drawing"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(report: Report, path: Path) -> None:
    with plain_settings():
        page = _TEMPLATES.get_template("report.html").render(
            report=report, percent=percent, svg_of=SvgRenderer().svg_of
        )
    path.write_text(page, encoding="utf-8", errors="replace")
