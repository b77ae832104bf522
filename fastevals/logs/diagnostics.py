"""What a first pass notices about a log, beyond its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from fastevals.errors import quoted

SAMPLED_IDS = 4096
REPEAT_ADVICE = (
    "Each row counts. Remove the copies, give --model-column if they are different models', "
    "or --cluster if they belong together."
)


@dataclass
class Diagnostics:
    """A collector for one thread or worker. It grows only with the rows that find a late label."""

    notes: set[str] = field(default_factory=set)
    rows_without_id: int = 0
    # For each batch, the entries of --labels that its rows found, and those its kept rows found.
    matched: list[pl.Series] = field(default_factory=list)
    used: list[pl.Series] = field(default_factory=list)
    # The ids with the lowest hashes: every batch picks the same ones, so their repeats all show.
    sample: pl.DataFrame | None = None

    @classmethod
    def merge(cls, collected: Sequence["Diagnostics"]) -> "Diagnostics":
        merged = cls()
        for each in collected:
            merged.add(each)
        return merged

    def add(self, other: "Diagnostics") -> None:
        self.notes |= other.notes
        self.rows_without_id += other.rows_without_id
        self.matched += other.matched
        self.used += other.used
        if other.sample is not None:
            self._keep_lowest(other.sample)

    def sample_ids(self, ids: pl.Series) -> None:
        hashes = ids.hash()
        # Hashes are uniform, so this keeps the lowest of a batch of distinct ids, without a sort.
        share = min(1.0, 2 * SAMPLED_IDS / max(len(ids), 1))
        low = hashes <= pl.Series([int(share * (2**64 - 2048))], dtype=pl.UInt64)
        found = pl.DataFrame({"hash": hashes.filter(low), "id": ids.filter(low)})
        self._keep_lowest(found.with_columns(rows=pl.lit(1, pl.Int64)))

    def repeats(self, id: str) -> str | None:
        if self.sample is None or not len(twice := self.sample.filter(pl.col("rows") > 1)):
            return None
        return f"{id!r} repeats in the log, such as {quoted(twice['id'][0])}. {REPEAT_ADVICE}"

    def _keep_lowest(self, found: pl.DataFrame) -> None:
        both = found if self.sample is None else pl.concat([self.sample, found])
        counts = both.group_by("hash").agg(pl.col("id").first(), pl.col("rows").sum())
        self.sample = counts.sort("hash").head(SAMPLED_IDS)
