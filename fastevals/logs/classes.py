"""When two labels are the same class."""

import math
import re
from decimal import Decimal

POSITIVE, NEGATIVE = "1", "0"
# What --listed and --unlisted give a row, whatever the classes are called.
LISTED, UNLISTED = "\0listed", "\0unlisted"
_WORDS = {"true": POSITIVE, "yes": POSITIVE, "false": NEGATIVE, "no": NEGATIVE}
_WHOLE = re.compile(r"\+?(0|-?[1-9]\d*)(\.0*)?")


def spelling(value: object) -> str | None:
    """A label of any type as trimmed text, with 1.0 as 1. None when it is missing."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    text = str(value).strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text or None


def class_of(value: object) -> str | None:
    """The class that a label stands for: its spelling, with true and yes as 1, and so on."""
    text = spelling(value)
    return text and _WORDS.get(text.lower(), text)
