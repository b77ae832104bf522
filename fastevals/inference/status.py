"""What a row's `status` says: why a value is null, or why its interval is in doubt."""

from enum import IntFlag, auto
from functools import cache


class Doubt(IntFlag):
    FEW_POSITIVES = auto()
    FEW_NEGATIVES = auto()
    FEW_ROWS = auto()
    FEW_CLUSTERS = auto()
    FEW_RESAMPLES = auto()
    NO_RESAMPLES = auto()
    BIASED_RESAMPLES = auto()
    MANY_UNDEFINED = auto()
    NO_SPREAD = auto()
    UNDEFINED_FOLDS = auto()
    ONE_FOLD = auto()
    NO_TEST_FRACTION = auto()
    BOOTSTRAP_ROLES = auto()
    NO_CHANCE_LEVEL = auto()
    RULES_NOT_MET = auto()
    CLASSES_LEFT_OUT = auto()
    UNDEFINED = auto()
    NO_WEIGHT = auto()


@cache
def status(doubts: int, undefined: str) -> str:
    """`undefined` is the metric's own reason for having no value."""
    if doubts & Doubt.UNDEFINED:
        return "no_weight" if doubts & Doubt.NO_WEIGHT else undefined
    return (
        "_and_".join(str(doubt.name).lower() for doubt in Doubt(doubts & ~Doubt.NO_WEIGHT)) or "ok"
    )


TRUSTED = ("ok", status(Doubt.CLASSES_LEFT_OUT, ""))
