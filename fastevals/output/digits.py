"""How many digits a number deserves."""

import math
from collections.abc import Sequence

_MOST_DECIMALS = 10
_NOISE = 1e-12  # relative differences below this come from rounding


def with_interval(
    value: float,
    lower: float | None = None,
    upper: float | None = None,
    *,
    signed: bool = False,
    apart_from: Sequence[float] = (),
    decimals: int | None = None,
) -> tuple[str, str]:
    """Return a value and its interval, by default to the decimals that they deserve.

    Numbers that differ never print alike, nor like 0, 1 or one of `apart_from`.
    """
    numbers = [value] if lower is None or upper is None else [value, lower, upper]
    finite = _finite(numbers)
    size = max(map(abs, finite))
    if decimals is None:
        decimals = decimals_for(numbers)
    others = [*finite, 0, 1, *apart_from]
    pairs = [(a, b) for a in finite for b in others if abs(a - b) > _NOISE * size]
    while decimals < _MOST_DECIMALS and any(
        round(a, decimals) == round(b, decimals) for a, b in pairs
    ):
        decimals += 1
    form = ".2e" if size and not 1e-7 <= size < 1e15 else f",.{min(decimals, _MOST_DECIMALS)}f"
    # Adding 0 takes the sign off -0.0.
    first, *ends = (format(number + 0.0, ("+" if signed else "") + form) for number in numbers)
    return first, f"[{', '.join(ends)}]" if ends else ""


def decimals_for(numbers: Sequence[float | None]) -> int:
    """Return enough decimals for two digits of the numbers' spread, or four of a lone number."""
    finite = _finite(numbers)
    size, width = max(map(abs, finite)), max(finite) - min(finite)
    if _NOISE * size < width < math.inf:
        return max(_decimals(width, 2), min(3, _decimals(size, 4)))
    if 0.99 < size < 1 - _NOISE:
        return _decimals(1 - size, 2)
    return _decimals(size or 1, 4)


def plain(value: float | None, decimals: int | None = None) -> str:
    return "" if value is None else with_interval(value, decimals=decimals)[0]


def percent(share: float) -> str:
    """Format a share to a tenth of a percent, and finer near 0% and 100%."""
    margin = 100 * min(share, 1 - share)
    decimals = max(1, _decimals(margin, 2)) if margin > _NOISE else 1
    return f"{100 * share:.{decimals}f}".rstrip("0").removesuffix(".") + "%"


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _finite(numbers: Sequence[float | None]) -> list[float]:
    return [number for number in numbers if number is not None and math.isfinite(number)] or [0.0]


def _decimals(number: float, significant: int) -> int:
    return max(0, significant - 1 - math.floor(math.log10(number)))
