"""What the page holds. test_browser.py looks at it in a browser."""

import json
import re
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest

from fastevals import InputError
from fastevals.commands.evaluate import show_confusion, show_curves, show_gates
from fastevals.commands.evaluate.show_contrasts import gap_figures
from fastevals.commands.monitor.charts import incident_figures, series_figures
from fastevals.commands.rank.summary import cliques
from fastevals.commands.thresholds.charts import sweep_figures
from fastevals.output.html import page, vega
from fastevals.output.html.page import metric_cards
from fastevals.output.statuses import Footnotes
from fastevals.output.topics import over_time
from fastevals.output.topics.slices import every_slice
from tests.output.handmade import METRICS, confusion, daily, rendered, result, shops
from tests.samples import random_log, run

MANY = 10_000
POINTS = [
    {"tp": n, "fn": 2 - n, "fp": n, "tn": 2 - n, "precision": 0.5, "recall": n / 2, "fpr": n / 2}
    for n in range(3)
]


def page_of(made):
    return rendered(made).decode()


def only(figures):
    (figure,) = figures
    return figure


def test_the_verdict_comes_first_and_only_what_the_run_holds_follows():
    gate = {"rule": "recall>=0.95", "verdict": "fail"}
    text = page_of(result(metrics=[{}], confusion=confusion(8, 2, 1, 9), gates=[gate]))
    assert '<meta name="generator" content="fastevals">' in text[:1024]
    assert text.index("A gate fails") < text.index("<section")
    topics = re.findall(r'<a href="#part-\d+">(.*?)</a>', text)
    assert topics == ["Gates", "Metrics", "Confusion", "Run"]
    assert len(text) < 50_000  # with no chart, there is no charting library


def test_the_banner_names_each_rule_and_its_worst_slice():
    shop = {"slicing": "shop", "rule": "recall>=0.95", "verdict": "fail"}
    gates = [
        {"rule": "recall>=0.75", "verdict": "inconclusive"},
        shop | {"by_shop": "a"},
        shop | {"by_shop": "b", "value": 0.3, "lower": 0.2, "upper": 0.4},
    ]
    assert show_gates.banner(result(gates=gates)).reasons == [
        "recall>=0.95 fails for new in shop=b, at 0.300 [0.200, 0.400], and in 1 more check.",
        "recall>=0.75 is inconclusive for new overall, at 0.800 [0.700, 0.900].",
    ]
    assert "not been cleared to ship" in show_gates.banner(result(gates=gates[:1])).meaning


def test_a_gated_metric_has_the_first_card_even_in_doubt():
    rows = [{"metric": name} for name in ("recall", "precision", "f1")]
    rows.append({"metric": "mcc", "status": "few_positives"})
    made = result(metrics=rows, gates=[{"rule": "mcc>=0.5", "verdict": "inconclusive"}])
    cards = metric_cards(made, METRICS, Footnotes())
    assert list(cards) == ["mcc", "recall", "precision"]
    assert cards["mcc"]["new"].aside.endswith("*1")


def test_a_cut_list_keeps_each_models_worst_slice():
    is_weak = pl.col("model") == "weak"  # everywhere worse than the other's worst
    is_broken = (pl.col("model") == "strong") & (pl.col("by_shop") == "shop-900")
    rows = shops(1000, models=["weak", "strong"]).with_columns(
        pl.when(is_weak).then(pl.col(c) / 100).when(is_broken).then(0.1).otherwise(c).alias(c)
        for c in ("value", "lower", "upper")
    )
    table, rest, _ = only(every_slice(METRICS, result(metrics=rows), most=40)).blocks
    assert {"shop-0", "shop-900"} <= {row[0].text for row in table.rows}
    assert rest.text == "980 more are in the metrics table."


@pytest.mark.slow
def test_a_page_that_comes_out_too_large_is_cut_to_fit():
    rows = shops(2000).with_columns(pl.col("by_shop") + "é" * 2000)
    text = rendered(result(metrics=rows))
    assert len(text) <= page.MOST_BYTES
    assert b"more are in the metrics table" in text


def test_a_line_breaks_where_periods_are_missing():
    rows = [{}, *daily([1, 2, 23, 24]), *daily([25], value=None), *daily([26])]
    drawn = only(over_time.over_time(METRICS, result(metrics=rows), MANY)).charts[0].rows
    assert drawn["piece"].to_list() == [0, 0, 1, 1, 2]
    assert drawn["alone"].to_list() == [None, None, None, None, 1]


def test_two_days_far_apart_are_not_joined():
    drawn = only(over_time.over_time(METRICS, result(metrics=daily([1, 21])), MANY)).charts[0].rows
    assert drawn["piece"].to_list() == [0, 1]


def test_placeholder_dates_stay_out_of_the_charts():
    days = [date.min, date(2026, 1, 1), date(2026, 1, 2), date.max]
    made = result(metrics=[{"slicing": "ts:day", "by_ts_day": day} for day in days])
    assert only(over_time.over_time(METRICS, made, MANY)).charts[0].rows.height == 2


@pytest.mark.parametrize(("form", "charts"), [("2026-01-0{}", 1), ("0{}/01/2026", 0)])
def test_dates_held_as_text_get_a_chart_or_a_hint(form, charts):
    made = result(metrics=[{"slicing": "day", "by_day": form.format(n)} for n in (1, 2)])
    figure = only(over_time.over_time(METRICS, made, MANY))
    assert len(figure.charts) == charts
    assert charts or "day:day" in figure.remarks[0]


@pytest.mark.parametrize(("metric", "dots"), [("accuracy", [(0.8, 0.1)]), ("roc_auc", [])])
def test_a_dot_is_promised_only_where_there_is_one(metric, dots):
    made = result(
        options={"score": "new"},
        metrics=[{"metric": metric}],
        confusion=confusion(8, 2, 1, 9),
        curves=POINTS,
    )
    figure = only(show_curves.curves(made, MANY))
    assert figure.charts[0].rows.drop_nulls("dot")["recall", "fpr"].rows() == dots
    assert len(figure.remarks) == len(dots)


def test_thinning_keeps_a_curves_ends_and_shape():
    x = np.linspace(0, 1, 300_000)
    kept = show_curves.thinned(pl.DataFrame({"x": x, "y": x**0.2}), pl.col("x"), pl.col("y"))
    assert kept.height < 1300
    assert np.abs(np.interp(x, kept["x"], kept["y"]) - x**0.2).max() < 0.004


def test_each_near_best_range_is_shaded_apart():
    rows = [
        {"objective": "f1", "threshold": n, "is_near_best": n in (1, 2, 4, 5), "is_chosen": n == 2}
        for n in range(6, -1, -1)
    ]
    drawn = only(sweep_figures(result("thresholds", sweep=rows), MANY)).charts[0].rows
    assert drawn.drop_nulls("last_threshold")["threshold", "last_threshold"].rows() == [
        (1, 2),
        (4, 5),
    ]
    assert drawn.drop_nulls("chosen")["threshold"].to_list() == [2]


def test_a_chart_opens_on_the_whole_log_and_the_most_telling_metric():
    shop = {"slicing": "shop", "by_shop": "a"}
    rows = [{"objective": "f1", "threshold": 0.5}, {"objective": "f1", "threshold": 0.1, **shop}]
    figure = only(sweep_figures(result("thresholds", sweep=rows), MANY))
    assert figure.values == {"slice": ["overall", "shop=a"]}
    made = result(metrics=[*daily([1, 2], metric="fpr"), *daily([2, 3])])
    assert only(over_time.over_time(METRICS, made, MANY)).values["metric"] == ["recall", "fpr"]


def test_a_capped_regression_shows_its_error():
    top = {"predicted": 200.0, "observed": 260.0, "lower": 250.0, "upper": 275.0}
    figure = only(show_curves.calibration(result(task="regression", calibration=[top]), MANY))
    assert figure.charts[1].rows["error", "lower", "upper"].rows() == [(-60, -75, -50)]


def test_of_many_gaps_the_surest_are_drawn():
    rows = [
        {"slicing": "shop", "by_shop": f"s{n}", "difference": -n / 100, "p_adjusted": 1 - n / 50}
        for n in range(50)
    ]
    figure = only(gap_figures(result(contrasts=rows), MANY))
    assert figure.charts[0].rows["name"].to_list() == [f"shop=s{n}" for n in range(49, 29, -1)]
    assert "20 surest" in figure.remarks[-1]


def test_each_incident_is_drawn_with_its_date_and_its_echoes_are_folded_away():
    day = pl.int_range(12_000) // 200
    log = random_log("binary", 12_000).with_columns(
        ts=pl.date(2026, 1, 1) + pl.duration(days=day),
        new=pl.when((pl.col("g") == "y") & (day >= 50)).then(0).otherwise("new"),
    )
    made = run(log, "monitor", score="new", time="ts", by="g")
    figure = only(incident_figures(made, MANY))
    assert figure.title == "g=y@2026-02-20: open"
    assert [chart.caption for chart in figure.charts] == ["recall, g=y"]
    assert "recall, overall" in [chart.caption for chart in figure.folded]
    assert figure.charts[0].rows["latest"].drop_nulls().to_list() == ["since 2026-02-20"]
    assert only(series_figures(made, MANY)).values["slice"] == ["overall", "g=x", "g=y"]


def test_a_cut_matrix_keeps_the_worst_mistake_and_says_so():
    cells = [(f"c{n:02}", f"c{n:02}", 23) for n in range(60)] + [("c59", "c58", 77)]
    rows = [{"actual": a, "predicted": p, "count": n, "weight": n} for a, p, n in cells]
    figure = only(show_confusion.matrix_figures(result(task="multiclass", confusion=rows), MANY))
    assert ("c59", "c58", 0.77, 77) in figure.charts[0].rows.rows()
    assert figure.remarks[-1] == "These are the 40 most confused of 60 classes."


@pytest.mark.parametrize(
    ("ranks", "bars"),
    [
        ([1, 1.5, 2.2, 4], [(1, 1.5), (1.5, 2.2)]),
        ([1, 3, 3], [(3, 3)]),
        ([1, 1.2, 1.4], [(1, 1.4)]),
    ],
)
def test_bars_join_the_longest_runs_within_the_critical_difference(ranks, bars):
    assert cliques(ranks, 1) == bars


def test_a_figure_says_which_slices_it_leaves_out():
    rows = [
        {"slicing": "shop", "by_shop": f"s{n}", "predicted": 0.5, "observed": 0.5}
        for n in range(30)
    ]
    figure = only(show_curves.calibration(result(calibration=rows), 40))
    assert len(figure.values["slice"]) == 10
    assert figure.remarks[-1].endswith("10 of 30 slices.")


@pytest.mark.slow
def test_a_notebook_shows_the_charts_with_no_script():
    html = result(metrics=[{}, *daily([1, 2], model="<i>")], curves=POINTS)._repr_html_()
    assert html.count("<svg") == 3
    assert "<script" not in html
    assert "&lt;i&gt;" in html
    assert "<i>" not in html


def test_tables_and_summary_outlive_a_charting_library_that_aborts(monkeypatch, tmp_path):
    monkeypatch.setattr(vega, "_PROGRAM", "import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(vega, "script", vega.script.__wrapped__)
    made = result(metrics=[{}], curves=POINTS)
    made.write(tmp_path, report=True)
    assert "The charts are missing" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "metrics.parquet").exists()
    assert "The charts are missing" in made._repr_html_()


def test_numbers_that_json_lacks_are_left_out_of_a_chart():
    made = result(metrics=daily([1, 2], upper=float("inf")))
    rows = only(over_time.over_time(METRICS, made, MANY)).charts[0].data.to_dicts()
    assert json.loads(json.dumps(rows), parse_constant=pytest.fail)[0]["upper"] is None


def test_without_the_extra_only_the_report_and_charts_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    made = result(metrics=[{}], curves=POINTS)
    assert "<table>" in made._repr_html_()
    with pytest.raises(InputError, match="extra 'report'"):
        rendered(made)
