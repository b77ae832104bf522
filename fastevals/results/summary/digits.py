"""How many digits a number deserves."""

import math
from collections.abc import Sequence
from itertools import combinations

_MOST_DECIMALS = 10
_NOISE = 1e-12  # relative differences below this come from rounding


def with_interval(
    value: float,
    lower: float | None = None,
    upper: float | None = None,
    *,
    signed: bool = False,
    apart_from: Sequence[float] = (),
) -> tuple[str, str]:
    """A value and its interval, to the digits that the interval's width supports.

    Numbers that differ never print alike, nor like 0, 1 or one of `apart_from`.
    """
    numbers = [value] if lower is None or upper is None else [value, lower, upper]
    form = ("+" if signed else "") + _form(numbers, [0, 1, *apart_from])
    first, *ends = (format(number + 0.0, form) for number in numbers)  # adding 0 unsigns -0.0
    return first, f"[{', '.join(ends)}]" if ends else ""


def plain(value: float | None) -> str:
    return "" if value is None else with_interval(value)[0]


def percent(share: float) -> str:
    """To a tenth of a percent, and finer near 0% and 100%."""
    margin = 100 * min(share, 1 - share)
    decimals = max(1, _decimals(margin, 2)) if margin > _NOISE else 1
    return f"{100 * share:.{decimals}f}".rstrip("0").removesuffix(".") + "%"


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _form(numbers: list[float], landmarks: list[float]) -> str:
    finite = [number for number in numbers if math.isfinite(number)]
    size = max(map(abs, finite), default=0)
    if size and not 1e-7 <= size < 1e15:
        return ".2e"
    width = max(finite) - min(finite) if finite else 0
    if width > _NOISE * size:
        decimals = max(_decimals(width, 2), min(3, _decimals(size, 4)))
    else:
        decimals = _decimals(size or 1, 4)
        if 0.99 < size < 1 - _NOISE:
            decimals = _decimals(1 - size, 2)
    pairs = [
        (a, b) for a, b in combinations([*finite, *landmarks], 2) if abs(a - b) > _NOISE * size
    ]
    while decimals < _MOST_DECIMALS and any(
        round(a, decimals) == round(b, decimals) for a, b in pairs
    ):
        decimals += 1
    return f",.{min(decimals, _MOST_DECIMALS)}f"


def _decimals(number: float, significant: int) -> int:
    return max(0, significant - 1 - math.floor(math.log10(number)))
