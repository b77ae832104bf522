"""Cells of rows that metrics cannot tell apart, and a file for each statistic that sums them."""
