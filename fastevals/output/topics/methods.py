"""One line that names how a run's intervals and tests were made."""

from collections.abc import Callable

from fastevals.output.blocks import Section, remark
from fastevals.output.layout import Topic
from fastevals.output.names import distinct
from fastevals.output.run import Run, option

_TITLES = {
    "dirichlet": "Bayesian bootstrap",
    "smoothed": "smoothed bootstrap",
    "summarized": "bootstrap of summarized rows",
    "binned": "bootstrap of binned scores",
    "expanded_bca": "expanded BCa bootstrap",
    "heavy_tailed": "BCa bootstrap for heavy tails",
    "worst_row": "BCa bootstrap with a worst row",
    "debiased": "debiased jackknife",
    "order_statistics": "order statistics",
    "percentile": "percentile bootstrap",
    "basic": "basic bootstrap",
    "bca": "BCa bootstrap",
    "wilson": "Wilson",
    "delong": "DeLong",
    "mcnemar": "exact McNemar",
    "mover": "MOVER",
    "corrected_t": "corrected resampled t",
}


def _named(run: Run, column: str) -> str:
    tables = (table for table in run.tables.values() if column in table)
    names = dict.fromkeys(name for table in tables for name in distinct(table, column) if name)
    return ", ".join(_TITLES.get(name, name) for name in names)


def methods_topic(intervals: Callable[[Run], str] = lambda run: _named(run, "method")) -> Topic:
    """Return the topic that names the intervals' and tests' methods.

    `intervals` names their method, for a command whose tables do not.
    """

    def sections(run: Run, most: int) -> list[Section]:
        made, tests, parts = intervals(run), _named(run, "test"), []
        if made and "bootstrap" in made:
            made += f" ({option(run, 'resamples'):,} resamples)"
        parts += [f"Intervals: {made}."] if made else []
        parts += [f"Tests: {tests}, with Holm's correction."] if tests else []
        return [Section("Methods", [remark(" ".join(parts))])] if parts else []

    return Topic("Methods", sections, is_appendix=True)
