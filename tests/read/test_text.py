import bz2
import gzip
import math

import pandas as pd
import pytest
import xlsxwriter

from fastevals.read import Column
from fastevals.read.classes import class_of
from fastevals.read.formats import json_files, text, workbook
from tests.read.reading import (
    LABEL,
    SCORE,
    key,
    notes,
    read,
    reasons,
    refusal,
    select,
    values,
    write,
)

PLAIN = "label,score\n1,0.9\n0,0.25\n"


@pytest.mark.parametrize(
    "content",
    [
        "label;score\n1;0,9\n0;0,25\n",
        'label,score\n1,"0,9"\n0,"0,25"',
        "label|score\n1| 0.9 \n0|2.5e-1\n",
        "sep=;\nlabel;score\n1;0,9\n0;0,25\n",
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        gzip.compress(PLAIN.encode(), mtime=0),
        bz2.compress(PLAIN.encode()),
        PLAIN.encode("utf-32"),
        "score,label,score\n0.9,1,0.9\n0.25,0,0.25\n",
        "Fraud model, March\n\n" + PLAIN,
        "Report,\nlabel\n,\n" + PLAIN,
        " LABEL , Score\n1,0.9\n0,0.25\n",
        "label,score\n\n1,0.9\n,\n,\n  \n0,0.25\n,",
        "label,score\n1,0.9\nlabel,score\n0,0.25\n",
        ',label,score,note,note\n0,1,0.9,"a,\n""b",\n1,0,0.25,5" disk,\n',
    ],
)
def test_csv_as_people_save_it(content):
    assert read(write("log.dat", content)).rows() == [("1", 0.9), ("0", 0.25)]


@pytest.mark.parametrize("digits", range(20, 28))
def test_long_values_are_read_to_the_last_row(digits):
    # PyArrow searches long values eight bytes at a time, so try each offset of the file's end.
    content = "id,label,score\n" + f"7,true,0.5{'0' * digits}\n" * 40_000
    assert values(write("a.csv", content), SCORE) == [0.5] * 40_000


def test_a_title_and_a_guessed_encoding_get_notes():
    write("a.csv", "Title\nlabel,score\nnégatif,1\n".encode("cp1252"))
    assert values("a.csv", LABEL) == ["négatif"]
    assert "--encoding" in notes("a.csv")
    assert "1 line above the header" in notes("a.csv")
    write("b.csv", "label\nřez\n".encode("cp1250"))
    assert values("b.csv", LABEL, encoding="cp1250") == ["řez"]
    assert "--encoding" in refusal("b.csv", encoding="klingon")


def test_another_encoding_far_into_a_file_is_refused():
    write("a.csv", ("label,score\n" + "a,1\n" * 50_000 + "é,1\n").encode("cp1252"))
    assert "--encoding" in refusal("a.csv")


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("1,0.9,a\n0,0.6\n0,0.2,b\n", "line 3 has 2 fields"),
        ("1,0.9,a\n\n0,0,6,b\n", "line 4 has 4 fields"),
        ('1,0.9,a\n0,0.6,"b\n0,0.2,c\n', "opens in line 3"),
        ("1,0.9,a\n1,timeout,b\n1,oops,c\n", "2 rows, such as 'timeout'"),
    ],
)
def test_a_bad_row_is_named(rows, says):
    message = refusal(write("a.csv", "label,score,g\n" + rows))
    assert message.startswith("a.csv")
    assert says in message


def test_quoted_lines_may_cross_from_one_chunk_to_the_next(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 16)
    write("a.csv", "n,note\n" + "".join(f'{n},"a\nb{"c" * (n % 7)}"\n' for n in range(60)))
    assert values("a.csv", key("n")) == list(map(str, range(60)))


@pytest.mark.parametrize("note", ["a", '"a,b"', '"a\nb"', '5" disk'])
@pytest.mark.parametrize("size", [20, 33, 64])
def test_large_files_are_shared_out_and_lose_no_row(note, size, monkeypatch):
    monkeypatch.setattr(text, "RANGE_BYTES", size)
    write("logs/a.csv", "n,note\n0,a\n")
    write("logs/b.csv", "n,note\r\n" + "".join(f"{n},{note}\r\n" for n in range(1, 40)))
    write("logs/c.json", "".join(f'{{"n": {n}}}\n' for n in range(40, 60)))
    assert len(select("logs", {"n": key("n")}).parts) > 3
    assert values("logs", key("n")) == list(map(str, range(60)))
    write("logs/a.csv", "n,note\n" + "0,a\n" * 50 + "0\n")
    assert "line 52" in refusal("logs", {"n": key("n")})


def test_a_cut_gzip_is_refused():
    assert "a.gz" in refusal(write("a.gz", gzip.compress(PLAIN.encode(), mtime=0)[:-9]))


def test_a_float_after_many_integers_is_read():
    write("a.csv", "score,x\n" + "1,a\n" * 5000 + "1e+05,a\nNA,a\n-inf,a\n")
    assert values("a.csv", SCORE)[-3:] == [1e5, None, -math.inf]


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ('score,x\n"1,234",a\n"1,234,567.5",a\n', [1234, 1234567.5]),
        ("score;x\n1.234;0,5\n", [1234]),
        ("score;x\n1,234;0,5\n", [1.234]),
        ("score;x\n1.234;a\n0.5;a\n", [1.234, 0.5]),
        ("score;x\n1.234,5;a\n\u22121\u00a0234,5;a\n", [1234.5, -1234.5]),
    ],
)
def test_separators_of_thousands(content, numbers):
    assert values(write("a.csv", content), SCORE) == numbers


def test_a_number_that_could_be_either_is_refused():
    assert "'1,234'" in refusal(write("a.csv", "label;score\n1;1,234\n"))


def test_keys_stay_as_written():
    write("a.csv", "k,label\nNA,1\n007,1\n1.10,1\n us,1\n,1\n")
    assert values("a.csv", key("k")) == ["NA", "007", "1.10", " us", None]


def test_a_space_after_every_separator_is_no_part_of_a_key():
    write("a.csv", 'label, k\n1, US\n0, "Korea, South"\n1, \n')
    assert values("a.csv", key("k")) == ["US", "Korea, South", None]


def test_a_row_of_totals_is_refused():
    assert "add up" in refusal(write("a.csv", "id,label,score\n1,2,3\n2,2,3\nTotal,4,6\n"))
    assert read(write("a.csv", "kind,label,score\nsum,2,3\nmean,2,3\nsum,4,6\n")).height == 3


def test_text_keys_are_ordered_as_what_they_are():
    log = select(write("a.csv", "k,label\n10,1\n9,1\n"), {"k": key("k")})
    keys = read("a.csv", {"k": key("k")})["k"]
    assert log.typed_keys(keys).to_list() == [10, 9]
    assert log.typed_keys(keys + "x").to_list() == ["10x", "9x"]
    assert select({"k": keys}, {"k": key("k")}).typed_keys(keys).to_list() == ["10", "9"]


def test_na_is_no_class_unless_it_is_named():
    write("a.csv", "label,score\nNA,1\nEU,1\nNone,1\n")
    assert values("a.csv", LABEL) == [None, "EU", "None"]
    assert "'NA' in 'label'" in notes("a.csv")
    assert values("a.csv", LABEL, classes="NA,EU") == ["NA", "EU", "None"]
    assert values({"label": ["NA"]}, LABEL) == ["NA"]


def test_a_decimal_comma_in_a_label():
    assert values(write("a.csv", "label;score\n1,0;0,5\n"), LABEL) == ["1.0"]


def test_json_types_come_from_the_whole_file(monkeypatch):
    monkeypatch.setattr(json_files, "_BLOCK_CHARACTERS", 64)
    write("a.json", '{"k": 1, "m": {"a": 1}}\n' * 30 + '\n{"m": {"a": 0.5, "b": 2}, "label": 1}')
    columns = {"k": key("k"), "a": Column("m.a", "number", "score"), "label": LABEL}
    assert read("a.json", columns).tail(2).rows() == [(1, 1, None), (None, 0.5, 1)]


def test_json_as_python_writes_it():
    write("a.json", '{"label": true, "score": NaN}\n{"label": 0, "score": -Infinity, "x": "NaN"}\n')
    assert read("a.json").rows() == [("true", None), ("0", -math.inf)]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"label": 1, "score": 1}\n{"label": 1, "sco', "line 2"),
        ('{"label": 1, "score": 1}\n[1, 2]\n', "line 2"),
        ('{"label": 1, "score": 1}\n7\n', "line 2"),
        ('{"label": 1, "score": 1}{"label": 0, "score": 1}\n', "line 1"),
        ('[{"label": 1, "score": 1}', "a.json"),
        (b"PK\x03\x04\x14\0\0\0", "cut short"),
        (b"ORC\n\x03\0\0", "pyarrow.orc"),
        ("\n\n", "no header"),
        ("1,0.9\n0,0.2\n", "no header"),
        ('"label"\t"score"\n"1"\t1\t0.9\n', "row names"),
    ],
)
def test_other_content_is_refused_for_what_it_is(content, says):
    assert says in refusal(write("a.json", content))


def test_a_file_that_shows_no_decimal_mark_follows_the_others():
    write("logs/a.csv", 'score,x\n"1,234",a\n')
    write("logs/b.csv", 'score,x\n"0,5",a\n')
    assert values("logs", SCORE) == [1.234, 0.5]


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["90.0%", "0.7 %", "-5%", "0.5"], [0.9, 0.007, -0.05, 0.5]),
        (["$1,200.00", "-$5", "$-5", "($2.50)", "7"], [1200, -5, -5, -2.5, 7]),
        (["1.200,50 €", "€3,5"], [1200.5, 3.5]),
    ],
)
def test_percentages_and_money(written, numbers):
    write("a.csv", "score,x\n" + "".join(f'"{each}",a\n' for each in written))
    assert values("a.csv", SCORE) == numbers
    assert reasons("a.csv", where="score > 0") == [int(each < 0) for each in numbers]


@pytest.mark.parametrize("written", [["$5", "€5"], ["%"], ["$5%"], ["5$5"]])
def test_odd_units_are_refused(written):
    assert repr(written[-1]) in refusal({"score": written}, {"score": SCORE})


def test_a_class_may_have_an_exponent():
    written = ["1.000000e+00", "0.0E+00", "-1e+00", "1e+05", "2.5e-01", "1e5"]
    assert list(map(class_of, written)) == ["1", "0", "-1", "100000", "0.25", "1e5"]


@pytest.mark.parametrize(
    "tokens", [['"', "go", '"'], ['"', "go"], ['"Hi', 'you"', '"a'], ["a", '"']]
)
def test_a_tsv_that_quotes_nothing_loses_no_row(tokens):
    for name in "ab":
        write(f"logs/{name}.tsv", "token\tlabel\n" + "".join(f"{each}\tO\n" for each in tokens))
    assert values("logs/a.tsv", key("token")) == tokens
    assert values("logs", key("token")) == tokens * 2


def test_stray_quotes_swallow_no_row_of_a_csv():
    assert "stray quote" in refusal(write("a.csv", 'x,label,score\n"a,1,1\nb,0,0\nc",0,0\n'))


def test_a_backslash_may_stand_before_a_quote():
    write("a.csv", 'note,label\n"said \\"no\\", twice",1\n')
    assert values("a.csv", key("note")) == ['said "no", twice']


def test_small_files_are_parsed_together_whatever_lies_between_their_rows():
    bodies = ["1,a\n", "", "2,a", "\n3,a\n,\n", '4,"a\nb"\n']
    for count in range(2, 6):
        for number, body in enumerate(bodies[:count]):
            write(f"{count}/f={number}/p.csv", "label,x\n" + body)
        found = read(str(count), {"label": LABEL, "f": key("f")}).rows()
        assert found == [("1", "0"), ("2", "2"), ("3", "3"), ("4", "4")][: count - 1]


def test_only_the_needed_fields_of_ever_new_keys_are_read():
    lines = (
        f'{{"m": {{"k{n}": 1, "score": {n}}}, "top{n}": [{{"k{n}": 1}}]}}\n' for n in range(900)
    )
    column = Column("m.score", "number", "score")
    assert values(write("a.json", "".join(lines)), column) == list(range(900))
    assert values("a.json", key("m.k899"))[-2:] == [None, 1]


@pytest.mark.parametrize("rows", [1, 400])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Самара", "Пермь", "Владивосток"]),
        ("cp932", ["大阪", "名古屋", "京都"]),
        ("cp1252", ["Málaga", "Besançon", "Zürich"]),
        ("cp1252", ["£5", "£7.50"]),
        ("cp1252", ["€ 5", "25°C"]),
    ],
)
def test_the_code_page_is_found_and_named(encoding, words, rows):
    lines = "".join(f"{word},0.{row}\n" for row in range(rows) for word in words)
    write("a.csv", f"label,score\n{lines}".encode(encoding))
    assert values("a.csv", LABEL) == words * rows
    assert encoding in notes("a.csv")


@pytest.mark.parametrize(
    ("fields", "keys"),
    [
        ([r'"TV 55\""', "x", r'"TV 32\""'], ['TV 55"', "x", 'TV 32"']),
        ([r'"a \"b\" \\ c"', r"CORP\ann"], ['a "b" \\ c', r"CORP\ann"]),
        ([r'"C:\a,b\"', r'"{""k"": ""\""""}"'], ["C:\\a,b\\", r'{"k": "\""}']),
    ],
)
def test_quotes_are_read_as_spark_or_the_standard_wrote_them(fields, keys):
    write("a.csv", "label,k\n" + "".join(f"1,{field}\n" for field in fields))
    assert values("a.csv", key("k")) == keys


@pytest.mark.parametrize("equal_rows", [0, 300])
def test_two_different_columns_of_one_name_are_refused(equal_rows):
    write("a.csv", "label,score,score\n" + "1,2,2\n" * equal_rows + "1,2,3\n")
    assert "'score (column 3)'" in refusal("a.csv")
    assert values("a.csv", Column("score (column 3)", "number", "score"))[-1] == 3


def test_a_missing_header_is_noticed_though_no_column_is_named():
    assert "header" in refusal(write("a.csv", "39,clerk,0.5\n50,cook,0.7\n"), {})
    assert select(write("b.csv", "0,1,2\n39,4,0.5\n"), {}).inputs == ["b.csv"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["records", "columns", "split"])
def test_a_table_as_one_json_value(orient, indent, monkeypatch):
    frame = pd.DataFrame({"label": [1, 0, 1], "score": [1, 0.25, None]}, index=[7, 3, 5])
    write("a.json", frame.to_json(orient=orient, indent=indent))
    assert read("a.json").rows() == [(1, 1), (0, 0.25), (1, None)]
    monkeypatch.setattr(json_files, "MOST_BYTES", 20)
    assert "JSON Lines" in refusal("a.json")


def test_a_column_that_a_json_part_lacks_is_null():
    write("logs/a.json", '{"label": 1}\n')
    write("logs/b.json", '{"label": 1, "k": 7}\n')
    assert values("logs", key("k")) == [None, 7]
    assert reasons("logs", where="k > 5") == [1, 0]


def write_workbook(**sheets):
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    return "a.xlsx"


@pytest.mark.parametrize("above", [[], [[]], [[], ["March"], []]])
def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(above, monkeypatch):
    rows = [*above, ["Label ", "score"], [1, 0.123456789012345], [], [0, 1e-20], [1, "NA"]]
    write_workbook(notes=[["About", "this"], [1, 2]], log=rows, empty=[])
    assert read("a.xlsx").rows() == [(1, 0.123456789012345), (0, 1e-20), (1, None)]
    assert "'a', 'b'" in refusal(write_workbook(a=rows, b=rows))
    assert "add up" in refusal(write_workbook(a=[*rows, ["Total", 2]]))
    monkeypatch.setattr(workbook, "MOST_BYTES", 100)
    assert "as CSV" in refusal("a.xlsx")
