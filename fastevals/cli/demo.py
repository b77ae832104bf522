"""The demo's job: where its log goes, and how it is evaluated."""

import shlex
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastevals.errors import InputError
from fastevals.options import Options, flag

ROWS, FRAUDS = 284_807, 492
START, DAYS = np.datetime64("2026-01-01", "ms"), 90
COUNTRIES = {"US": 0.34, "GB": 0.2, "DE": 0.16, "FR": 0.13, "BR": 0.1, "JP": 0.07}
_HARD_COUNTRY = "BR"  # its frauds look more like ordinary payments, so the slices differ
BROKEN_COUNTRY, BROKEN_SINCE = "GB", datetime(2026, 3, 10, tzinfo=UTC)

LOG = "fraud_log.parquet"
OPTIONS: dict[str, Any] = {
    "label": "label",
    "score": ["champion", "challenger"],
    "baseline": "champion",
    "by": "country",
    "out": "fastevals-demo",
}
_MARK = "fastevals-demo"


def fraud_log(rows: int = ROWS, seed: int = 0) -> pl.DataFrame:
    """Simulate payments in time order: `id`, `ts`, `country`, `amount`, `label` and two scores.

    492 in 284,807 are frauds, and `challenger` tells them apart a little better than `champion`.
    """
    random = np.random.default_rng(seed)
    is_fraud = np.zeros(rows, dtype=bool)
    is_fraud[random.choice(rows, round(rows * FRAUDS / ROWS), replace=False)] = True
    country = pl.Series(list(COUNTRIES)).gather(
        random.choice(len(COUNTRIES), rows, p=list(COUNTRIES.values()))
    )
    seconds = np.sort(random.integers(0, DAYS * 86_400, rows)).astype("timedelta64[s]")

    # Both models see the same evidence, each through noise of its own.
    strength = np.where((country == _HARD_COUNTRY).to_numpy(), 3.9, 5.4)
    evidence = random.normal(is_fraud * strength, np.where(is_fraud, 2.0, 1.0))

    def score(noise: float, cut: float) -> pl.Series:
        seen = evidence + random.normal(0, noise, rows)
        return pl.Series(1 / (1 + np.exp(-2.2 * (seen - cut))))

    return pl.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "ts": pl.Series(START + seconds).dt.replace_time_zone("UTC"),
            "country": country,
            "amount": random.lognormal(3.2 + 0.7 * is_fraud, 1.3).round(2),
            "label": is_fraud.astype(np.int8),
            "champion": score(noise=0.65, cut=4.2),
            "challenger": score(noise=0.25, cut=3.7),
        }
    )


def with_break(log: pl.DataFrame) -> pl.DataFrame:
    """Halve `champion`'s scores in one country from one day on, so that it stops alerting there."""
    is_broken = (pl.col("country") == BROKEN_COUNTRY) & (pl.col("ts") >= BROKEN_SINCE)
    return log.with_columns(champion=pl.col("champion") / (1 + is_broken))


def write_log(folder: str) -> str:
    """Write the synthetic log into a folder, over an earlier demo's but no other file."""

    if "://" in folder:
        raise InputError(f"The demo writes to a disk, not to {folder}. Choose another --out.")
    path = Path(folder).expanduser() / LOG
    draft = path.with_name(f".{LOG}.draft")
    try:
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} would be overwritten, and the demo did not write it. "
                "Move it away, or choose another --out."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with_break(fraud_log()).write_parquet(draft, metadata={_MARK: "synthetic"})
        draft.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}. Choose another --out.") from error
    return str(path)


def command_line(log: str, options: Options) -> str:
    """Return the command that repeats the demo's evaluation."""
    words = ["fastevals", "evaluate", log]
    for name in OPTIONS:
        value = getattr(options, name)
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag(name), item]
    return shlex.join(words)


def next_step(log: str) -> str:
    """Return the command that finds the log's break."""
    flags = "--label label --score champion --time ts --by country"
    return f"Something in this log broke. To find it:\nfastevals monitor {shlex.quote(log)} {flags}"


def _is_ours(path: Path) -> bool:
    import polars as pl

    with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
        return _MARK in pl.read_parquet_metadata(file)
    return False
