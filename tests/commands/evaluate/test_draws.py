import numpy as np
import polars as pl
import pytest
from scipy import stats

from fastevals import InputError
from tests.samples import MODELS, assert_same_tables, counts, random_log, run

KEYS = ["by_g", "model", "metric", "class_label"]
ENDS = {"lower": 0.025, "upper": 0.975}


def assert_quantiles_are(draws, intervals):
    quantiles = {end: pl.col("value").quantile(level, "linear") for end, level in ENDS.items()}
    both = intervals.join(draws.group_by(KEYS).agg(**quantiles), KEYS, nulls_equal=True)
    assert both.height == intervals.height
    for end in ENDS:
        assert both[f"{end}_right"].to_list() == pytest.approx(both[end].to_list())


@pytest.mark.parametrize("design", [{}, {"weight": "w", "cluster": "card"}])
@pytest.mark.parametrize("task", MODELS)
def test_draws_are_those_of_the_percentile_interval(task, design):
    options = MODELS[task] | design | {"by": "g", "resamples": 50}
    draws = run(random_log(task), draws=True, **options).draws
    assert draws["resample"].unique().sort().to_list() == list(range(50))
    assert_quantiles_are(draws, run(random_log(task), interval="percentile", **options).metrics)


def test_compared_models_share_their_resamples():
    log = random_log("binary").with_columns(twin="new")
    options = {"baseline": "old", "by": "g", "resamples": 50, "draws": True}

    def less(draws, other):
        theirs = draws.filter(model=other)["value"]
        return draws.filter(model="new").with_columns(pl.col("value") - theirs)

    pair = run(log, score=["old", "new"], interval="percentile", **options)
    assert_quantiles_are(less(pair.draws, "old"), pair.comparison)
    three = run(log, score=["old", "new", "twin"], **options)
    assert less(three.draws, "twin")["value"].abs().max() < 1e-12
    assert_same_tables(three, run(log[::-1], score=["old", "new", "twin"], threads=1, **options))


def test_draws_hold_no_pseudo_rows():
    options = {"prediction": "said", "count": "n", "metric": "accuracy", "resamples": 4000}
    found = run(counts(3, 1, 1, 3), draws=True, **options).draws["value"].to_numpy() * 8
    assert found == pytest.approx(found.round())
    expected = stats.binom.pmf(np.arange(9), 8, 0.75)
    assert np.bincount(found.round().astype(int)) / 4000 == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"resamples": 0}, "above 0"), ({"resamples": 10**6, "by": "card"}, "over the limit")],
)
def test_no_draws_and_too_many_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), score="new", draws=True, **options)
