"""The `comparison` table: each model against the baseline."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fastevals.analysis.measuring import Measured
from fastevals.analysis.tabulating import Block, long_table, named
from fastevals.inference.assessment import METHODS
from fastevals.inference.design import Design
from fastevals.inference.methods import paired_test
from fastevals.inference.significance import holm


def comparison_table(measured: Measured, design: Design) -> pl.DataFrame:
    blocks = [
        Block(
            metric,
            {"model": pair[0].name, "baseline": pair[1].name, "test": paired_test(metric, design)},
            found.estimates() | found.test() | measured.sizes(metric),
        )
        for pair, assessed in measured.assessed.items()
        if len(pair) == 2
        for metric, found in assessed.items()
    ]
    table = long_table(adjusted(blocks), measured.book.slices.table, measured.book.task)
    return named(table, "method", METHODS).with_columns(difference="value")


def adjusted(blocks: Sequence[Block]) -> list[Block]:
    """With `p_adjusted`: Holm's, over the models within a slice and metric."""
    found = list(blocks)
    for metric in {block.metric for block in blocks}:
        family = [number for number, block in enumerate(blocks) if block.metric == metric]
        p_values = holm(np.stack([blocks[number].arrays["p_value"] for number in family]))
        for number, p_adjusted in zip(family, p_values, strict=True):
            arrays = {**blocks[number].arrays, "p_adjusted": p_adjusted}
            found[number] = blocks[number]._replace(arrays=arrays)
    return found
