"""Wording that many messages share."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(value: float, digits: int = 3) -> str:
    """A number to a few significant digits, as in 0.0123, 4,560 and 7.89e-09."""
    short = float(f"{value:.{digits}g}")
    return f"{short:,.0f}" if 1e6 <= abs(short) < 1e12 else f"{short:,g}"


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long name: its end often tells it from its neighbours."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def percent(share: float) -> str:
    return "<0.1%" if share < 0.0005 else f"{share:.1%}"


def plainly(size: float) -> str:
    """Format a number as in "65,930" or "0.1235", with an exponent only for extreme sizes."""
    return f"{size:,.0f}" if 1e3 <= size < 1e12 else f"{size:.4g}"
