from collections import Counter
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastevals.cells import pooling as module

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
