import warnings
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score, roc_auc_score

import fastevals
from fastevals import InputError
from fastevals.cli.demo import BROKEN_COUNTRY, BROKEN_SINCE, fraud_log, with_break
from fastevals.commands.monitor.summary import LAYOUT
from fastevals.output import terminal
from tests.samples import assert_same_tables, row, run

START = date(2026, 3, 2)  # a Monday
DAY, COUNTRY = pl.col("day"), pl.col("country")
IN_BR, ON_APP = COUNTRY == "BR", pl.col("channel") == "app"


def day(number):
    return START + timedelta(number)


def payments(broken=None, days=60, rows=500, seed=0):
    """A fifth are positives. Where `broken` holds, the model loses sight of them."""
    random, n = np.random.default_rng(seed), days * rows
    label, number = random.random(n) < 0.2, np.arange(n) // rows
    log = pl.DataFrame(
        {
            "id": np.arange(n),
            "day": number,
            "ts": np.datetime64(START, "ms") + 86_400_000 * number + random.integers(1, 8.6e7, n),
            "country": random.choice(["BR", "DE", "US"], n),
            "channel": random.choice(["app", "web"], n),
            "label": label.astype(np.int8),
            "amount": random.lognormal(3, 1, n),
        }
    )
    is_lost = False if broken is None else log.select(broken).to_series().to_numpy()
    scores = expit(random.normal(label * np.where(is_lost, 0.5, 3)) - 2)
    return log.with_columns(score=scores.round(3))


def monitor(log, **options):
    usual = {"score": "score", "time": "ts", "by": "country", "as_of": day(60)}
    return run(log, "monitor", **usual | options)


def printed(result, quiet=False):
    return terminal.render((LAYOUT.problems if quiet else LAYOUT.outline)(result))


def statuses(result, **where):
    return result.series.filter(**{"metric": "recall", "by_country": "BR"} | where)["status"]


def test_a_healthy_log_passes_in_silence_and_mostly_inside_its_band():
    result = monitor(payments())
    assert (result.verdict, printed(result, quiet=True), result.metadata["notes"]) == (
        "pass",
        "",
        [],
    )
    assert result.series.height == 4 * 3 * 60
    inside = result.series.select(pl.col("value").is_between("expected_lower", "expected_upper"))
    assert 0.93 < inside.mean().item() < 0.99


def test_a_break_is_named_once_with_the_values_before_and_after():
    log = payments(IN_BR & (DAY >= 40))
    result = monitor(log)
    change = row(result.changes, by_country="BR", metric="recall")
    assert (change["since"], change["detected"], change["until"]) == (day(40), day(41), None)
    for column, days in (("before", DAY < 40), ("after", DAY >= 40)):
        rows = log.filter(IN_BR, days)
        assert change[column] == pytest.approx(
            recall_score(rows["label"], rows["score"] >= 0.5), abs=0.01
        )
    assert set(result.changes["by_country"]) == {"BR", None}
    assert result.verdict == "fail"
    words = f"fell from {change['before']:.2f} to {change['after']:.2f} since 2026-04-11"
    assert printed(result, quiet=True).splitlines()[1].startswith(f"  recall in country=BR {words}")


def test_a_period_has_the_values_of_its_rows():
    log = payments(days=30, rows=100)
    series = monitor(log, metric=["recall", "auc", "mean_score"], weight="amount").series
    rows = log.filter(IN_BR, DAY == 20)
    label, score, weight = rows["label"], rows["score"].to_numpy(), rows["amount"].to_numpy()
    for metric, value in {
        "recall": recall_score(label, score >= 0.5, sample_weight=weight),
        "roc_auc": roc_auc_score(label, score, sample_weight=weight),
        "mean_score": np.average(score, weights=weight),
    }.items():
        found = row(series, by_country="BR", metric=metric, period=day(20))
        assert found["value"] == pytest.approx(value)
        assert (found["rows"], found["positives"]) == (len(rows), label.sum())


def test_a_change_that_ends_passes_and_a_second_is_its_own_row():
    first = IN_BR & DAY.is_between(33, 39)
    result = monitor(payments(first))
    assert (result.verdict, printed(result, quiet=True)) == ("pass", "")
    assert "on 2026-04-04, and was back by 2026-04-11" in printed(result)
    changes = monitor(payments(first | IN_BR & (DAY >= 52))).changes
    found = changes.filter(by_country="BR", metric="recall").select("since", "until").rows()
    assert found == [(day(52), None), (day(33), day(40))]


def test_an_incident_in_the_reference_does_not_hide_the_next():
    changes = monitor(payments(IN_BR & (DAY.is_between(10, 13) | (DAY >= 50)))).changes
    change = row(changes.filter(pl.col("until").is_null()), by_country="BR", metric="recall")
    assert change["detected"] == day(51)
    assert change["before"] > 0.8


def test_a_slice_s_own_weekend_is_expected():
    is_weekend = DAY % 7 >= 5
    result = monitor(payments(IN_BR & is_weekend))
    expected = result.series.filter(by_country="BR", metric="recall")["expected"]
    assert result.changes.is_empty()
    assert expected[54] < 0.25
    assert expected[56] > 0.75


@pytest.mark.parametrize(
    "options",
    [
        {"metric": ["f1", "mcc", "roc_auc", "ks", "log_loss", "fnr", "mean_score"]},
        {"metric": "profit", "profit": ["tp=amount", "fp=-5"]},
        {"metric": "amount_recall", "amount": "amount"},
        {"metric": "hits", "gain": "hits=tp - fp"},
        {"metric": "recall", "weight": "amount"},
    ],
    ids=lambda options: str(options["metric"]),
)
def test_any_metric_finds_the_break_and_nothing_else(options):
    result = monitor(payments(IN_BR & (DAY >= 40)), **options)
    own = result.changes.filter(by_country="BR")
    assert own["metric"].to_list() == list(result.metadata["metrics"])
    assert own["since"].is_between(day(38), day(42)).all()
    assert own["until"].is_null().all()
    assert set(result.changes["by_country"]) <= {"BR", None}


def test_copies_of_a_row_in_one_cluster_tell_no_more_than_the_row():
    log = payments(rows=150)
    plain, copied = monitor(log), monitor(pl.concat([log] * 5), cluster="id")
    widths = [
        (r.series["expected_upper"] - r.series["expected_lower"]).mean() for r in (plain, copied)
    ]
    assert copied.changes.is_empty()
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


@pytest.mark.parametrize("rows", [3, 200])
def test_a_regression_is_watched_for_error_and_bias(rows):
    log = payments(rows=rows).with_columns(country=pl.Series(["BR", "DE", "US"] * (20 * rows)))
    noise = np.random.default_rng(1).normal(size=len(log))
    log = log.with_columns(said=pl.col("amount") + noise - 9 * (IN_BR & (DAY >= 40)))
    options = {"label": "amount", "score": None, "prediction": "said", "task": "regression"}
    changes = monitor(log, **options).changes.drop_nulls("by_country")
    assert changes.filter(pl.col("until").is_null()).select(
        "by_country", "metric", "since"
    ).rows() == [
        ("BR", "mae", day(40)),
        ("BR", "bias", day(40)),
    ]
    assert row(monitor(log, **options, metric="r2").series, period=day(50))["expected"] <= 1


def test_classes_are_watched_by_accuracy_or_one_by_one():
    label = pl.Series(["a", "b", "c"]).gather(np.arange(12_000) % 3)
    is_wrong = (pl.col("score") < 0.02) | (IN_BR & (DAY >= 40) & (label == "c"))
    log = payments(rows=200).with_columns(
        label=label, said=pl.when(is_wrong).then(pl.lit("a")).otherwise(label)
    )
    options = {"score": None, "prediction": "said"}
    assert set(monitor(log, **options).changes["metric"]) == {"accuracy"}
    found = monitor(log, **options, metric=["recall", "alert_rate"], mature_after="3d").changes
    assert set(found.filter(by_country="BR").select("metric", "class_label").rows()) == {
        ("recall", "c"),
        ("alert_rate", "a"),
        ("alert_rate", "c"),
    }


def test_each_model_is_judged_alone():
    log = payments(IN_BR & (DAY >= 40)).with_columns(other=payments()["score"])
    result = monitor(log, score=["other", "score"])
    assert set(result.changes["model"]) == {"score"}
    assert "score: recall in country=BR fell" in printed(result, quiet=True)


def test_the_alert_rate_uses_the_rows_whose_labels_are_young_or_missing():
    log = payments(IN_BR & (DAY >= 55))
    log = log.with_columns(pl.when(pl.col("id") % 4 > 0).then("label"))
    result, unlabelled = monitor(log, mature_after="10d"), monitor(log, label=None)
    assert set(result.changes["metric"]) == {"alert_rate"}
    assert result.series.filter(metric="recall")["period"].max() == day(49)
    assert set(unlabelled.series["metric"]) == {"alert_rate", "mean_score"}
    rates = result.series.filter(metric="alert_rate")
    assert rates.equals(unlabelled.series.filter(metric="alert_rate"))
    assert rates.filter(slicing="overall")["rows"].sum() == len(log)
    assert rates["positives"].is_null().all()


def test_bare_dates_are_mature_on_the_very_day():
    log = payments().with_columns(pl.col("ts").dt.date())
    assert statuses(monitor(log, mature_after="10d")).to_list() == ["ok"] * 51


def test_a_day_under_way_is_shown_but_not_judged_and_later_days_are_unseen():
    log = payments(IN_BR & (DAY >= 40))
    result = monitor(log, as_of=day(41), since="2026-03-02T12:00")
    assert result.changes.is_empty()
    assert statuses(result).to_list() == ["partial", *["ok"] * 40, "partial"]
    assert monitor(log, as_of=day(42)).verdict == "fail"


def test_days_without_rows_or_positives_are_passed_over():
    log = payments(IN_BR & (DAY >= 40)).filter(
        DAY != 41, ~(IN_BR & (DAY == 42) & pl.col("label").eq(1))
    )
    result = monitor(log)
    assert statuses(result)[40:44].to_list() == ["ok", "no_rows", "no_positives", "ok"]
    change = row(result.changes, by_country="BR", metric="recall")
    assert (change["since"], change["detected"]) == (day(40), day(43))


def test_a_rate_that_was_always_zero_survives_a_flood_of_rows():
    rows = [(day(n), 0, 100 if n < 40 else 100_000) for n in range(60)]
    log = pl.DataFrame(rows, ["ts", "said", "n"], orient="row")
    options = {"label": None, "score": None, "prediction": "said", "count": "n", "by": None}
    assert monitor(log, **options).changes.is_empty()
    alerts = log.tail(5).with_columns(said=pl.lit(1, pl.Int64), n=pl.col("n") // 10)
    assert row(monitor(pl.concat([log, alerts]), **options).changes)["since"] == day(55)


def test_hours_keep_their_zone_across_a_change_of_the_clocks():
    broken = datetime(2026, 3, 30, 10)
    log = payments(IN_BR & (pl.col("ts") >= broken), days=30, rows=2000)
    result = monitor(log, every="hour", reference="14d", timezone="Europe/Berlin")
    periods = result.series["period"].unique()
    assert (periods.dt.date() == date(2026, 3, 29)).sum() == 23
    change = row(result.changes, by_country="BR", metric="recall")
    assert abs(change["since"] - broken.replace(tzinfo=UTC)) <= timedelta(hours=2)
    assert change["since"].utcoffset() == timedelta(hours=2)
    assert set(result.changes["by_country"]) <= {"BR", None}


def test_weeks_begin_on_mondays():
    log = payments(IN_BR & (DAY >= 175), days=206, rows=60)
    result = monitor(log, every="week", as_of=day(206), reference="20w")
    assert row(result.changes, by_country="BR", metric="recall")["since"] == day(175)
    assert statuses(result)[-2:].to_list() == ["ok", "partial"]


def test_fewer_false_alarms_and_more_slices_raise_the_limit():
    log = payments(rows=100)
    usual, fewer, more = (
        monitor(log, **options).metadata["reference"]["limit"]
        for options in ({}, {"false_alarms": 0.1}, {"by": ["country", "country,channel"]})
    )
    assert usual < more < fewer


def test_the_order_and_the_form_of_the_rows_do_not_matter(tmp_path):
    log = payments(IN_BR & (DAY >= 40), rows=100)
    log.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    options = {"metric": ["recall", "ks", "brier"]}
    first, second = monitor(log, **options), monitor(tmp_path / "log.csv", **options, threads=1)
    assert_same_tables(first, second)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": None}, "--time"),
        ({"reference": "13d"}, "--reference 13d holds 13 days"),
        ({"reference": "2026-03-10"}, "holds 8 days of the log"),
        ({"reference": "soon"}, "--reference must be"),
        ({"reference": "60d"}, "leaves no whole day"),
        ({"since": str(day(55))}, "first 7 only show"),
        ({"accept": "BR"}, "incident's name"),
        ({"reference": "0001-01-01", "timezone": "Asia/Tokyo"}, "--reference must be"),
        ({"by": "ts:week"}, "Leave out --by ts:week"),
        ({"metric": "recall", "mature_after": "90d"}, "1,200 immature"),
        ({"every": "month"}, "2 months"),
        ({"label": None, "metric": "recall"}, "recall needs labels"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        monitor(payments(rows=20), **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mature_after": "55d"}, "No slice can be watched for recall or precision"),
        ({"mature_after": "90d"}, "No row has a mature label yet"),
    ],
)
def test_a_job_that_cannot_see_says_so(options, words):
    usual = {"label": "label", "score": "score", "time": "ts", "as_of": day(60)}
    log = payments(rows=50)
    with pytest.warns(fastevals.InputWarning, match=words):
        result = fastevals.monitor(log, **usual | options)
    assert result.series.filter(metric="alert_rate")["status"].to_list() == ["ok"] * 60


def test_the_demo_s_break_is_found():
    with warnings.catch_warnings(action="error"):
        options = {"label": "label", "score": ["champion", "challenger"], "time": "ts"}
        changes = fastevals.monitor(with_break(fraud_log()), **options, by="country").changes
    assert set(changes.select("by_country", "model").rows()) == {(BROKEN_COUNTRY, "champion")}
    assert changes["since"][0] == BROKEN_SINCE.date()
