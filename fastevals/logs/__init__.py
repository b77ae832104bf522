"""From whatever the user calls a log to checked, typed batches of the columns that a run needs."""

from fastevals.logs.census import Census
from fastevals.logs.columns import Column
from fastevals.logs.log import Log, Part
from fastevals.logs.selection import FILTERED, IMMATURE, REASON
from fastevals.logs.source import Source, open_source

__all__ = [
    "FILTERED",
    "IMMATURE",
    "REASON",
    "Census",
    "Column",
    "Log",
    "Part",
    "Source",
    "open_source",
]
