from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastevals.arrays import tally
from fastevals.cells import pooling as module
from fastevals.cells.sorting import sorted_rows

rows = st.tuples(
    st.integers(0, 2),
    st.sampled_from([0, 1, 7, 2**32 - 1]),
    st.floats(allow_nan=False) | st.sampled_from([0.5, 1.0]),
    st.sampled_from([0, 2**32 - 1]),
)
counted_rows = st.lists(st.tuples(rows, st.sampled_from([1, 200, 2**40])), min_size=1, max_size=40)


def table_of(pairs):
    columns = zip(*(keys for keys, _ in pairs), strict=True)
    dtypes = {"a": np.uint8, "b": np.uint32, "c": np.float64, "d": np.uint32}
    table = {
        name: np.array(c, dtype) for (name, dtype), c in zip(dtypes.items(), columns, strict=True)
    }
    return table | {"count": np.array([count for _, count in pairs])}


@given(st.lists(counted_rows, min_size=1, max_size=5), st.sampled_from([2, 1000]))
def test_merged_tables_equal_a_sorted_counter(pieces, chunk):
    expected = Counter()
    for keys, count in (pair for piece in pieces for pair in piece):
        expected[keys] += count
    with patch.object(module, "CHUNK", chunk):
        merged = module.merge([module.condense(table_of(piece)) for piece in pieces])
    found = list(zip(*(column.tolist() for column in merged.values()), strict=True))
    assert found == [(*keys, count) for keys, count in sorted(expected.items())]


@st.composite
def columns(draw, dtypes):
    """Columns of one length. Each repeats a few values, near one another or at its type's ends."""
    height, found = draw(st.integers(1, 40)), []
    for dtype in draw(st.lists(st.sampled_from(dtypes), min_size=1, max_size=4)):
        if dtype[0] == "f":
            values = st.floats(allow_nan=False, width=8 * int(dtype[1]))
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            ranges = [(low, low + 3), (high - 3, high), (0, 100), (low, high)]
            values = st.integers(*draw(st.sampled_from(ranges)))
        few = st.sampled_from(draw(st.lists(values, min_size=1, max_size=5)))
        found.append(np.array(draw(st.lists(few, min_size=height, max_size=height)), dtype))
    return found


WHOLE = ["u1", "i1", "u2", "i4", "u4", "i8", "u8"]


def rows_of(columns):
    return list(zip(*(column.tolist() for column in columns), strict=True))


@given(columns([*WHOLE, "f4", "f8"]))
def test_rows_sort_as_python_sorts_them(columns):
    rows = rows_of(columns)
    order, begins = sorted_rows(columns)
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    rows.sort()
    assert begins.tolist() == [n == 0 or row != rows[n - 1] for n, row in enumerate(rows)]


@given(columns(WHOLE), st.sampled_from([None, 1, 300, 2**40]))
def test_whole_numbers_condense_as_a_counter_counts_them(columns, most):
    table, counts = dict(enumerate(columns)), np.ones(len(columns[0]), int)
    if most:
        table["count"] = counts = np.random.default_rng(0).integers(1, most + 1, len(counts))
    expected = Counter()
    for row, count in zip(rows_of(columns), counts.tolist(), strict=True):
        expected[row] += count
    found = rows_of(module.condense(table).values())
    assert found == [(*row, count) for row, count in sorted(expected.items())]


@given(columns(WHOLE))
def test_a_row_is_numbered_by_its_place_among_the_distinct_ones(columns):
    distinct, numbers = module.numbered(columns)
    expected = sorted(set(rows_of(columns)))
    assert rows_of(distinct) == expected
    assert [expected[number] for number in numbers] == rows_of(columns)


@pytest.mark.parametrize("span", [3, 16, 17, 5000])
@pytest.mark.parametrize("has_counts", [False, True])
def test_a_long_tally_equals_bincount(span, has_counts):
    numbers, counts = np.random.default_rng(0).integers(span, size=(2, 100_000))
    counts = counts if has_counts else None
    assert tally(numbers, span, counts).tolist() == np.bincount(numbers, counts, span).tolist()
