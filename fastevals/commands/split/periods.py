"""Periods that follow one another in time, and the gap that training leaves before each."""

import numpy as np
import polars as pl

from fastevals.commands.split.population import Integers, Population
from fastevals.errors import InputError, counted
from fastevals.read.conversion import ConversionError
from fastevals.read.times import Calendar

_UTC = Calendar("UTC", None)
_DAY = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T/]|$)"
_COMPACT_DAY = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"


def times_in(keys: pl.Series) -> pl.Series | None:
    """Return the times that the keys hold in any form, or None if they hold none."""
    if keys.dtype.is_temporal():
        return keys
    if keys.dtype.is_float():
        return None
    text = keys.cast(pl.String).str.strip_chars()
    if text.str.contains(r"^\d+$").all() and not text.str.contains(_COMPACT_DAY).all():
        return None  # an id of ten digits would pass for seconds since 1970
    # As pandas prints its months, weeks and quarters.
    text = text.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").str.replace(r"/\d{4}-\d\d-\d\d$", "")
    for quarter in range(4):
        text = text.str.replace(rf"^(\d{{4}})-?Q{quarter + 1}$", f"${{1}}-{3 * quarter + 1:02}-01")
    try:
        times = _UTC.instants(text)
    except ConversionError as fault:
        if not text.str.contains(_DAY).any():
            return None
        cause = str(fault).partition(" Say which")[0].partition(" Write times")[0]
        raise InputError(f"{keys.name} {cause} Pass dates, as from pandas.to_datetime.") from None
    return None if times.has_nulls() else times


def periods_of(population: Population, periods: int) -> Integers:
    """Return the period of each row.

    Every row of a period is strictly earlier than all of the next.
    """
    rows_before = np.concatenate([[0], np.cumsum(np.bincount(population.time_rank))])
    edges = rows_before[_can_cut_before(population)]
    if (most := len(edges) - 1) < periods:
        found = (
            f"the clusters overlap, leaving {counted(most, 'separate period')}"
            if population.is_clustered
            else f"the data has {counted(most, 'distinct time')}"
        )
        raise InputError(
            f"{counted(periods - 1, 'fold')} forward in time need {periods:,} periods, but "
            f"{found}. Lower --k{', or do not cluster' if population.is_clustered else ''}."
        )
    cuts = edges[_even_cuts(np.diff(edges), periods)]
    return np.searchsorted(cuts, rows_before[population.time_rank], side="right") - 1


def first_trained_fold(population: Population, fold: Integers, gap: str | None) -> Integers:
    """Return, for each row, the first fold that begins more than `gap` after its unit ends."""
    if not gap:
        return fold + 1
    times = _on_scale_of(gap, population.times)
    starts = pl.DataFrame({"fold": fold, "time": times}).filter(pl.col("fold") >= 0)
    ends = starts.group_by("fold").min().sort("fold")["time"]
    ends = ends.dt.offset_by(f"-{gap}") if gap[-1].isalpha() else ends - float(gap)
    end_ranks = times.gather(np.unique(population.time_rank, return_index=True)[1]).search_sorted(
        ends
    )
    first: Integers = np.searchsorted(end_ranks, population.last_rank, side="right")
    if first.min() > 0:
        raise InputError(
            f"--gap {gap} leaves the first fold nothing to train on. Shorten it, or lower --k."
        )
    return first


def _on_scale_of(gap: str, times: pl.Series) -> pl.Series:
    """Return the column on the gap's scale: times for an age, and numbers for a number."""
    if not gap[-1].isalpha():
        if times_in(times) is not None:
            raise InputError(f"The rows have times, so --gap {gap} needs a unit, as in 12h or 30d.")
        return times.cast(pl.Float64)
    try:
        return times if times.dtype == pl.Datetime else _UTC.instants(times)
    except ConversionError:
        raise InputError(
            f"--gap {gap} is an age, and the rows have no dates. Give their dates, in --time or "
            "for Splitter in groups, or give the gap as a plain number."
        ) from None


def _can_cut_before(population: Population) -> Integers:
    """Return the times at which no unit is under way, and the one after the last."""
    busy_until = np.zeros(population.time_rank.max() + 1, np.int64)
    np.maximum.at(busy_until, population.time_rank, population.last_rank)
    ends_all = np.maximum.accumulate(busy_until) == np.arange(len(busy_until))
    return np.flatnonzero(np.concatenate([[True], ends_all]))


def _even_cuts(sizes: Integers, periods: int) -> list[int]:
    """Return the span that starts each period. A span cannot be cut, and no period is empty."""
    # A span larger than a period's share counts as one share, and the others divide the rest.
    largest = np.sort(sizes)[::-1][:periods]
    rest = sizes.sum() - np.cumsum(largest) + largest
    share = np.min(rest / np.arange(periods, 0, -1))
    capped = np.minimum(sizes, share)
    middles = np.cumsum(capped) - capped / 2

    cuts = [0]
    for period in range(1, periods):
        nearest = int(np.searchsorted(middles, period * share))
        cuts.append(min(max(nearest, cuts[-1] + 1), len(sizes) - periods + period))
    return cuts
