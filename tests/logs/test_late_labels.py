from decimal import Decimal

import polars as pl
import pytest

from fastevals.logs import Column
from fastevals.logs.classes import LISTED, UNLISTED
from fastevals.logs.late_labels import IdIndex
from tests.logs.reading import LABEL, key, notes, read, refusal, select, write

ONLY_LABEL = {"label": LABEL}
JOIN = {"labels": "labels", "id": "id"}


def labels_of(log, **options):
    return read(log, ONLY_LABEL, **JOIN, **options)["label"].to_list()


def test_entries_replace_the_logs_own_and_never_multiply_rows():
    write("labels/a.csv", "id,label\nb,1\nb,yes\nb,\nd,0\ne,\n,1\n")
    write("labels/b.parquet", {"id": ["b"], "label": [True]})
    log = {"id": ["a", "b", "d", "e", "z", None], "label": [7] * 6}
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


def test_zeros_in_front_matter_only_between_texts():
    write("labels", "id,label\n007,1\n")
    assert labels_of({"id": ["7", "007"]}) == [None, "1"]
    assert labels_of({"id": [7]}) == ["1"]


def test_long_ids_are_never_rounded():
    write("labels", f"id,label\n{2**60 + 1},1\n")
    assert labels_of({"id": [2**60, 2**60 + 1]}) == [None, "1"]
    assert "exact" in refusal({"id": [2.0**60]}, ONLY_LABEL, **JOIN)


def test_entries_that_disagree_are_refused():
    write("labels", "id,label\na,1\ndup7,1\ndup7,\ndup7,0\n")
    assert "id 'dup7' with '0', '1'" in refusal({"id": ["a"]}, ONLY_LABEL, **JOIN)


def test_numbers_arrive_late_too():
    write("labels", "id;label\n1;2,5\n1;2,50\n")
    columns = {"label": Column("label", "number", "label")}
    assert read({"id": [2, 1]}, columns, **JOIN)["label"].to_list() == [None, 2.5]
    assert "--unlisted" in refusal({"id": [1]}, columns, unlisted="negative", **JOIN)


def test_no_entries_yet():
    write("labels", "id,label\n")
    assert labels_of({"id": [1]}, unlisted="negative") == [UNLISTED]
    assert "no entries" in notes({"id": [1]}, ONLY_LABEL, **JOIN)


def test_a_bare_list_needs_listed():
    write("labels", "id\n1\n")
    assert "--listed positive" in refusal({"id": [1]}, ONLY_LABEL, **JOIN)


def test_the_replaced_labels_cannot_be_used():
    write("labels", "id,label\n1,1\n")
    log = {"id": [1], "label": [0]}
    assert "--where" in refusal(log, ONLY_LABEL, where="label = 1", **JOIN)
    assert "--by" in refusal(log, ONLY_LABEL | {"k": key("label")}, **JOIN)


def test_few_matches_get_a_note():
    write("labels", {"id": [1, 2, 3], "label": [1, 1, 1]})
    assert not notes({"id": [1, 2]}, ONLY_LABEL, **JOIN)
    assert "Only 1 of the 3 ids" in notes({"id": [1, 9]}, ONLY_LABEL, **JOIN)


def test_ids_that_repeat_across_parts_get_a_note():
    write("labels", {"id": [5], "label": [1]})
    write("logs/a.parquet", {"id": range(50_000), "x": [1] * 50_000})
    write("logs/b.csv", "id,x\n5,2\n")
    assert "for 1 id with a label, such as 5" in notes("logs", ONLY_LABEL, **JOIN)
    assert not notes("logs", ONLY_LABEL, where="x = 1", **JOIN)
    write("logs/b.csv", pl.DataFrame({"id": range(100, 600)}).write_csv())
    assert "'id' repeats in the log" in notes("logs", ONLY_LABEL, **JOIN)


def test_any_ids_are_found_as_a_dict_finds_them():
    ours = pl.Series([f"id{n}" for n in range(0, 30_000, 3)]).shuffle(seed=0)
    theirs = pl.Series([f"id{n}" for n in range(20_000)] + [None])
    positions = {id: at for at, id in enumerate(ours)}
    assert IdIndex(ours).find(theirs).tolist() == [positions.get(id, len(ours)) for id in theirs]


def test_a_log_that_lacks_a_tenth_of_the_ids_gets_a_note():
    write("labels", {"id": range(100), "label": [1] * 100})
    assert "Only 90 of the 100 ids" in notes({"id": range(90)}, ONLY_LABEL, **JOIN)


def test_a_submission_and_its_solution_may_share_a_name():
    write("labels", "id,label\n2,0\n1,1\n")
    columns = ONLY_LABEL | {"score": Column("label", "number", "score")}
    assert read({"id": [1, 2], "label": [0.9, 0.2]}, columns, **JOIN).rows() == [
        ("1", 0.9),
        ("0", 0.2),
    ]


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


def test_ids_that_repeat_get_a_note_without_labels_too():
    log = {"id": [1, 2, 1], "label": [1, 0, 1]}
    assert "--model-column" in notes(log, ONLY_LABEL, id="id")
    assert not notes(log, ONLY_LABEL, id="id", cluster="id")
    assert not notes(log, ONLY_LABEL, id="id", where="label = 0")
