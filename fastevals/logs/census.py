"""What a first pass notices about a log, beyond its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

SAMPLED_IDS = 4096


@dataclass
class Census:
    """A collector for one thread or worker. Its size never follows the log's rows."""

    notes: set[str] = field(default_factory=set)
    rows_without_id: int = 0
    # For each batch, the entries of --labels that its rows found, and those its kept rows found.
    matched: list[pl.Series] = field(default_factory=list)
    used: list[pl.Series] = field(default_factory=list)
    # The ids with the lowest hashes: every batch picks the same ones, so their repeats all show.
    sample: pl.DataFrame | None = None

    @classmethod
    def merge(cls, censuses: Sequence["Census"]) -> "Census":
        samples = [each.sample for each in censuses if each.sample is not None]
        return cls(
            {note for each in censuses for note in each.notes},
            sum(each.rows_without_id for each in censuses),
            [entries for each in censuses for entries in each.matched],
            [entries for each in censuses for entries in each.used],
            _lowest(samples) if samples else None,
        )

    def sample_ids(self, ids: pl.Series) -> None:
        hashes = ids.hash()
        # Hashes are uniform, so this keeps the lowest of a batch of distinct ids, without a sort.
        share = min(1.0, 2 * SAMPLED_IDS / max(len(ids), 1))
        low = hashes <= pl.Series([int(share * (2**64 - 2048))], dtype=pl.UInt64)
        found = pl.DataFrame({"hash": hashes.filter(low), "id": ids.filter(low).cast(pl.String)})
        found = found.with_columns(rows=pl.lit(1, pl.Int64))
        self.sample = _lowest([found] if self.sample is None else [self.sample, found])


def _lowest(samples: list[pl.DataFrame]) -> pl.DataFrame:
    counts = pl.concat(samples).group_by("hash", "id").agg(pl.col("rows").sum())
    return counts.sort("hash").head(SAMPLED_IDS)
