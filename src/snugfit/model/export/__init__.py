"""A model as source code, a query, spreadsheet formulas or mathematics.

`program` describes the computation once, as `expressions`. Each language is a `Printer` of those.
"""

from snugfit.model.export.c import CPrinter
from snugfit.model.export.excel import ExcelPrinter
from snugfit.model.export.latex import LatexPrinter
from snugfit.model.export.printer import Printer
from snugfit.model.export.program import program_of
from snugfit.model.export.python import PythonPrinter
from snugfit.model.export.sql import SqlPrinter
from snugfit.model.predictor import Predictor
from snugfit.spec.errors import unknown

PRINTERS: dict[str, type[Printer]] = {
    "python": PythonPrinter,
    "c": CPrinter,
    "sql": SqlPrinter,
    "excel": ExcelPrinter,
    "latex": LatexPrinter,
}


def export(model: Predictor, language: str) -> str:
    printer = PRINTERS.get(str(language).lower())
    if printer is None:
        raise unknown("language", language, PRINTERS)
    return printer.write(program_of(model))
