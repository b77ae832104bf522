"""The options that say how rows are split. `Options.narrow` fills them by name."""

import math
import re
from dataclasses import dataclass

from fastevals.errors import InputError
from fastevals.options.declared import MAX_RESAMPLES, flag

_SETTINGS = {
    "holdout": ("fractions", "repeats", "stratify"),
    "kfold": ("k", "repeats", "stratify"),
    "kx2": ("k", "stratify"),
    "loo": (),
    "bootstrap": ("repeats", "stratify"),
    "time": ("k", "time", "gap"),
}
_DEFAULT_K, _DEFAULT_FRACTIONS, _DEFAULT_BOOTSTRAPS = 5, (0.8, 0.2), 50
_GAP = re.compile(r"\d{1,6}[hdw]|\d{1,10}s|\d+(\.\d+)?")


@dataclass(frozen=True)
class SplitOptions:
    scheme: str
    k: int | None
    repeats: int | None
    fractions: tuple[float, ...]
    stratify: bool
    time: str | None
    gap: str | None
    seed: int

    def __post_init__(self) -> None:
        for name in ("k", "repeats", "fractions", "stratify", "time", "gap"):
            if getattr(self, name) and name not in _SETTINGS[self.scheme]:
                takers = " or ".join(other for other, names in _SETTINGS.items() if name in names)
                raise InputError(
                    f"{flag(name)} does not fit --scheme {self.scheme}. "
                    f"Leave it out, or choose {takers}."
                )
        if self.scheme == "kfold" and self.k == 1:
            raise InputError(
                "--k 1 leaves nothing to train on. Give 2 or more, or --scheme holdout."
            )
        if self.n_repeats > MAX_RESAMPLES:
            raise InputError(
                f"{self.n_repeats:,} repeats are over the limit of {MAX_RESAMPLES:,}. Use fewer."
            )
        if self.gap and not _GAP.fullmatch(self.gap):
            raise InputError(
                f"--gap must be an age such as 12h, 30d or 4w, or a number, not {self.gap!r}."
            )
        shares = self.fractions or _DEFAULT_FRACTIONS
        if len(shares) not in (2, 3) or not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise InputError(
                "--fractions must be two or three shares that add up to 1, such as 0.8,0.2 or "
                f"0.6,0.2,0.2, not {','.join(f'{share:g}' for share in shares)}."
            )

    @property
    def n_repeats(self) -> int:
        defaults = {"kx2": self.k or _DEFAULT_K, "bootstrap": _DEFAULT_BOOTSTRAPS}
        return self.repeats or defaults.get(self.scheme, 1)

    @property
    def n_folds(self) -> int:
        """In each repeat, or 0 where the options do not fix that number."""
        k = self.k or _DEFAULT_K
        return {"kfold": k, "kx2": 2, "time": k}.get(self.scheme, 0)

    @property
    def holdout_shares(self) -> tuple[float, ...]:
        return (self.fractions or _DEFAULT_FRACTIONS) if self.scheme == "holdout" else ()
