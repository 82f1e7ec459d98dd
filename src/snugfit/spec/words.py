"""Wording that many messages share."""


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plainly(size: float) -> str:
    """As in "65,930" and "0.1235": an exponent only where the digits would be too many."""
    return f"{size:,.0f}" if 1e3 <= size < 1e12 else f"{size:.4g}"
