from datetime import datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.stats import chisquare
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, TimeSeriesSplit

from fastevals.commands import COMMANDS
from fastevals.commands.split import SPLITS
from fastevals.commands.split.run import run as split
from fastevals.errors import InputError
from fastevals.resolve import resolve

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
class_sizes = st.lists(st.integers(1, 40), min_size=1, max_size=6).filter(lambda s: sum(s) >= 10)
SCHEMES = [
    {"scheme": "holdout", "fractions": "0.6,0.2,0.2", "repeats": 2, "stratify": True},
    {"scheme": "kfold", "repeats": 2, "stratify": True},
    {"scheme": "kx2"},
    {"scheme": "loo"},
    {"scheme": "bootstrap", "repeats": 3, "stratify": True},
    {"scheme": "time", "time": "at"},
]


def findings(data, **options):
    return split(*resolve(COMMANDS["split"], data, options), runner=None)


def splits(data, **options):
    """The table, with the data's columns beside each row."""
    table = findings(data, **options).tables["splits"]
    return table.hstack(data.drop(table.columns, strict=False)[table["row"]])


def classes_of(sizes):
    return pl.DataFrame({"y": np.repeat(np.arange(len(sizes)), sizes)})


def on_days(days):
    return pl.Series("at", [datetime(2026, 1, 1) + timedelta(int(day)) for day in days])


def crosstab(first, second):
    first, second = (np.unique(list(values), return_inverse=True)[1] for values in (first, second))
    counts = np.zeros((first.max() + 1, second.max() + 1), int)
    np.add.at(counts, (first, second), 1)
    return counts


@pytest.fixture
def cards():
    random = np.random.default_rng(0)
    card = np.repeat(np.arange(60), random.integers(1, 12, 60))
    labels = random.random(len(card)) < np.where(card % 4, 0.05, 0.5)
    return pl.DataFrame({"id": range(len(card)), "card": card, "y": labels, "at": on_days(card)})


@pytest.mark.parametrize(
    ("options", "filled"),
    list(
        zip(
            SCHEMES,
            ["repeat role", "repeat fold", "repeat fold", "fold", "repeat role count", "fold role"],
            strict=True,
        )
    ),
)
def test_one_schema_with_nulls_where_the_scheme_has_nothing(cards, options, filled):
    table = findings(cards, label="y", id="id", **options).tables["splits"]
    assert table.schema == pl.Schema({"row": pl.Int64, "id": pl.Int64, **SPLITS.dtypes})
    assert [column.name for column in table if column.count()] == ["row", "id", *filled.split()]
    assert table["row"].to_list() == list(range(cards.height)) * table["repeat"].n_unique()


@pytest.mark.parametrize(("options", "cluster"), list(product(SCHEMES, [None, "card"])))
def test_with_ids_order_files_and_format_change_nothing(cards, options, cluster, tmp_path):
    for number, part in enumerate(cards.sample(fraction=1, shuffle=True, seed=1).iter_slices(200)):
        part.write_csv(tmp_path / f"{number}.csv")
    one, other = (
        findings(data, label="y", id="id", cluster=cluster, **options)
        .tables["splits"]
        .drop("row")
        .cast({"id": pl.Int64})
        .sort("repeat", "id")
        for data in (cards, tmp_path)
    )
    assert_frame_equal(one, other)


@pytest.mark.parametrize("options", SCHEMES)
def test_a_cluster_is_never_split(cards, options):
    table = splits(cards, label="y", cluster="card", **options)
    sets = table.select("repeat", "card", "fold", "role", "count").unique()
    assert sets.height == 60 * table["repeat"].n_unique()


@seeded
@given(class_sizes, st.integers(2, 10))
def test_folds_differ_by_one_row_at_most_in_all_and_per_class(sizes, k):
    table = splits(classes_of(sizes), k=k, label="y", stratify=True)
    counts = crosstab(table["y"], table["fold"])
    assert counts.shape[1] == k
    assert np.ptp(counts.sum(axis=0)) <= 1
    assert np.ptp(counts, axis=1).max() <= 1


@seeded
@given(class_sizes, st.sampled_from([(0.8, 0.2), (0.5, 0.5), (0.6, 0.2, 0.2), (0.7, 0.1, 0.2)]))
def test_a_holdout_is_within_one_row_of_its_shares_in_all_and_per_class(sizes, shares):
    table = splits(classes_of(sizes), scheme="holdout", fractions=shares, label="y", stratify=True)
    in_order = table["role"].replace_strict({"train": 0, "validation": 1, "test": 2})
    counts = crosstab(table["y"], in_order)
    sets = counts.sum(axis=0)
    assert np.abs(sets - np.multiply(shares, sum(sizes))).max() < 0.7
    assert np.abs(counts - np.outer(sizes, sets) / sum(sizes)).max() < 1


@pytest.mark.parametrize("cluster", [None, "id"])
def test_every_row_is_as_likely_to_be_tested(cluster):
    data = pl.DataFrame({"id": range(20)})
    table = splits(data, scheme="holdout", repeats=200, cluster=cluster).filter(role="test")
    assert table.height == 200 * 4
    assert chisquare(np.bincount(table["row"], minlength=20)).pvalue > 0.01


@pytest.mark.parametrize("cluster", [None, "card"])
def test_repeats_and_seeds_give_other_partitions(cards, cluster):
    tables = [splits(cards, scheme="kx2", cluster=cluster, seed=seed) for seed in (0, 1)]
    folds = np.concatenate([table["fold"] for table in tables]).reshape(10, -1)
    assert len(np.unique(folds == folds[:, :1], axis=0)) == 10


def test_a_seed_keeps_its_split():
    table = splits(pl.DataFrame({"x": range(10)}), k=3)
    assert table["fold"].to_list() == [1, 0, 2, 1, 0, 2, 1, 0, 2, 0]


@pytest.mark.parametrize("seed", range(5))
def test_clustered_folds_are_at_least_as_even_as_scikit_learns(cards, seed):
    def spreads(folds):
        return np.ptp(crosstab(cards["y"], folds), axis=1).max(), np.ptp(np.bincount(folds))

    def folds_of(splitter):
        folds = np.empty(cards.height, int)
        for fold, (_, test) in enumerate(splitter.split(cards, cards["y"], cards["card"])):
            folds[test] = fold
        return folds

    plain = splits(cards, cluster="card", seed=seed)["fold"]
    assert spreads(plain)[1] <= spreads(folds_of(GroupKFold(5)))[1]
    stratified = splits(cards, cluster="card", label="y", stratify=True, seed=seed)["fold"]
    assert spreads(stratified)[0] <= spreads(folds_of(StratifiedGroupKFold(5)))[0]


@seeded
@given(st.lists(st.sampled_from([1, 2, 3, 50]), min_size=3, max_size=9), st.integers(0, 99))
def test_no_set_is_left_empty_by_odd_clusters(sizes, seed):
    data = classes_of(sizes * 2)
    assert splits(data, cluster="y", k=6, seed=seed)["fold"].n_unique() == 6
    holdout = splits(data, cluster="y", scheme="holdout", fractions="0.8,0.1,0.1", seed=seed)
    assert holdout["role"].n_unique() == 3


def test_the_bootstrap_draws_as_many_rows_as_there_are_and_tests_the_rest():
    table = splits(classes_of([10, 190]), scheme="bootstrap", label="y", stratify=True)
    drawn = table.group_by("repeat", "y").agg(pl.sum("count"))
    assert drawn.select("y", "count").unique().sort("y").rows() == [(0, 10), (1, 190)]
    assert ((table["role"] == "test") == (table["count"] == 0)).all()
    out_of_bag = (table.filter(y=1)["count"] == 0).mean()
    assert out_of_bag == pytest.approx((1 - 1 / 190) ** 190, abs=0.01)


def test_a_bootstrap_always_leaves_something_to_test():
    table = splits(classes_of([2]), scheme="bootstrap", repeats=20)
    assert table.filter(role="test").height == 20


@seeded
@given(
    st.lists(st.integers(0, 15), min_size=8).filter(lambda d: len(set(d)) > 4), st.integers(1, 4)
)
def test_folds_in_time_never_train_on_the_present_or_future(days, k):
    table = splits(on_days(days).to_frame(), scheme="time", time="at", k=k)
    assert table["fold"].unique().sort().to_list() == [None, *range(k)]
    assert (table["fold"].is_null() == (table["role"] == "train")).all()
    for fold in range(k):
        training = table.filter(pl.col("fold").fill_null(-1) < fold)
        assert training["at"].max() < table.filter(fold=fold)["at"].min()


@pytest.mark.parametrize(
    ("rows_a_day", "periods"),
    [
        ([1] * 14, [3, 3, 4, 4]),
        ([2, 2, 2, 2, 2, 2, 60], [4, 4, 4, 60]),
        ([60, 1, 1, 1, 1, 50], [2, 2, 50, 60]),
    ],
)
def test_periods_are_as_even_as_ties_allow(rows_a_day, periods):
    data = on_days(classes_of(rows_a_day)["y"]).to_frame()
    table = splits(data, scheme="time", time="at", k=3)
    assert sorted(table["fold"].value_counts()["count"]) == periods


@pytest.mark.parametrize(
    ("at", "gap"),
    [
        (on_days(range(70, 110)), "1w"),
        (on_days(range(70, 110)).dt.date(), "168h"),
        (on_days(range(70, 110)).dt.strftime("%Y-%m-%d"), "7d"),  # the clocks change on day 87
        (on_days(range(70, 110)).dt.strftime("%Y%m%d").cast(int), "7d"),
        (on_days(range(70, 110)).dt.epoch("s"), "7d"),
        (pl.Series(range(40), dtype=pl.UInt8), 7),
        (pl.Series(range(40)) / 2, 3.5),
    ],
)
def test_with_a_gap_each_fold_lists_its_rows(at, gap):
    data = pl.DataFrame({"at": at, "day": range(40)}).reverse()
    table = splits(data, scheme="time", time="at", k=3, gap=gap, id="day", timezone="Europe/Paris")
    for fold, (train, test) in enumerate(TimeSeriesSplit(3, gap=7).split(data)):
        roles = table.filter(fold=fold).sort("day")["role"]
        assert roles.to_list() == ["train"] * len(train) + ["gap"] * 7 + ["test"] * len(test)


def test_labels_of_drifting_types_are_one_class(tmp_path):
    pl.DataFrame({"y": [True, False, False]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"y": [1.0, 0.0, 0.0]}).write_parquet(tmp_path / "b.parquet")
    found = findings(tmp_path, k=3, label="y", stratify=True)
    assert "Too rare: '1' (2 rows)." in found.notes[-1].text
    assert len(found.inputs) == 2


@pytest.mark.parametrize("name", ["row", "fold", "label", "^a.*$"])
def test_an_id_may_have_any_name(name):
    table = findings(pl.DataFrame({name: list("edcba")}), id=name).tables["splits"]
    assert table.columns == [
        "row",
        f"id_{name}" if name in SPLITS.dtypes else name,
        *list(SPLITS.dtypes)[1:],
    ]
    assert table.to_series(1).to_list() == list("edcba")


@pytest.mark.parametrize(
    ("labels", "options", "says"),
    [
        (["a"] * 9 + ["b"], {"label": "y", "stratify": True}, "'b' (1 row)"),
        (["a"] * 9 + [None], {"label": "y", "stratify": True}, "empty in 1 row"),
        (["a"] * 10, {"label": "y"}, "Without --stratify"),
        (["a"] * 9 + ["b"], {"cluster": "y", "k": 2}, "uneven"),
    ],
)
def test_notes(labels, options, says):
    [note] = findings(pl.DataFrame({"y": labels}), **options).notes
    assert says in note.text


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"k": 30}, "30 folds .* has 20"),
        ({"k": 3, "cluster": "y"}, "3 clusters, and the data has 2"),
        ({"k": 1}, "nothing to train on"),
        ({"fractions": "0.8,0.2"}, "--fractions does not fit --scheme kfold"),
        ({"time": "at"}, "--time does not fit"),
        ({"stratify": True}, "needs --label"),
        ({"scheme": "kx2", "repeats": 2}, "--repeats does not fit"),
        ({"scheme": "loo", "stratify": True, "label": "y"}, "--stratify does not fit"),
        ({"scheme": "holdout", "k": 2}, "--k does not fit"),
        ({"scheme": "holdout", "fractions": "0.5,0.2"}, "add up to 1"),
        ({"scheme": "holdout", "fractions": "0.99,0.01"}, "empty set"),
        ({"scheme": "bootstrap", "stratify": True, "label": "id"}, "out of the bag"),
        ({"scheme": "bootstrap", "repeats": 10**7}, "limit"),
        ({"scheme": "time"}, "needs --time"),
        ({"scheme": "time", "time": "at"}, "4 distinct times"),
        ({"scheme": "time", "time": "at", "k": 1, "cluster": "y"}, "clusters overlap"),
        ({"gap": "1d"}, "--gap does not fit"),
        ({"scheme": "time", "time": "at", "k": 3, "gap": "1d"}, "nothing to train on"),
        ({"scheme": "time", "time": "at", "k": 3, "gap": 1}, "needs a unit"),
        ({"scheme": "time", "time": "id", "gap": "1d"}, "no dates"),
        ({"scheme": "time", "time": "at", "gap": "a month"}, "must be an age"),
        ({"id": "y"}, "repeats in 20 rows"),
        ({"cluster": "gappy"}, "empty in 1 row, such as row 19"),
    ],
)
def test_refusals(options, says):
    row = np.arange(20)
    data = {"id": row, "y": row % 2, "at": on_days(row // 5), "gappy": [*range(19), None]}
    with pytest.raises(InputError, match=says):
        findings(pl.DataFrame(data), **options)


def test_a_continuous_label_cannot_stratify():
    with pytest.raises(InputError, match="limit of 1,000 classes"):
        findings(pl.DataFrame({"y": np.linspace(0, 1, 2000)}), label="y", stratify=True)


@pytest.mark.parametrize(
    "at",
    [
        [9, 10, 2, 11],
        ["9", "10", "2", "11"],
        ["14.03.2026", "01.04.2026", "20.02.2026", "02.04.2026"],
    ],
)
def test_any_number_or_text_that_grows_with_time_orders_the_folds(at):
    table = splits(pl.DataFrame({"at": at}), scheme="time", time="at", k=3)
    assert table["fold"].to_list() == [0, 1, None, 2]


def test_text_labels_in_parquet_are_stratified(tmp_path):
    data = pl.DataFrame({"y": ["a", "b", "b", "b"] * 100})
    data.write_parquet(tmp_path / "data.parquet")
    from_file, from_frame = (
        findings(d, label="y", stratify=True) for d in (tmp_path / "data.parquet", data)
    )
    assert_frame_equal(from_file.tables["splits"], from_frame.tables["splits"])
