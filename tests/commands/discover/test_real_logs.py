"""What logs from production hold: columns that leak, codes, bad days and wide columns."""

import shlex
from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.commands.discover.test_discover import (
    IN_PAIR,
    PAIR,
    WEAK,
    discover,
    features,
    rules,
    with_model,
)
from tests.samples import run

LABEL, SAID = pl.col("label"), pl.col("said")
NOISE = pl.lit(pl.Series(np.random.default_rng(5).random(WEAK.height)))


@pytest.mark.parametrize(
    "leak",
    [
        SAID.replace_strict({0: "pass", 1: "stop"}),
        LABEL.replace_strict({0: "fine", 1: "fraud"}),
        LABEL == SAID,
        0.5 * SAID + 0.5 * NOISE,
    ],
    ids=["prediction", "label", "right", "score"],
)
def test_a_column_that_leaks_is_told_by_its_values(leak):
    found = discover(WEAK.with_columns(x=leak))
    assert found.discoveries["rule"].to_list() == [PAIR]
    assert any("'x'" in note for note in found.metadata["notes"])


def test_a_named_column_is_searched_though_it_leaks():
    assert rules(WEAK.with_columns(x=SAID), search="x") == ['"x" = 0']


def test_one_weak_value_of_a_numeric_code():
    log = features(60_000).with_columns(flight=pl.int_range(pl.len()) * 7 % 300)
    assert rules(with_model(log, pl.col("flight") == 123, weak=0.1)) == ['"flight" = 123']


def test_two_wide_columns_are_searched():
    random = np.random.default_rng(0)
    wide = {name: random.integers(0, 1500, 150_000).astype(str) for name in ("shop", "town")}
    log = features(150_000).with_columns(**{n: "v" + pl.Series(each) for n, each in wide.items()})
    assert rules(with_model(log, pl.col("shop") == "v7", weak=0)) == ["\"shop\" = 'v7'"]


@pytest.mark.parametrize("options", [{}, {"cluster": "day:day"}])
def test_a_bad_day_is_no_finding_and_a_lasting_slice_is(options):
    number = pl.int_range(pl.len()) // 1000
    log = features(40_000).with_columns(
        day=pl.lit(date(2026, 1, 1)) + pl.duration(days=number),
        sale=pl.lit(pl.Series(np.random.default_rng(3).random(40_000)))
        < pl.when(number == 9).then(0.7).otherwise(0.02),
    )
    log = with_model(log, (number == 9) | IN_PAIR)
    assert rules(log, time="day", **options) == [PAIR]


def test_a_rule_is_pasted_as_it_is_shown():
    log = WEAK.with_columns(pl.col("country").replace({"BR": "it's  $x"}))
    found = discover(log)
    (line,) = (line for line in str(found).splitlines() if "channel" in line)
    pasted = run(log, prediction="said", where=shlex.split(line)[0], metric="recall")
    assert pasted.metrics["rows"][0] == found.discoveries["rows"][0]
