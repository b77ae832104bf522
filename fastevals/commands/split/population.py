"""The rows to be split, as arrays of codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastevals.count.rows import recode
from fastevals.count.seen_classes import MAX_CLASSES
from fastevals.count.slices import text_order
from fastevals.errors import InputError, counted
from fastevals.read.classes import class_of

Integers = NDArray[np.int64]

_MAX_CLUSTERS_BY_CLASSES = 50_000_000


@dataclass(frozen=True)
class Population:
    """The rows to be split.

    A *unit* stays together: a cluster, or else one row. Codes run from 0.
    """

    unit: Integers  # of each row
    is_clustered: bool
    label: Integers  # of each row: an index into `classes`
    classes: list[str | None]  # None stands for the rows with no label
    times: pl.Series  # of each row: a time, or a number that grows with it

    @property
    def rows(self) -> int:
        return len(self.unit)

    @cached_property
    def units(self) -> int:
        return int(self.unit.max()) + 1

    @cached_property
    def time_rank(self) -> Integers:
        """Each row's rank in time, which ties share."""
        return ranks(self.times).to_numpy()

    @cached_property
    def last_rank(self) -> Integers:
        """For each row, the latest `time_rank` in its unit."""
        last = np.zeros(self.units, np.int64)
        np.maximum.at(last, self.unit, self.time_rank)
        return last[self.unit]

    @property
    def noun(self) -> str:
        return "cluster" if self.is_clustered else "row"

    @cached_property
    def composition(self) -> Integers:
        """The rows of each class in each unit."""
        width = len(self.classes)
        if self.units * width > _MAX_CLUSTERS_BY_CLASSES:
            raise InputError(
                f"{self.units:,} clusters times {width:,} classes are over the limit of "
                f"{_MAX_CLUSTERS_BY_CLASSES:,}. Leave out --label and --stratify."
            )
        counts = np.bincount(self.unit * width + self.label, minlength=self.units * width)
        return counts.reshape(self.units, width)

    @cached_property
    def units_by_class(self) -> Integers:
        """How many units hold each class."""
        if self.is_clustered:
            return np.asarray(np.count_nonzero(self.composition, axis=0))
        return np.bincount(self.label)

    @cached_property
    def stratum(self) -> Integers:
        """The rarest class in each unit, as its rank in rarity."""
        rarity = np.argsort(np.argsort(self.units_by_class, kind="stable"))
        rarest = np.full(self.units, len(self.classes))
        np.minimum.at(rarest, self.unit, rarity[self.label])
        return rarest


def population_of(
    rows: int,
    *,
    labels: pl.Series | None = None,
    clusters: pl.Series | None = None,
    ids: pl.Series | None = None,
    times: pl.Series | None = None,
) -> Population:
    """Number the rows by their keys, so that their order matters only where they have none."""
    keys = ids if clusters is None else clusters
    classes, label = [None], np.zeros(rows, np.int64)
    if labels is not None:
        names = class_names(labels)
        classes = names.unique().sort(nulls_last=True).to_list()
        label = ranks(names).fill_null(len(classes) - 1).to_numpy()
    return Population(
        unit=np.arange(rows) if keys is None else ranks(text_order(keys)).to_numpy(),
        is_clustered=clusters is not None,
        label=label,
        classes=list(classes),
        times=pl.int_range(rows, eager=True) if times is None else times,
    )


def class_names(labels: pl.Series) -> pl.Series:
    """Return the class of each label, as text."""
    if (distinct := labels.drop_nulls().n_unique()) > MAX_CLASSES:
        raise InputError(
            f"{labels.name!r} has at least {counted(distinct, 'distinct value')}, over the "
            f"limit of {MAX_CLASSES:,} classes. To stratify by a number, bin it first."
        )
    return recode(labels, labels.name, class_of, pl.String)


def ranks(values: pl.Series) -> pl.Series:
    return values.rank("dense").cast(pl.Int64) - 1
