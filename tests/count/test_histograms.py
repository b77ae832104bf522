from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastevals.count.histograms import merged, of_numbers

NUMBERS = st.lists(st.floats(-4, 4) | st.sampled_from([np.nan, np.inf, -0.0, 1]), max_size=30)


@given(st.lists(NUMBERS, min_size=1, max_size=4))
def test_batches_merge_to_the_histogram_of_the_whole(batches):
    numbers = np.concatenate(batches)
    with patch("fastevals.count.histograms.MOST_VALUES", 8):
        whole = of_numbers(numbers, None)
        joined = merged([of_numbers(np.array(each), np.ones(len(each))) for each in batches])
    for histogram in (whole, joined):
        assert histogram.values.to_list() == whole.values.to_list()
        assert len(histogram.values) <= 8
        assert histogram.missing == np.isnan(numbers).sum()
        from_each = [(numbers >= value).sum() for value in histogram.values]
        assert histogram.rows[::-1].cumsum()[::-1].tolist() == from_each
