"""The floor for a small log: read two columns, and call one cached numba kernel."""

import sys

import numba
import polars as pl


@numba.njit(cache=True)
def accuracy(labels, scores):
    correct = 0
    for row in range(len(labels)):
        correct += labels[row] == (scores[row] >= 0.5)
    return correct / len(labels)


log = pl.read_parquet(sys.argv[1], columns=["label", "logistic"])
print(accuracy(log["label"].to_numpy(), log["logistic"].to_numpy()))
