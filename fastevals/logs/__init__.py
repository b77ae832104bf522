"""From whatever the user calls a log to checked, typed batches of the columns that a run needs."""

from fastevals.logs.columns import Column
from fastevals.logs.diagnostics import Diagnostics
from fastevals.logs.log import Log, Part
from fastevals.logs.options import ReadOptions
from fastevals.logs.selection import FILTERED, IMMATURE, REASON
from fastevals.logs.source import Source, open_source
from fastevals.logs.sql import sql_equals, sql_name, sql_value

__all__ = [
    "FILTERED",
    "IMMATURE",
    "REASON",
    "Column",
    "Diagnostics",
    "Log",
    "Part",
    "ReadOptions",
    "Source",
    "open_source",
    "sql_equals",
    "sql_name",
    "sql_value",
]
