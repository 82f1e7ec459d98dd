"""A model as source code, a query, spreadsheet formulas or mathematics.

`program` describes the computation once, as expressions. Each language has a `Printer` of those.
"""

from collections.abc import Callable

from snugfit.model.export.c import DEFAULT_NAME, write_c
from snugfit.model.export.excel import write_excel
from snugfit.model.export.latex import write_latex
from snugfit.model.export.python import write_python
from snugfit.model.export.sql import write_sql
from snugfit.model.predictor import Predictor
from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.spelling import setting

WRITERS: dict[str, Callable[[Predictor], str]] = {
    "python": write_python,
    "c": write_c,
    "sql": write_sql,
    "excel": write_excel,
    "latex": write_latex,
}
PRECISIONS = "double", "float"


def export(
    model: Predictor, language: str, name: str | None = None, precision: str = "double"
) -> str:
    writer = WRITERS.get(str(language).lower())
    if writer is None:
        raise unknown("language", language, WRITERS)
    if not isinstance(precision, str) or precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if writer is write_c:
        return write_c(model, DEFAULT_NAME if name is None else name, precision == "float")
    if name is not None or precision != "double":
        given = setting("precision" if name is None else "name")
        raise SnugfitError(f"{given} is for the C export alone. Leave it out for {language}.")
    return writer(model)
