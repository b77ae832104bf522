"""From whatever the user calls a log to checked, typed batches of the columns that a run needs."""

from fastevals.read.columns import Column, match
from fastevals.read.log import Log, Part
from fastevals.read.options import ReadOptions
from fastevals.read.selection import FILTERED, IMMATURE, KEPT, REASON
from fastevals.read.source import Source
from fastevals.read.sql import sql_equals, sql_name, sql_value
from fastevals.read.strings import is_blank

__all__ = [
    "FILTERED",
    "IMMATURE",
    "KEPT",
    "REASON",
    "Column",
    "Log",
    "Part",
    "ReadOptions",
    "Source",
    "is_blank",
    "match",
    "sql_equals",
    "sql_name",
    "sql_value",
]
