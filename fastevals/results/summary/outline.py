"""The topics of a summary, in order. The terminal, a notebook and the page all show these."""

from collections.abc import Callable
from typing import NamedTuple

from fastevals.results.run import Run
from fastevals.results.summary import (
    audit,
    changes,
    comparison,
    confusion,
    contrasts,
    days,
    discoveries,
    gates,
    metrics,
    ranks,
    slices,
    thresholds,
    validation,
)
from fastevals.results.summary.blocks import Section
from fastevals.results.summary.names import with_model_titles

MOST = 12  # lines of any list that grows with the log

# From a run and the most lines for a list. Empty if the run lacks the topic's tables.
Sections = Callable[[Run, int], list[Section]]


class Topic(NamedTuple):
    name: str  # in the page's menu
    sections: Sections
    problems: Sections | None = None  # of a topic that decides the verdict: what --quiet prints


# Those that decide the verdict come last, where a terminal leaves them in sight.
TOPICS = (
    Topic("Rows", audit.left_out),
    Topic("Metrics", metrics.overall),
    Topic("Classes", metrics.per_class),
    Topic("Confusion", confusion.matrices),
    Topic("Thresholds", thresholds.operating_points),
    Topic("Folds", validation.over_folds),
    Topic("Split", validation.splits),
    Topic("Ranks", ranks.mean_ranks),
    Topic("Weak slices", discoveries.weak_slices),
    Topic("Slices", slices.worst_slices),
    Topic("Differences", comparison.differences),
    Topic("Gaps", contrasts.gaps),
    Topic("Days", days.widening),
    Topic("Gates", gates.verdicts, gates.problems),
    Topic("Watched", changes.watched),
    Topic("Changes", changes.found, changes.problems),
)


def outline(run: Run) -> list[Section]:
    run = with_model_titles(run)
    opening = [Section(headline, [])] if (headline := audit.headline(run)) else []
    return opening + [section for topic in TOPICS for section in topic.sections(run, MOST)]


def problems(run: Run) -> list[Section]:
    """What keeps the verdict from being a pass."""
    run = with_model_titles(run)
    return [section for topic in TOPICS if topic.problems for section in topic.problems(run, MOST)]
