"""Labels, scores and the other columns: what is used, what is left out, and what is refused."""

import math

import numpy as np
import polars as pl
import pytest

import fastevals
from fastevals import InputError, InputWarning
from tests.samples import assert_same_tables, random_log, row, run

SCORES = [0.9, 0.6, 0.4, 0.2]


def log_of(label=(1, 0, 1, 0), **columns):
    return pl.DataFrame({"label": list(label), "s": SCORES, **columns}, strict=False)


def value(log, metric, **options):
    return row(run(log, metric=metric, resamples=0, **options).metrics)["value"]


@pytest.mark.parametrize(
    "label",
    [
        (True, False) * 2,
        (1.0, 0.0) * 2,
        (1, -1) * 2,
        ("Yes", " no", "TRUE", "0.0"),
        ("1", "-1") * 2,
    ],
)
def test_conventional_labels_are_one_task(label):
    assert_same_tables(run(log_of(label), score="s"), run(log_of(), score="s"))


def test_a_label_and_a_prediction_of_other_types_share_their_classes():
    assert value(log_of(said=["true", "yes", "1.0", "No"]), "accuracy", prediction="said") == 0.75


def test_several_classes_can_be_positive_or_negative():
    log = log_of(["fraud", "ok", "abuse", "refund"])
    result = run(log, score="s", positive=["fraud", "abuse"], negative=["ok", "refund"])
    assert row(result.metrics, metric="roc_auc")["value"] == 0.75
    assert set(result.confusion["actual"]) == {"abuse|fraud", "ok|refund"}


def test_zero_can_be_the_positive():
    result = run(log_of((1, 0, 1, 1)), score="s", positive=0)
    assert row(result.metrics, metric="precision")["value"] == 0.5
    assert row(result.confusion, actual="0", predicted="0")["count"] == 1


def test_a_night_without_positives_keeps_its_task():
    result = run(log_of(["ok"] * 4), score="s", positive="fraud")
    assert row(result.metrics, metric="recall")["status"] == "no_positives"
    assert row(result.confusion, actual="ok", predicted="fraud")["count"] == 2


def test_task_and_classes_fix_the_rows_of_a_night():
    table = run(
        log_of(said=[1, 1, 0, 0]), prediction="said", task="multiclass", classes="0,1,2"
    ).metrics
    assert table.filter(metric="recall")["value"].to_list() == [0.5, 0.5, None]


def test_two_columns_of_class_scores_are_a_binary_model():
    log = log_of().with_columns(p_1="s", p_0=1 - pl.col("s"))
    by_class, by_score = (
        run(log, **m).metrics for m in ({"class_scores": "p_{class}"}, {"score": "s"})
    )
    assert by_class.drop("model").equals(by_score.drop("model"))


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64])
def test_the_threshold_is_rounded_to_the_score_type(dtype):
    log = pl.DataFrame({"label": [1, 1], "s": pl.Series([0.9, 0.8]).cast(dtype)})
    assert value(log, "recall", score="s", threshold=0.9) == 0.5


def test_each_model_can_have_its_threshold():
    log = log_of(t=SCORES)
    table = run(log, score=["s", "t"], threshold=["t=0.3", 0.7], metric="alert_rate").metrics
    assert table["value"].to_list() == [0.25, 0.75]


def test_infinite_scores_rank_at_their_ends():
    assert value(log_of(s=[math.inf, math.inf, 0.5, -math.inf]), "roc_auc", score="s") == 0.625


def test_every_row_is_counted_under_its_first_reason():
    log = pl.DataFrame(
        {
            "label": ["1", None, " ", "0", "1", "0", "1"],
            "s": [0.9, None, 0.5, math.nan, 0.3, 0.2, None],
            "t": [0.9, 0.5, 0.5, 0.5, None, 0.1, 0.5],
            "n": [1, 2, 4, 8, 16, 32, 64],
        }
    )
    result = run(log, score=["s", "t"], count="n", where="n < 64", missing_score="drop")
    expected = {"read": 127, "filtered": 64, "immature": 0, "unlabelled": 6, "missing_score": 24}
    assert dict(result.audit.select("reason", "rows").rows()) == expected | {"used": 33}
    assert set(result.metrics["rows"]) == {33}


def test_a_missing_score_or_prediction_can_rank_lowest():
    log = log_of(s=[0.9, 0.6, math.nan, -5], said=[1, 1, None, 0])
    assert value(log, "roc_auc", score="s", missing_score="lowest") == 0.5
    assert value(log, "recall", prediction="said", missing_score="lowest") == 0.5


def test_counts_pass_32_bits():
    result = run(log_of(n=pl.Series([2**32 - 1] * 4, dtype=pl.UInt32)), score="s", count="n")
    assert set(result.metrics["rows"]) == {4 * (2**32 - 1)}


@pytest.mark.parametrize(
    ("log", "options", "words"),
    [
        (log_of("abab"), {}, "'a', 'b'.*--positive"),
        (log_of((1, 2, 1, 2)), {}, "never guessed"),
        (log_of((1, 0, 2, 0)), {}, r"'2' \(1 row\)"),
        (log_of((1, 0, -1, 0)), {}, r"'-1' \(1 row\)"),
        (log_of("abcb"), {"positive": "a"}, r"'c' \(1 row\).*--negative"),
        (log_of(["fraud", "ok"] * 2), {"positive": "Fraud"}, "Did you mean 'fraud'"),
        (log_of(), {"positive": 1, "negative": "true"}, "both positive"),
        (log_of(), {"score": [], "prediction": "s"}, "--score"),
        (log_of(SCORES), {"prediction": "s", "score": [], "metric": "mcc"}, "--task regression"),
        (log_of("abcb"), {"score": [], "prediction": "label", "classes": "a,b"}, "'c'.*--classes"),
        (log_of(), {"task": "regression"}, "--prediction"),
        (log_of(), {"score": []}, "No model"),
        (log_of(), {"label": None, "metric": "recall"}, "--label"),
        (log_of(), {"threshold": [0.2, 0.3]}, "twice"),
        (log_of(), {"threshold": "x=0.3"}, "names no --score"),
        (log_of(s=[0.1, None, math.nan, 0.2]), {}, "'s' is missing in 2 rows.*--missing-score"),
        (log_of(s=[None, *SCORES[1:]]), {"missing_score": "lowest", "metric": "brier"}, "drop"),
        (log_of([None] * 4), {}, "4 unlabelled"),
        (log_of().clear(), {}, "no rows"),
        (log_of(n=[1.0, 1.5, 1, 1]), {"count": "n"}, "fractional.*1.5.*--weight"),
        (log_of(n=[1, -1, 1, None]), {"count": "n"}, "in 2 rows"),
        (log_of(w=[1, -1, 1, 1]), {"weight": "w"}, "'w' is negative"),
        (log_of(w=[1.0, math.inf, None, 1]), {"weight": "w"}, "missing or infinite in 2 rows"),
        (log_of(c=[1, None, 1, 1]), {"cluster": "c"}, "'c' is missing"),
        (log_of(c=["a", " ", "b", "b"]), {"cluster": "c"}, "'c' is missing"),
        (log_of(w=[1e-60, 1, 1, 1]), {"weight": "w"}, "Rescale"),
        (
            log_of(),
            {"prediction": "label", "baseline": "label", "metric": "auc"},
            "share no metric",
        ),
        (log_of(), {"score": [], "prediction": "label", "curves": True}, "--curves needs"),
        (log_of(a=[-1, 1, 1, 1]), {"amount": "a"}, "'a' is missing, negative"),
        (log_of(a=[None, 1, 1, 1]), {"profit": "tp=a"}, "--profit tp.*missing"),
        (log_of(), {"profit": ["tp=1", "1->1=2"]}, "twice"),
        (log_of(), {"profit": "1->2=2"}, "names no class"),
        (log_of(), {"profit": "hit=2"}, "CELL=EXPR"),
        (log_of(), {"by": "s", "max_slices": 3}, "limit of 3.*--max-slices"),
        (log_of(), {"by": ["s", "label"], "max_slices": 5}, "6 slices"),
        (log_of(), {"score": [], "class_scores": "{class}"}, "--classes"),
        (
            log_of([math.inf] * 4),
            {"score": [], "prediction": "s", "task": "regression"},
            "infinite",
        ),
        ({"label": np.arange(1001)}, {"score": [], "prediction": "label"}, "1,000 classes"),
    ],
)
def test_bad_input_names_the_cause_and_the_way_out(log, options, words):
    with pytest.raises(InputError, match=words):
        run(log, **{"score": "s", **options})


def test_money_may_be_missing_where_it_does_not_apply():
    log = log_of(a=[8, None, 2, None])
    assert value(log, "profit", score="s", profit="tp=a") == 8
    assert value(log, "amount_recall", score="s", amount="a") == 0.8


def test_a_class_may_hold_an_equals_sign():
    log = log_of([">=50K", "<50K"] * 2)
    assert value(log, "profit", prediction="label", profit=">=50K->>=50K=3") == 6


@pytest.mark.parametrize(
    ("log", "options", "words"),
    [
        (log_of(g=["DE", "de ", "FR", None]), {"score": "s", "by": "g"}, "'DE', 'de '"),
        (log_of(s=[0.9, 0.8, 0.7, 0.6], n=[2] * 4), {"score": "s", "count": "n"}, "every row"),
    ],
)
def test_doubtful_input_gets_a_warning(log, options, words):
    with pytest.warns(InputWarning, match=words):
        fastevals.evaluate(log, label="label", **options)


@pytest.mark.parametrize(
    "dtype",
    [
        pl.Boolean,
        pl.Int8,
        pl.UInt64,
        pl.Float32,
        pl.Decimal(5, 2),
        pl.Date,
        pl.Datetime,
        pl.Duration,
        pl.Time,
    ],
)
def test_a_key_keeps_its_type_and_null_is_a_slice(dtype):
    log = random_log("binary", 90).with_columns(k=pl.Series([0, 1, None] * 30).cast(dtype))
    table = run(log, score="new", by="k", metric="roc_auc", cluster="card").metrics
    assert table["by_k"].to_list() == [None, *log["k"][:3]]
    assert table.schema["by_k"] == log.schema["k"]
    assert table["rows"].to_list() == [90, 30, 30, 30]


def test_a_typo_in_late_labels_does_not_become_the_negative(tmp_path):
    options = {
        "labels": tmp_path / "late.csv",
        "id": "id",
        "unlisted": "negative",
        "positive": "fraud",
    }
    log = log_of(id=[1, 2, 3, 4]).drop("label")
    for typo in ("Fraud", "fruad", "cleared"):
        options["labels"].write_text(f"id,label\n1,fraud\n2,{typo}\n")
        with pytest.raises(InputError, match=f"'{typo}', which may be positive"):
            run(log, score="s", **options)
    assert run(log, score="s", negative="cleared", **options).metadata["notes"] == []


def test_a_column_of_class_scores_makes_na_a_class(tmp_path):
    (tmp_path / "log.csv").write_text("label,p_NA,p_EU\nNA,0.2,0.8\nEU,0.2,0.8\n")
    assert value(tmp_path / "log.csv", "accuracy", class_scores="p_{class}") == 0.5


def test_both_zeros_are_one_key():
    first, second = (run(log_of(k=[z, -z, 1, 1]), score="s", by="k").metrics for z in (0.0, -0.0))
    assert first.write_csv() == second.write_csv()


def test_any_column_name_works():
    log = {
        "count": [1, 0, 1, 0],
        "label": SCORES,
        "slice": [1, 1, 2, 2],
        "^.*$": [1] * 4,
        "*": [1, 2] * 2,
    }
    options = {"label": "count", "score": "label", "by": ["slice", "^.*$", "*"]}
    gates = run(log, curves=True, require_each="f1>0", **options).gates
    chosen = run(log, "thresholds", maximize="f1", **options).thresholds
    summary = run(log, "folds", fold="slice", metric="accuracy", **options).summary
    assert gates.height == chosen.height == summary.height / 2 == 6
    assert (
        gates.columns[1:4]
        == chosen.columns[1:4]
        == summary.columns[1:4]
        == ["by_slice", "by_^.*$", "by_*"]
    )


def test_a_column_named_overall_is_not_the_whole():
    table = run(log_of(overall=[1, 1, 2, None]), score="s", by="overall", metric="f1").metrics
    assert row(table)["rows"] == 4
