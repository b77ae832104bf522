"""Input that could be read in two ways gives the right numbers, or is refused."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as reference

import fastevals
from fastevals import InputError
from fastevals.logs.classes import spelling


def value(result, metric, **where):
    return result.metrics.filter(slicing="overall", metric=metric, **where)["value"].item()


@pytest.mark.parametrize("number", [1e-20, 2.5e-07, -1e-05])
def test_a_tiny_number_has_one_spelling(number):
    assert spelling(number) == spelling(f"{number:.6e}") == repr(number)


@pytest.mark.parametrize("by", ["amount:q2", "shop,amount:q2"])
def test_stored_thresholds_keep_their_bin_edges(by, tmp_path):
    def log(small, large):
        rows = [(1, 0.3, 1.5), (0, 0.1, 1.5)] * small + [(1, 0.9, 100.25), (0, 0.7, 100.25)] * large
        frame = pl.DataFrame(rows, schema=["label", "score", "amount"], orient="row")
        return frame.with_columns(shop=pl.lit("a"))

    columns = {"label": "label", "score": "score"}
    fastevals.thresholds(log(20, 20), maximize="f1", by=by, out=tmp_path / "tuned", **columns)
    later = log(5, 35).with_columns(pl.col("amount") + np.arange(80) / 100)
    result = fastevals.evaluate(later, thresholds_from=tmp_path / "tuned", **columns)
    assert value(result, "accuracy") == 1
