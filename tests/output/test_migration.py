from pathlib import Path

import polars as pl
import pytest

import fastevals
from fastevals.output import store
from tests.output.handmade import result

OLD = Path(__file__).parents[1] / "data" / "format-1"
FACTS = ("metrics", "named_metrics", "thresholds", "slicings", "rules", "title")


@pytest.mark.parametrize("command", ["evaluate", "thresholds", "folds", "split"])
def test_an_old_folder_gains_the_facts_of_a_fresh_run(command):
    assert not set(FACTS) & set(store.read_run(OLD / command)[1])
    kept = fastevals.load(OLD / command).metadata
    fresh = getattr(fastevals, command)(config=OLD / f"{command}.toml").metadata
    for fact in FACTS:
        if fact == "metrics":
            assert all(each.items() <= fresh[fact][n].items() for n, each in kept[fact].items())
        elif isinstance(kept[fact], dict):  # a fresh run may know more, as of a rule's metric
            assert kept[fact].items() <= fresh[fact].items()
        else:
            assert kept[fact] == fresh[fact]


def test_each_fact_is_read_from_the_options_and_tables():
    options = {"score": ["a=b", "new"], "threshold": ["0.2", "a=b=0.9"], "metric": ["AUC", "bias"]}
    facts = result(
        options=options,
        metrics=[
            {"metric": "roc_auc", "slicing": "shop, ts:day", "by_shop": "x", "by_ts_day": None},
            {"metric": "bias", "slicing": "a,b", "by_a,b": "y"},
            {"metric": "fpr", "slicing": '"overall"', "by_overall": "z"},
        ],
        gates=[{"rule": "new:delta(fpr)<0.1", "metric": "fpr"}],
    ).metadata
    assert facts["metrics"] == {
        "roc_auc": {"better": "higher", "bounds": [0, 1], "uses_threshold": False},
        "bias": {"better": None, "bounds": [None, None], "uses_threshold": False},
        "fpr": {"better": "lower", "bounds": [0, 1], "uses_threshold": True},
    }
    assert facts["named_metrics"] == ["roc_auc", "bias"]
    assert facts["thresholds"] == {"a=b": 0.9, "new": 0.2}
    assert facts["slicings"] == {
        "shop, ts:day": {"shop": "by_shop", "ts:day": "by_ts_day"},
        "a,b": {"a,b": "by_a,b"},
        '"overall"': {"overall": "by_overall"},
        "overall": {},
    }
    assert facts["rules"] == {
        "new:delta(fpr)<0.1": {
            "metric": "fpr",
            "of": "delta",
            "sign": "<",
            "bound": 0.1,
            "is_failure": False,
        }
    }


def test_stored_facts_win_and_need_no_registry():
    made = result(metrics=[{}, {"slicing": "shop", "by_shop": "a"}])
    cost = {"cost": {"better": "lower", "bounds": [0, None], "uses_threshold": True}}
    tables = made.tables | {"metrics": made.metrics.with_columns(metric=pl.lit("cost"))}
    assert "worst cost first" in str(fastevals.Result(tables, made.metadata | {"metrics": cost}))


def test_a_result_can_be_made_of_any_tables():
    made = fastevals.Result({"metrics": pl.DataFrame({"metric": ["my own"]})}, {})
    assert made.metrics.height == 1
    assert made.gates is None


@pytest.mark.parametrize("name", ["metric", "objective", "slicing", "model", "status"])
def test_a_split_takes_an_id_column_of_any_name(tmp_path, name):
    made = fastevals.split({name: [1, 2, 3, 4]}, id=name, k=2)
    assert "4 rows" in str(made)
    as_in_0_1_0 = {key: value for key, value in made.metadata.items() if key not in FACTS}
    store.write_run(tmp_path, made.tables, as_in_0_1_0)
    assert fastevals.load(tmp_path).metadata == made.metadata
