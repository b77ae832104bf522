"""The order of a summary. It ends on the verdict, which a terminal leaves in sight."""

from fastevals.results.result import Result
from fastevals.results.summary import (
    comparison,
    confusion,
    gates,
    measures,
    rows,
    slices,
    thresholds,
    validation,
)
from fastevals.results.summary.blocks import Section

MOST = 12  # lines of any list that grows with the log


def outline(result: Result) -> list[Section]:
    opening = [] if result.audit is None else [Section(rows.headline(result), [])]
    return [
        *opening,
        *rows.left_out(result),
        *measures.overall(result),
        *measures.per_class(result, MOST),
        *confusion.matrices(result, MOST),
        *thresholds.operating_points(result, MOST),
        *validation.over_folds(result, MOST),
        *validation.splits(result, MOST),
        *slices.worst_slices(result, MOST),
        *comparison.differences(result, MOST),
        *gates.verdicts(result, MOST),
    ]


def problems(result: Result) -> list[Section]:
    """The gates that did not pass."""
    return gates.verdicts(result, MOST, problems_only=True)
