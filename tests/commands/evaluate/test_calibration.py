import numpy as np
import polars as pl
import pytest
from scipy import stats

from fastevals.count.histograms import MOST_VALUES
from tests.samples import CLASSES, MODELS, assert_same_tables, random_log, run

QUICK = {"curves": True, "resamples": 0}
REGRESSION = {"prediction": "said", "task": "regression", "metric": "mae", **QUICK}


def in_bins(log, said, table):
    """The rows of each bin, which follow from the bins' sizes, as equal values stay together."""
    ends = np.cumsum(table["rows"].to_numpy())
    assert ends[-1] == log.height
    return [log.sort(said)[int(a) : int(b)] for a, b in zip([0, *ends[:-1]], ends, strict=True)]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("task", MODELS)
def test_a_bin_holds_the_means_of_its_rows(task, weight):
    log = random_log(task, 600, decimals=2)
    found = run(log, by="g", weight=weight, count="n", **MODELS[task], **QUICK).calibration
    rows = log.filter(g="y").select(pl.all().repeat_by("n").explode())
    model, said, label = "new", "new", pl.col("label")
    if task == "multiclass":
        assert found["class_label"].unique().sort().to_list() == CLASSES
        model, said, label = "new_{class}", "new_c", pl.col("label") == "c"
        found = found.filter(class_label="c")
    found = found.filter(by_g="y", model=model)
    assert found.height > 5
    for each, members in zip(found.to_dicts(), in_bins(rows, said, found), strict=True):
        values = members.select(said, label.cast(float)).to_numpy()
        expected = np.average(values, axis=0, weights=weight and members[weight])
        assert [each["predicted"], each["observed"]] == pytest.approx(expected)


def test_plain_rows_get_the_textbook_intervals():
    log = random_log("binary", decimals=2)
    found = run(log, score="new", **QUICK).calibration
    for each, rows in zip(found.to_dicts(), in_bins(log, "new", found), strict=True):
        expected = stats.binomtest(rows["label"].sum(), rows.height).proportion_ci()
        assert (each["lower"], each["upper"]) == pytest.approx(expected)

    log = random_log("regression").select(label=pl.col("label") + 1e9, said=pl.col("new") + 1e9)
    found = run(log, **REGRESSION).calibration
    for each, rows in zip(found.to_dicts(), in_bins(log, "said", found), strict=True):
        expected = stats.ttest_1samp(rows["label"] - 1e9, 0).confidence_interval()
        assert (each["lower"] - 1e9, each["upper"] - 1e9) == pytest.approx(expected, abs=1e-5)


def test_rare_high_scores_have_bins_of_their_own():
    log = {"label": [0, 0, 1, 0], "s": [0.0001, 0.004, 0.65, 0.65], "n": [10**6, 10**4, 10, 20]}
    found = run(log, score="s", count="n", **QUICK).calibration
    assert found["rows"].to_list() == [10**6, 10**4, 30]
    assert found["upper"][-1] < found["predicted"][-1]


def test_scores_that_are_no_probabilities_get_a_note():
    log = random_log("binary").with_columns(pl.col("old") * 3)
    result = run(log, score=["new", "old"], **QUICK)
    assert result.calibration["model"].unique().to_list() == ["new"]
    assert "'old' has scores outside [0, 1]" in result.metadata["notes"][-1]
    assert run(log, score="old", **QUICK).calibration.is_empty()


def test_bins_do_not_depend_on_files_or_the_order_of_rows(tmp_path):
    said = np.append(np.random.default_rng(0).standard_cauchy(3 * MOST_VALUES), np.zeros(4000))
    log = pl.DataFrame({"label": said + 1, "said": said})
    for number, part in enumerate(log.sort("said", descending=True).iter_slices(6000)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    whole = run(log, **REGRESSION)
    assert_same_tables(whole, run(tmp_path, **REGRESSION), ["calibration"])
    assert whole.calibration.height >= 16
    assert whole.calibration["rows"].max() < 4000 + log.height / 15


def test_sums_merge_in_any_grouping(tmp_path, monkeypatch):
    log, options = random_log("binary"), {"score": "new", "cluster": "card", **QUICK}
    for number, part in enumerate(log.iter_slices(40)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setattr("fastevals.runtime.runner.MERGE_FROM_CELLS", 1)
    assert_same_tables(run(log, **options), run(tmp_path, **options), ["calibration"])


def test_a_regression_always_has_its_calibration(tmp_path):
    options = MODELS["regression"] | {"resamples": 0}
    run(random_log("regression"), out=tmp_path, **options)
    assert pl.read_parquet(tmp_path / "calibration.parquet")["rows"].sum() == 400


@pytest.mark.parametrize("design", ["weight", "cluster"])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_intervals_hold_under_weights_and_clusters(task, design):
    random, trials = np.random.default_rng(0), 300
    trial, card, _ = np.indices((trials, 60, 5)).reshape(3, -1)
    if design == "cluster":  # the rows of a card mostly agree
        label = random.random(len(card)) < random.beta(0.2, 0.6, (trials, 60))[trial, card]
        log = pl.DataFrame({"trial": trial, "label": label, "cluster": card})
    else:  # one negative in 20 is kept
        label = random.random(len(card)) < 0.25
        log = pl.DataFrame({"trial": trial, "label": label, "weight": np.where(label, 1, 20)})
        log = log.filter(label | (random.random(len(card)) < 0.05))
    model = {"score": "said", "metric": "recall", **QUICK} if task == "binary" else REGRESSION
    log = log.with_columns(pl.col("label").cast(int), said=0.25)
    found = run(log, by="trial", **{design: design}, **model).calibration[1:]
    assert 0.91 <= ((found["lower"] <= 0.25) & (found["upper"] >= 0.25)).mean() < 0.995
