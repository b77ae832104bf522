import numpy as np
import polars as pl
import pytest

import fastevals
from fastevals.errors import InputError
from fastevals.read import repeated_ids
from tests.read.reading import read, write

OPTIONS = {"label": "label", "score": "score", "id": "id"}


def log_of(rows):
    random = np.random.default_rng(0)
    label = random.integers(2, size=rows)
    score = (0.3 * label + 0.7 * random.random(rows)).round(3)
    return pl.DataFrame({"id": range(rows), "label": label, "score": score})


def audit(result):
    return dict(result.audit.select("reason", "rows").rows())


@pytest.mark.parametrize("late", [False, True])
def test_copies_in_other_files_and_formats_count_once(late):
    clean = log_of(400)
    options = OPTIONS | {"metric": "recall"}
    options |= {"labels": write("labels", clean.drop("score"))} if late else {}
    log = clean.drop("label") if late else clean
    write("logs/a.parquet", pl.concat([log, log[:10]]).cast({"score": pl.Float32}))
    write("logs/b.csv", pl.concat([log[5:50], log[5:20]]).write_csv())
    result = fastevals.evaluate("logs", **options)
    assert result.metrics.equals(fastevals.evaluate(log, **options).metrics)
    assert (audit(result)["filtered"], audit(result)["used"]) == (70, 400)


def test_copies_count_once_in_a_query_whose_order_changes():
    clean = log_of(300)
    query = pl.concat([clean, clean[:100]]).lazy()
    query = query.sort(pl.int_range(pl.len()).shuffle())
    found, expected = (fastevals.evaluate(each, **OPTIONS) for each in (query, clean))
    assert found.metrics["value"].to_list() == pytest.approx(expected.metrics["value"].to_list())


def test_the_sample_sees_a_retry_far_from_its_row(monkeypatch):
    monkeypatch.setattr(repeated_ids, "SAMPLED_IDS", 512)
    log = log_of(20_000)
    write("logs/a.parquet", log)
    write("logs/b.csv", log[:400].write_csv())
    assert read("logs", id="id")["reason"].sum() == 400


def test_unique_ids_are_not_checked_in_full(monkeypatch):
    monkeypatch.delattr(repeated_ids, "_hashes")
    assert read(log_of(100), id="id").height == 100


def test_rows_that_differ_need_a_reason():
    log = pl.concat([log_of(50), log_of(50).with_columns(score=1 - pl.col("score"))])
    log = log.with_columns(set=pl.int_range(100) // 50)
    with pytest.raises(InputError, match="differ for 50 ids, such as 0 in 'score'"):
        fastevals.evaluate(log, **OPTIONS)
    for reason in ({"by": "set"}, {"cluster": "id"}, {"cluster": "set"}):
        assert audit(fastevals.evaluate(log, **OPTIONS, **reason, metric="recall"))["used"] == 100
    assert audit(fastevals.evaluate(log, **OPTIONS, where="set = 1"))["used"] == 50


def test_equal_rows_of_a_cluster_are_copies_unless_the_id_is_the_cluster():
    log = {"id": [1, 1, 1], "user": [7] * 3, "label": [1, 1, 0], "score": [0.9] * 3}
    assert read(log, id="id", cluster="user")["reason"].to_list() == [0, 1, 0]
    assert "reason" not in read(log, id="id", cluster="id")


def test_rows_without_an_id_are_no_copies():
    log = {"id": ["", "", None, None, "a", "a"], "label": [1] * 6, "score": [0.9] * 6}
    assert read(log, id="id")["reason"].to_list() == [0, 0, 0, 0, 0, 1]


def test_an_id_that_the_log_lacks_is_refused():
    with pytest.raises(InputError, match="no column 'key' for --id"):
        read(log_of(3), id="key")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("thresholds", {"maximize": "f1", "resamples": 0}),
        ("folds", {"fold": "fold"}),
        ("discover", {"search": "fold"}),
        ("monitor", {"time": "day", "as_of": "2026-03-01"}),
    ],
)
def test_every_command_counts_copies_once(command, options):
    row = pl.col("id")
    day = pl.date(2026, 1, 1) + pl.duration(days=row % 59)
    log = log_of(600).with_columns(fold=row % 3, day=day)
    result = getattr(fastevals, command)(pl.concat([log, log[:70]]), **OPTIONS, **options)
    assert (audit(result)["filtered"], audit(result)["used"]) == (70, 600)


def test_a_long_log_counts_a_copied_event_once():
    long = pl.concat(log_of(40).with_columns(model=pl.lit(name)) for name in "ab")
    retried = pl.concat([long, long.filter(pl.col("id") < 5)])
    found, clean = (fastevals.evaluate(x, **OPTIONS, model_column="model") for x in (retried, long))
    assert found.metrics.equals(clean.metrics)
    assert (audit(found)["filtered"], audit(found)["used"]) == (5, 40)
