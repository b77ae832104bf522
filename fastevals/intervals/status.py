"""What a row's `status` says: why a value is null, or why its interval is in doubt."""

from enum import IntFlag, auto
from functools import cache

import numpy as np

from fastevals.arrays import Array, Bools


class Status(IntFlag):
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
    UNEQUAL_SIZES = auto()
    NO_THRESHOLD = auto()
    UNLABELLED_SIDE = auto()
    SHORT_LOG = auto()
    RULES_NOT_MET = auto()
    CLASSES_LEFT_OUT = auto()
    UNDEFINED = auto()
    NO_WEIGHT = auto()

    def where(self, holds: Bools | np.bool_ | bool) -> Array:
        """Return this flag where something holds, and 0 elsewhere."""
        return np.asarray(holds * np.uint32(self))


@cache
def status_text(status: int, undefined: str) -> str:
    """Put a status into words. `undefined` is the metric's own reason for having no value."""
    if status & Status.UNDEFINED:
        return "no_weight" if status & Status.NO_WEIGHT else undefined
    return (
        "_and_".join(str(flag.name).lower() for flag in Status(status & ~Status.NO_WEIGHT)) or "ok"
    )


TRUSTED = ("ok", status_text(Status.CLASSES_LEFT_OUT, ""))
