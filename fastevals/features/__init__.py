"""The columns that describe each row, as `discover` and `explain` choose and cut them."""
