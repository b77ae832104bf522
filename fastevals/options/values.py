"""Readers of option values. Each takes what a flag, TOML or Python gave, or raises ValueError."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

Reader = Callable[[Any], Any]


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise ValueError("must be text")
    return str(value)


def scalar(value: Any) -> str:
    """Return a class, a number or a time, as the command line would spell it."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise ValueError("must be a single value")
    return str(value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def whole(least: int, most: int = 2**63 - 1) -> Reader:
    def read(value: Any) -> int:
        if isinstance(value, str) and value.strip().lstrip("+-").isdecimal():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise ValueError("must be a whole number")
        if int(value) < least:
            raise ValueError(f"must be at least {least}")
        if int(value) > most:
            raise ValueError(f"must be within the limit of {most:,}")
        return int(value)

    return read


def number(value: Any) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        result = math.nan
    if math.isnan(result):
        raise ValueError("must be a number")
    return result


def positive(value: Any) -> float:
    if not 0 < (result := number(value)) < math.inf:
        raise ValueError("must be a number above 0")
    return result


def fraction(value: Any) -> float:
    if not 0 < (result := number(value)) < 1:
        raise ValueError("must lie strictly between 0 and 1")
    return result


def share(value: Any) -> float:
    """Read a fraction, which may be written as a percentage."""
    is_percentage = isinstance(value, str) and value.endswith("%")
    return fraction(number(value[:-1]) / 100 if is_percentage else value)


def day(value: Any) -> date:
    try:
        return date.fromisoformat(scalar(value))
    except ValueError:
        raise ValueError("must be a date such as 2026-03-01") from None


def zone(value: Any) -> str:
    try:
        return text(value) if value == "UTC" else ZoneInfo(text(value)).key
    except (KeyError, ValueError, OSError):
        raise ValueError("must be a time zone such as Europe/Paris") from None


def choice(*choices: str) -> Reader:
    def read(value: Any) -> str:
        if str(value) not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return str(value)

    return read


def anything(value: Any) -> Any:
    return value


def items(value: Any) -> list[Any]:
    """Return one value or several as a list. A mapping gives its `KEY=VALUE` pairs."""
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def comma_list(read: Reader) -> Reader:
    def read_all(value: Any) -> tuple[Any, ...]:
        return tuple(map(read, value.split(",") if isinstance(value, str) else items(value)))

    return read_all


def slicing(value: Any) -> str:
    return ",".join(map(text, items(value)))
