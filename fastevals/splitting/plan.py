"""A scheme with its settings, checked and with defaults filled in."""

import math
from dataclasses import dataclass

from fastevals.errors import InputError
from fastevals.options.declared import MAX_RESAMPLES, Options, flag

_SETTINGS = {
    "holdout": ("fractions", "repeats", "stratify"),
    "kfold": ("k", "repeats", "stratify"),
    "kx2": ("k", "stratify"),
    "loo": (),
    "bootstrap": ("repeats", "stratify"),
    "time": ("k", "time"),
}
_DEFAULT_K, _DEFAULT_FRACTIONS, _DEFAULT_BOOTSTRAPS = 5, (0.8, 0.2), 50


@dataclass(frozen=True)
class Plan:
    scheme: str
    repeats: int
    stratify: bool
    seed: int
    folds: int = 0  # in each repeat, where the settings fix that number
    fractions: tuple[float, ...] = ()  # of a holdout

    @property
    def is_random(self) -> bool:
        return self.scheme not in ("loo", "time")


def plan_of(options: Options) -> Plan:
    scheme = options.scheme
    for name in ("k", "repeats", "fractions", "stratify", "time"):
        if getattr(options, name) and name not in _SETTINGS[scheme]:
            takers = " or ".join(other for other, names in _SETTINGS.items() if name in names)
            raise InputError(
                f"{flag(name)} does not fit --scheme {scheme}. Leave it out, or choose {takers}."
            )

    k = options.k or _DEFAULT_K
    if scheme == "kfold" and k < 2:
        raise InputError("--k 1 leaves nothing to train on. Give 2 or more, or --scheme holdout.")
    repeats = options.repeats or {"kx2": k, "bootstrap": _DEFAULT_BOOTSTRAPS}.get(scheme, 1)
    if repeats > MAX_RESAMPLES:
        raise InputError(f"{repeats:,} repeats are over the limit of {MAX_RESAMPLES:,}. Use fewer.")
    return Plan(
        scheme,
        repeats,
        options.stratify,
        options.seed,
        folds={"kfold": k, "kx2": 2, "time": k}.get(scheme, 0),
        fractions=_checked(options.fractions or _DEFAULT_FRACTIONS) if scheme == "holdout" else (),
    )


def _checked(fractions: tuple[float, ...]) -> tuple[float, ...]:
    if len(fractions) not in (2, 3) or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
        raise InputError(
            "--fractions must be two or three shares that add up to 1, such as 0.8,0.2 or "
            f"0.6,0.2,0.2, not {','.join(f'{share:g}' for share in fractions)}."
        )
    return fractions
