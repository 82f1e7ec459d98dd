"""Numbers as people write them: decimal commas, thousands marks, currency, percent, units."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from snugfit.rows.reading.cells import VALUE_GAPS, DecimalMark, NumberText, PlainNumbers
from snugfit.spec.arrays import Floats

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫₱฿¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč)"
# Any word may follow a space. Without one, only plain units do: 12A and 3rd are labels.
_PLAIN_UNIT = r"[%‰]|°[CF]?|[kcm]?m[23]?|[km]?g|ml|lbs?"
_UNIT = rf"{_PLAIN_UNIT}|(?<= )[^\W\d_][^\s,]{{0,11}}"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<last>-?)"
    rf" ?(?P<after>{_CURRENCY}|{_UNIT})?"
)
# No other word may follow the brackets, since "(1) Yes" is a label.
_BRACKETED = re.compile(rf"({_CURRENCY})? ?\(([^-+()]+)\) ?({_CURRENCY}|{_PLAIN_UNIT})?")
# Thousands come in threes, or in India's twos before the last three.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,))"
        rf"(?:[{mark}](\d*))?"
    )
    for mark, other in (".,", ",.")
}
_AROUND = re.compile(r"-?([^-\d.,]*)-?\d[\d.,]*(\D*)")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Superscripts and subscripts are refused, since Unicode normalisation would turn 10² into 102.
_POWER = re.compile(r"\d[⁰¹²³⁴-⁹₀-₉]")
_LOOKALIKES = str.maketrans({"−": "-", "–": "-", "’": "'"})
# Longer than any number that a person or a program writes.
_LONGEST = 400
_FLOATS = list[float]


class Numerals(NamedTuple):
    """For each text its value, or NaN if it is no number, and the unit beside it."""

    values: Floats
    units: Sequence[str]


class MarkEvidence(NamedTuple):
    """The decimal `mark` that some numbers must have, or an ambiguous `example`."""

    mark: DecimalMark | None = None
    example: str | None = None


def read_numbers(texts: Sequence[str], mark: DecimalMark | None) -> Numerals:
    """Read stripped texts, with this decimal mark. Every value is correctly rounded."""
    values = plain_numbers(texts, mark or ".")
    if values is not None:
        return Numerals(values, [""] * len(texts))
    if alike := _written_alike(texts, mark or "."):
        return alike
    pairs = [read_number(text, mark or ".") for text in texts]
    return Numerals(np.array([value for value, _ in pairs]), [unit for _, unit in pairs])


def _written_alike(texts: Sequence[str], mark: DecimalMark) -> Numerals | None:
    """Parse all the texts in one step, if they share the first one's unit and format."""
    around = _AROUND.fullmatch(texts[0])
    value, unit = read_number(texts[0], mark)
    if not around or math.isnan(value) or unit != "".join(around.groups()).strip():
        return None
    (before, after), other = map(re.escape, around.groups()), "," if mark == "." else "."
    digits = rf"(?:[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+|[0-9]{{1,30}})(?:[{mark}][0-9]+)?"
    joined = "\n".join(texts) + "\n"
    if not re.fullmatch(rf"(?:(?:-{before}|{before}-?){digits}{after}\n)++", joined):
        return None
    joined = joined.replace(f"{around[2]}\n", "\n").replace(around[1], "")
    values = plain_numbers(joined.replace(other, "").split(), mark)
    if values is None or len(values) != len(texts):
        return None
    return Numerals(values, [unit] * len(texts))


def read_number(text: str, mark: DecimalMark) -> tuple[float, str]:
    """Return one text's value and unit. The value is NaN if the text is no number."""
    if isinstance(text, NumberText) or ("_" not in text and (mark == "." or "." not in text)):
        try:
            return float(text.replace(",", ".") if mark == "," else text), ""
        except ValueError:
            pass
    if len(text) > _LONGEST:
        return math.nan, ""
    if not text.isascii():
        if _POWER.search(text):
            return math.nan, ""
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    if "(" in text and (debit := _BRACKETED.fullmatch(text)):
        text = "-" + "".join(debit.groups(""))
    found = _NUMBER.fullmatch(text)
    digits = found and _DIGITS[mark].fullmatch(found["digits"])
    if not found or not digits:
        return math.nan, ""
    sign = found["sign"] + found["inner"] + found["last"]
    if len(sign) > 1 or (found["before"] and found["after"]):
        return math.nan, ""
    whole = "".join(filter(str.isdecimal, digits[1]))
    value = float(f"{sign}{whole}.{digits[2] or ''}{found['exponent'] or ''}")
    return value, found["before"] or found["after"] or ""


def is_number(text: str) -> bool:
    """Return whether the text is a number under either decimal mark."""
    if not math.isnan(read_number(text, ".")[0]):
        return True
    # A text with no mark reads alike either way.
    return ("," in text or "." in text or not text.isascii()) and not math.isnan(
        read_number(text, ",")[0]
    )


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def infer_decimal_mark(texts: Sequence[str]) -> MarkEvidence:
    """Find the decimal mark under which more of the texts are numbers."""
    marked = [t for t in texts if ("." in t or "," in t) and not isinstance(t, NumberText)]
    if not marked:
        return MarkEvidence()
    if plain_numbers(marked, ".") is not None and not all(map(_EITHER_WAY.fullmatch, marked)):
        return MarkEvidence(".")
    by_point = np.isfinite(read_numbers(marked, ".").values)
    by_comma = np.isfinite(read_numbers(marked, ",").values)
    if (by_point != by_comma).any():
        return MarkEvidence("," if by_comma.sum() > by_point.sum() else ".")
    return MarkEvidence(example=marked[by_point.argmax()] if by_point.any() else None)


def find_decisive(texts: Sequence[str]) -> list[int]:
    """Return the positions of the first ambiguous number, and of the first that shows its mark."""
    found: list[int] = []
    for at, text in enumerate(texts):
        if "." in text or "," in text:
            if _EITHER_WAY.fullmatch(text.strip()):
                found = found or [at]
            elif text.strip().lower() not in VALUE_GAPS:
                return [*found, at]
    return found


def unambiguous_numbers(texts: Sequence[str]) -> PlainNumbers | None:
    """Parse the texts if all are plain or missing, and no point could be a thousands mark."""
    gaps = 0
    if (values := plain_numbers(texts, ".")) is None:
        if not all(text.lower() in VALUE_GAPS or is_number(text) for text in texts[:2]):
            return None
        texts = ["nan" if text.lower() in VALUE_GAPS else text for text in texts]
        values, gaps = plain_numbers(texts, "."), texts.count("nan")
    if values is None or not 0 < np.count_nonzero(np.isfinite(values)) == len(texts) - gaps:
        return None
    marked = (text for text in texts if "." in text and not isinstance(text, NumberText))
    if not all(_EITHER_WAY.fullmatch(text.strip()) for text in marked):
        return PlainNumbers(values, has_point=True)
    return None if "." in "".join(texts) else PlainNumbers(values, has_point=False)


def plain_numbers(texts: Sequence[str], mark: DecimalMark) -> Floats | None:
    """Parse the texts if all are as a program writes numbers, with no unit or thousands mark."""
    if mark == ",":
        if "." in "".join(texts):
            return None
        texts = [text.replace(",", ".") for text in texts]
    values: Iterable[float]
    try:
        # As exact as `float` and four times as fast, but only for the spellings that JSON has.
        values = msgspec.convert(texts, _FLOATS, strict=False)
    except msgspec.ValidationError:
        if "_" in "".join(texts):
            return None
        values = map(float, texts)
    try:
        return np.fromiter(values, np.float64, len(texts))
    except ValueError:
        return None
