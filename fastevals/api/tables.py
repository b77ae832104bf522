"""A result's table as Python hands it out."""

import polars as pl


class WideFrame(pl.DataFrame):
    """A Polars frame that prints all its columns. Polars would elide those of the values."""

    def __str__(self) -> str:
        with pl.Config(tbl_cols=-1, tbl_width_chars=-1):
            return super().__str__()
