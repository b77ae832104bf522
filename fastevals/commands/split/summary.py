"""How a run of `split` is shown: the size of each fold and role."""

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.output.digits import percent
from fastevals.output.layout import Layout, Topic
from fastevals.output.run import Run, option


def split_sizes(run: Run) -> pl.DataFrame | None:
    """Return how many rows each fold and role has in the first repeat."""
    if (table := run.splits) is None:
        return None
    first = table.filter(pl.col("repeat").eq_missing(pl.col("repeat").first()))
    sizes = first.group_by("fold", "role").agg(rows=pl.len())
    return sizes.sort("fold", pl.col("role") != "train", pl.col("role") == "test")


def splits(run: Run, most: int) -> list[Section]:
    if run.splits is None or (sizes := split_sizes(run)) is None:
        return []
    total, repeats = run.splits["row"].n_unique(), run.splits["repeat"].n_unique()
    named = [column for column in ("fold", "role") if sizes[column].count()]
    rows = [
        [
            *(Text("none" if row[column] is None else str(row[column])) for column in named),
            count(row["rows"]),
            Text(percent(row["rows"] / total), is_count=True),
        ]
        for row in sizes.head(most).to_dicts()
    ]
    blocks: list[Block] = [Table([*named, "rows", "share"], rows)]
    blocks += rest(sizes.height, most, "splits")
    if repeats > 1:
        blocks.append(remark(f"This is the first of {repeats:,} repeats."))
    return [Section(f"{counted(total)}, split by {option(run, 'scheme')}", blocks)]


LAYOUT = Layout([Topic("Split", splits)], json_tables=lambda run: {"split_sizes": split_sizes(run)})
