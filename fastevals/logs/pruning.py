"""Passing over partitions that the options rule out, without opening them."""

from contextlib import suppress

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.listing import Listed
from fastevals.logs.pieces import FOLDER_NAME
from fastevals.logs.sql import Sql
from fastevals.logs.times import Calendar
from fastevals.logs.window import Window


def pruned(
    listed: list[Listed], where: Sql | None, window: Window | None, time: str, calendar: Calendar
) -> list[Listed]:
    """The files that may hold a row to keep. Any doubt is left for the rows to settle."""
    shared = set.intersection(*(set(each.partitions) for each in listed))

    def values(name: str) -> pl.Series:
        return pl.Series([each.partitions[name] for each in listed], dtype=pl.String)

    may_match = pl.Series([True]).new_from_index(0, len(listed))
    if where and (known := shared.intersection(where.columns)):
        with suppress(InputError):
            stored = {name: (values(name), FOLDER_NAME) for name in sorted(known)}
            may_match &= where.may_match(stored, len(listed))
    if window and time in shared:
        with suppress(InputError):
            times = calendar.instants(values(time))
            may_match &= pl.select(window.holds(pl.lit(times)).fill_null(True)).to_series()
    return [each for each, is_kept in zip(listed, may_match, strict=True) if is_kept]
