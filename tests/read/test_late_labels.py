from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from fastevals.read import Column
from fastevals.read.classes import LISTED, UNLISTED
from tests.read.reading import LABEL, key, notes, read, refusal, select, write

ONLY_LABEL = {"label": LABEL}
JOIN = {"labels": "labels", "id": "id"}


def labels_of(log, **options):
    return read(log, ONLY_LABEL, **JOIN, **options)["label"].to_list()


def test_entries_never_multiply_rows():
    write("labels/a.csv", "id,label\nb,1\nb,yes\nb,\nd,0\ne,\n,1\n")
    write("labels/b.parquet", {"id": ["b"], "label": [True]})
    log = {"id": ["a", "b", "d", "e", "z", None]}
    assert labels_of(log) == [None, "1", "0", None, None, None]
    assert labels_of(log, unlisted="negative") == [UNLISTED, "1", "0", None, UNLISTED, None]
    assert select(log, ONLY_LABEL, **JOIN).inputs == ["labels/a.csv", "labels/b.parquet"]


IDS = [
    [7, 8],
    pl.Series([7, 8], dtype=pl.UInt64),
    [7.0, 8.0],
    [Decimal(7), Decimal(8)],
    [" 7", "x"],
    ["7.0", "8.0"],
    [b"7", b"8"],
]


@pytest.mark.parametrize("ours", IDS)
@pytest.mark.parametrize("theirs", IDS)
def test_ids_match_across_types(ours, theirs):
    write("labels", {"id": theirs[:1]})
    assert labels_of({"id": ours}, listed="positive", unlisted="negative") == [LISTED, UNLISTED]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["007", "010", "000"], "7,1\n0,0"),
        (["7", "10", "0"], "007,1\n000,0"),
        ([7, 10, 0], "07,1\n0,0"),
    ],
)
def test_ids_that_lost_their_zeros_still_match(ours, theirs, lazy):
    write("labels", f"id,label\n{theirs}\n")
    log = pl.DataFrame({"id": ours})
    assert labels_of(log.lazy() if lazy else log) == ["1", None, "0"]


def test_one_file_of_labels_may_lose_its_zeros():
    write("labels/a.csv", "id,label\n007,1\n008,0\n")
    write("labels/b.csv", "id,label\n7,1\n9,0\n")
    assert labels_of({"id": ["007", "008", "009"]}) == ["1", "0", "0"]
    write("labels/b.csv", "id,label\n7,0\n")
    assert "disagree" in refusal({"id": ["007"]}, ONLY_LABEL, **JOIN)


def test_zeros_that_tell_ids_of_the_log_apart_must_match():
    write("labels", "id,label\n007,1\n07,0\n")
    assert labels_of({"id": ["7", "007", "07"]}) == [None, "1", "0"]
    write("labels", "id,label\n7,0\n")
    assert "'7' and '007'" in refusal({"id": ["7", "007"]}, ONLY_LABEL, **JOIN)


@pytest.mark.parametrize("ids", [[1, 123456789012345], ["1", "123456789012345"]])
def test_ids_that_a_spreadsheet_rounded_are_refused(ids):
    write("labels", "id,label\n1,0\n1.23457E+14,1\n")
    assert "'1.23457E+14'" in refusal({"id": ids}, ONLY_LABEL, **JOIN)


def test_long_ids_are_never_rounded():
    write("labels", f"id,label\n{2**60 + 1},0\n")
    assert labels_of({"id": [2**60, 2**60 + 1]}) == [None, "0"]
    assert "exact" in refusal({"id": [2.0**60]}, ONLY_LABEL, **JOIN)


def test_entries_that_disagree_are_refused():
    write("labels", "id,label\na,1\ndup7,1\ndup7,\ndup7,0\n")
    assert "id 'dup7' with '0', '1'" in refusal({"id": ["a"]}, ONLY_LABEL, **JOIN)


def test_numbers_arrive_late_too():
    write("labels", "id;label\n1;2,5\n1;2,50\n")
    columns = {"label": Column("label", "number", "label")}
    assert read({"id": [2, 1]}, columns, **JOIN)["label"].to_list() == [None, 2.5]
    assert "--unlisted" in refusal({"id": [1]}, columns, unlisted="negative", **JOIN)


@pytest.mark.parametrize(("entries", "says"), [("", "no entry"), ("txn-1,1\n", "'txn-1'")])
def test_unlisted_needs_an_entry_that_finds_a_row(entries, says):
    write("labels", f"id,label\n{entries}")
    assert says in refusal({"id": [1]}, ONLY_LABEL, unlisted="negative", **JOIN)


@pytest.mark.parametrize(
    ("label", "options"),
    [
        ("1", {}),
        ("yes", {}),
        ("fraud", {}),
        ("fraud", {"positive": "fraud"}),
        ("stolen", {"listed": "positive"}),
    ],
)
def test_positives_alone_need_unlisted(label, options):
    write("labels", f"id,label\n1,{label}\n")
    log = {"id": [1, 2]}
    assert "--unlisted negative" in refusal(log, ONLY_LABEL, **JOIN, **options)
    assert labels_of(log, unlisted="negative", **options)[1] == UNLISTED
    assert labels_of(log, where="id = 1", **options)[0]  # no kept row lacks a label


def test_unlisted_with_times_needs_an_age():
    write("labels", "id,label\n1,1\n")
    log, options = {"id": [1, 2], "ts": ["2020-01-01"] * 2}, {"unlisted": "negative", "time": "ts"}
    assert "--mature-after" in refusal(log, ONLY_LABEL, **JOIN, **options)
    assert labels_of(log, mature_after="0d", **options) == ["1", UNLISTED]


def test_listed_is_refused_where_the_entries_say_otherwise():
    write("labels", "id,label\n1,1\n2,0\n")
    options = {"listed": "positive", "unlisted": "negative"}
    assert "the label '0'" in refusal({"id": [1, 2]}, ONLY_LABEL, **JOIN, **options)


def test_under_unlisted_every_class_must_be_named():
    write("labels", "id,label\n1,fraud\n2,chargeback\n")
    options = {"positive": "fraud", "unlisted": "negative"}
    assert "'chargeback'" in refusal({"id": [1, 2]}, ONLY_LABEL, **JOIN, **options)
    assert labels_of({"id": [2]}, negative="chargeback", **options) == ["chargeback"]


def test_a_row_with_no_entry_keeps_its_own_label():
    write("logs/a.csv", "id,label\n1,1\n2,1\n3,NA\n,0\n")
    write("logs/b.parquet", {"id": [4, 5]})
    write("logs/c.parquet", {"id": [6], "label": [True]})
    write("labels", "id,label\n2,0\n4,1\n")
    assert labels_of("logs") == ["1", "0", None, "0", "1", None, "true"]
    expected = ["1", "0", UNLISTED, "0", "1", UNLISTED, "true"]
    assert labels_of("logs", unlisted="negative") == expected


def test_a_bare_list_needs_listed():
    write("labels", "id\n1\n")
    assert "--listed positive" in refusal({"id": [1]}, ONLY_LABEL, **JOIN)


def test_the_replaced_labels_cannot_be_used():
    write("labels", "id,label\n1,1\n")
    log = {"id": [1], "label": [0]}
    assert "--where" in refusal(log, ONLY_LABEL, where="label = 1", **JOIN)
    assert "--by" in refusal(log, ONLY_LABEL | {"k": key("label")}, **JOIN)


def test_few_matches_get_a_note():
    write("labels", {"id": [1, 2, 3], "label": [1, 0, 1]})
    assert not notes({"id": [1, 2]}, ONLY_LABEL, **JOIN)
    assert "Only 1 of the 3 ids" in notes({"id": [1, 9]}, ONLY_LABEL, **JOIN)


@pytest.mark.parametrize("form", ["files", "query"])
def test_rows_get_the_labels_that_a_dict_gives(form, monkeypatch):
    monkeypatch.setattr("fastevals.read.log.batch_rows", lambda names: 700)
    random = np.random.default_rng(0)
    ids = [f"id{n}" for n in random.permutation(6000)]
    known = {id: str(random.integers(2)) for id in random.choice(ids, 2000).tolist()}
    write("labels", {"id": list(known), "label": list(known.values())})
    log = pl.DataFrame({"id": ids, "x": 1})
    write("logs/a.csv", log[:2000].write_csv())
    write("logs/b.parquet", log[2000:3000])
    write("logs/c.parquet", log[3000:])
    reshuffled = log.lazy().sort(pl.int_range(pl.len()).shuffle())
    found = read("logs" if form == "files" else reshuffled, ONLY_LABEL | {"k": key("id")}, **JOIN)
    assert dict(found.select("k", "label").rows()) == {id: known.get(id) for id in ids}


def test_a_log_that_lacks_a_tenth_of_the_ids_gets_a_note():
    write("labels", {"id": range(100), "label": [1, 0] * 50})
    assert "Only 90 of the 100 ids" in notes({"id": range(90)}, ONLY_LABEL, **JOIN)


def test_a_submission_and_its_solution_may_share_a_name():
    write("labels", "id,label\n2,0\n1,1\n")
    columns = ONLY_LABEL | {"score": Column("label", "number", "score")}
    log = {"id": [1, 2, 3], "label": [0.9, 0.2, 1.0]}
    rows = read(log, columns, score="label", **JOIN).rows()
    assert rows == [("1", 0.9), ("0", 0.2), (None, 1.0)]


def test_a_column_that_only_the_labels_have_serves_like_the_logs_own():
    write("labels", "id;label;use;w\n1;1;Public;0,5\n2;0;Private;10\n2;0;;10\n")
    log = {"id": [2, 1, 3], "x": [1, 1, 1]}
    columns = ONLY_LABEL | {"use": key("use"), "w": Column("w", "number", "weight")}
    assert read(log, columns, where="w > x", **JOIN).rows() == [
        ("0", "Private", 10, 0),
        ("1", "Public", 0.5, 1),
        (None, None, None, 1),
    ]
    write("labels", "id,label,use,w\n1,1,Public,1\n1,1,Private,1\n")
    assert "the values of 'use' disagree" in refusal(log, columns, **JOIN)
