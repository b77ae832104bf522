"""Labels that arrive after the log, looked up by id."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from fastevals.errors import counted
from fastevals.logs.diagnostics import Diagnostics
from fastevals.logs.keys import is_empty, to_id
from fastevals.logs.strings import blanked

LABEL = "label"  # what a caller names the column that --labels fills
FEW_MATCH = 0.5
# Up to this many entries, a hash set made for each batch is quicker than searching for every id.
_SET_ENTRIES = 250_000


@dataclass(frozen=True)
class LateLabels:
    name: str
    id: str
    ids: pl.Series  # sorted, and each once
    labels: pl.Series  # one for each id, and then that of a row with no entry
    unmatchable: int  # entries whose id is empty, or text where the log's are numbers

    def of(
        self, stored: pl.Series, kept: pl.Series | None, diagnostics: Diagnostics | None
    ) -> pl.Series:
        """Each row's label. A row with no id has none, even under --unlisted."""
        ids = to_id(stored, self.ids.dtype)
        rows, entries = self._find(ids)
        unlisted = pl.repeat(len(self.ids), len(ids), dtype=pl.UInt32, eager=True)
        labels = self.labels.gather(unlisted.scatter(rows, entries))
        nameless = is_empty(stored) if ids.has_nulls() else None
        if diagnostics is not None:
            diagnostics.matched.append(entries.unique())
            diagnostics.used.append(entries if kept is None else entries.filter(kept.gather(rows)))
            diagnostics.sample_ids((ids if kept is None else ids.filter(kept)).drop_nulls())
            if nameless is not None:
                diagnostics.rows_without_id += int(
                    (nameless if kept is None else nameless & kept).sum()
                )
        return labels if nameless is None else blanked(labels, nameless)

    def notes(self, diagnostics: Diagnostics, may_repeat: bool, is_pruned: bool) -> Iterator[str]:
        entries = len(self.ids) + self.unmatchable
        matched = pl.concat(diagnostics.matched).n_unique() if diagnostics.matched else 0
        if not entries:
            yield f"{self.name} has no entries."
        elif not matched or (matched < FEW_MATCH * entries and not is_pruned):
            yield (
                f"Only {matched:,} of the {counted(entries, 'id')} in {self.name} are in the log. "
                f"Check that {self.id!r} is written alike in both, and that their days overlap."
            )
        if diagnostics.rows_without_id:
            rows = counted(diagnostics.rows_without_id)
            yield f"{self.id!r} is empty in {rows}, left unlabelled."
        if not may_repeat:
            yield from self._repeats(diagnostics)

    def _repeats(self, diagnostics: Diagnostics) -> Iterator[str]:
        advice = "Each row counts. Remove the copies, or give --cluster if they belong together."
        used = pl.concat(diagnostics.used) if diagnostics.used else pl.Series(dtype=pl.UInt32)
        if len(repeated := used.filter(used.is_duplicated()).unique().sort()):
            yield (
                f"{self.id!r} repeats in the log for {counted(len(repeated), 'id')} with a label, "
                f"such as {self.ids[repeated[0]]!r}. {advice}"
            )
        elif diagnostics.sample is not None and len(
            twice := diagnostics.sample.filter(pl.col("rows") > 1)
        ):
            yield f"{self.id!r} repeats in the log, such as {twice['id'][0]!r}. {advice}"

    def _find(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The rows that have an entry, and which entry each has."""
        is_few = len(self.ids) <= min(_SET_ENTRIES, len(ids))
        rows = (ids.is_in(self.ids.implode()) if is_few else ids.is_not_null()).arg_true()
        if not len(self.ids):
            return rows, rows
        candidates = ids.gather(rows)
        entries = self.ids.search_sorted(candidates).clip(upper_bound=len(self.ids) - 1)
        found = self.ids.gather(entries) == candidates
        return rows.filter(found), entries.filter(found)
