"""How a cross-validated log is arranged. Each fold is counted as a slice of its own."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastevals.arrays import Ints, run_starts
from fastevals.count.checks import APPARENT
from fastevals.count.encoding import Encoding
from fastevals.count.plan import IDENTITIES, Plan, Slicing
from fastevals.errors import InputError, counted, suggest
from fastevals.intervals.status import Status
from fastevals.read import Column

TESTS = ("corrected_t", "5x2_f", "5x2_t")
_SPLIT_KEYS = ("role", "repeat", "fold")


@dataclass(frozen=True)
class FoldOptions:
    fold: str | None
    repeat: str | None
    role: str | None
    id: str | None
    cluster: str | None
    test: str
    test_fraction: float | None


def with_folds(plan: Plan, options: FoldOptions) -> Plan:
    """Return the plan with each slicing crossed with the repeats, and again with the folds too."""
    if not options.fold and not options.repeat:
        raise InputError(
            "folds needs --fold, or for holdout and bootstrap --repeat. Name its column."
        )
    if options.test not in ("auto", *TESTS):
        raise InputError(
            f"folds has no --test {options.test}. {suggest(options.test, TESTS, 'tests')}"
        )
    columns = {name: column for name, column in plan.columns.items() if name != "cluster"}
    for name, option in ({key: key for key in _SPLIT_KEYS} | IDENTITIES).items():
        if source := getattr(options, option):
            columns[name] = Column(source, "key", option)
    levels = dict.fromkeys(
        tuple(key for key in keys if key in columns) for keys in (_SPLIT_KEYS[:2], _SPLIT_KEYS)
    )
    slicings = [Slicing(s.title, s.by, level) for level in levels for s in plan.slicings]
    # The chance level of bootstrap validation pairs each label with other predictions.
    return replace(plan, columns=columns, slicings=tuple(slicings), keeps_cells=bool(options.role))


@dataclass(frozen=True)
class Members:
    """Some of the counted slices, and the user's slice that each belongs to."""

    index: Ints
    slice_of: Ints


@dataclass(frozen=True)
class FoldDesign:
    slices: pl.DataFrame  # the user's
    folds: Members
    repeats: Members
    apparent: Members
    names: pl.DataFrame  # of the folds: the slice, `repeat` and `fold`
    test_to_train: float  # NaN where the design does not tell
    status: int  # and why not

    @property
    def is_bootstrap(self) -> bool:
        return len(self.apparent.index) > 0


def fold_design_of(encoding: Encoding, options: FoldOptions) -> FoldDesign:
    plan, table = encoding.plan, encoding.slices.table
    titles = ["slicing", *plan.titles.values()]
    absent = (pl.lit(None, pl.String).alias(key) for key in _SPLIT_KEYS if key not in plan.columns)
    table = table.with_columns(absent)
    is_apparent = table["role"].eq_missing(APPARENT).to_numpy()
    # The repeats' slicings come first, then the folds'. Both list the user's slices in one order.
    repeats_end = int(encoding.slices.bounds[len({s.title for s in plan.slicings})])
    levels = range(repeats_end), range(repeats_end if options.fold else 0, len(table))

    def members(level: range, apparent: bool = False) -> Members:
        own = table[level.start : level.stop]
        keys = pl.struct(pl.nth(table.get_column_index(title)) for title in titles)
        slice_of = own.select(keys.rle_id()).to_series().to_numpy().astype(np.int64)
        chosen = np.flatnonzero(is_apparent[level.start : level.stop] == apparent)
        return Members(level.start + chosen, slice_of[chosen])

    repeats, folds, apparent = members(levels[0]), members(levels[1]), members(levels[0], True)
    firsts = np.concatenate([repeats.index, apparent.index])
    firsts = firsts[np.unique(np.append(repeats.slice_of, apparent.slice_of), return_index=True)[1]]
    names = pl.DataFrame([table[name] for name in (*titles, "repeat", "fold")])[folds.index]
    overall = names.head(int((folds.slice_of == 0).sum()))
    ratio, status = _test_to_train(overall, options, is_bootstrap=len(apparent.index) > 0)
    slices = pl.DataFrame([table[title] for title in titles])[firsts]
    return FoldDesign(slices, folds, repeats, apparent, names, ratio, status)


def _test_to_train(
    folds: pl.DataFrame, options: FoldOptions, *, is_bootstrap: bool
) -> tuple[float, int]:
    if folds.is_empty():
        raise InputError(f"No row of {options.role!r} has the role test. Check --role.")
    for key in ("repeat", "fold"):
        if 0 < folds[key].null_count() < folds.height:
            raise InputError(
                f"{getattr(options, key)!r} is empty for some tested rows, and not for others. "
                "Fill it, name the rows' roles with --role, or leave those rows out with --where."
            )
    sizes = np.diff(run_starts(folds["repeat"].rle_id().to_numpy()), append=folds.height)
    if options.test.startswith("5x2") and (sizes.tolist() != [2] * 5 or is_bootstrap):
        raise InputError(
            f"--test {options.test} needs five repeats of two folds, and the log has "
            f"{counted(len(sizes), 'repeat')} with {counted(folds.height, 'fold')} in all. "
            "Use --test corrected_t, or split with --scheme kx2."
        )
    if options.test_fraction and not is_bootstrap:
        return options.test_fraction / (1 - options.test_fraction), 0
    if sizes.mean() > 1 and not is_bootstrap:
        return 1 / (float(sizes.mean()) - 1), 0
    if options.test == "corrected_t":
        way_out = "Use cross-validation." if is_bootstrap else "For holdout, give --test-fraction."
        raise InputError(f"--test corrected_t needs two or more folds a repeat. {way_out}")
    return math.nan, Status.BOOTSTRAP_ROLES if is_bootstrap else Status.NO_TEST_FRACTION
