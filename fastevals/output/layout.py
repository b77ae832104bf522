"""How a command's runs are shown and judged. The terminal, a notebook and the page all read it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import Section, Text
from fastevals.output.charts import Figure
from fastevals.output.digits import percent
from fastevals.output.names import with_model_titles
from fastevals.output.run import Run, audit_of, option

MOST = 12  # lines of any list that grows with the log

# From a run and the most lines of a list, or points of a figure. Empty if it has nothing to show.
Sections = Callable[[Run, int], list[Section]]
Figures = Callable[[Run, int], Iterator[Figure]]


class Topic(NamedTuple):
    """One part of a summary: its text and tables, and the figures that follow them on the page."""

    name: str  # in the page's menu
    sections: Sections = lambda run, most: []
    figures: Sequence[Figures] = ()
    problems: Sections | None = None  # of a topic that decides the verdict: what --quiet prints
    page_sections: Sections | None = None  # in place of `sections`, and limited in estimates
    is_appendix: bool = False  # the page puts it last


class Banner(NamedTuple):
    """The verdict in words, at the top of the page."""

    verdict: str
    title: str
    meaning: str
    reasons: list[str]


class MetricTable(NamedTuple):
    """The table that has a row for each slice, model and metric, and which of its rows to read."""

    name: str
    where: pl.Expr | bool = True

    def of(self, run: Run) -> pl.DataFrame:
        return run.tables[self.name].filter(self.where)


@dataclass(frozen=True)
class Layout:
    topics: Sequence[Topic]  # those that decide the verdict last, where a terminal shows them
    verdict: Callable[[Run], str | None] = lambda run: None
    banner: Callable[[Run], Banner | None] = lambda run: None
    metrics: MetricTable | None = None  # for the cards at the top of the page
    positives: Callable[[Run], int | None] = lambda run: None  # in the whole log
    # Tables that --json prints beside the run's own, or in their place.
    json_tables: Callable[[Run], Mapping[str, pl.DataFrame | None]] = lambda run: {}
    # What a page of many nights shows beside their verdicts.
    history: Callable[[Sequence[Run]], list[Topic]] = lambda nights: []

    def outline(self, run: Run) -> list[Section]:
        """Return the sections of the whole summary."""
        run = with_model_titles(run)
        opening = [Section(headline, [])] if (headline := self.headline(run)) else []
        return opening + [section for topic in self.topics for section in topic.sections(run, MOST)]

    def verdict_first(self, run: Run) -> list[Section]:
        """Return the sections of the whole summary, with those that judge before the others."""
        topics = sorted(self.topics, key=lambda topic: not topic.problems)
        sections = replace(self, topics=topics).outline(run)
        if self.verdict(run) is None or not self.headline(run):
            return sections
        headline, *rest = sections
        return [Section(f"Verdict: {self.verdict(run)}", [Text(headline.title)]), *rest]

    def problems(self, run: Run) -> list[Section]:
        """Return the sections that say why the verdict is no pass."""
        run = with_model_titles(run)
        judges = [topic.problems for topic in self.topics if topic.problems]
        return [section for problems in judges for section in problems(run, MOST)]

    def headline(self, run: Run) -> str:
        """Say how many rows were used, and of what kind they are."""
        if not (audit := audit_of(run)):
            return ""
        facts = [counted(audit["used"])]
        if audit["used"] < audit["read"]:
            facts = [f"{audit['used']:,} of {counted(audit['read'])} used"]
        positives = self.positives(run) if run.metadata.get("task") == "binary" else None
        if positives is not None and audit["used"] and not option(run, "entity"):
            name = run.metadata.get("positive")
            facts.append(f"{positives:,} positive ({percent(positives / audit['used'])})")
            if name not in (None, "1"):
                facts.append(f"positive class {name}")
        elif run.metadata.get("task") not in (None, "binary", "values"):
            facts.append(run.metadata["task"])
        facts += [f"{name} {key}" for name in ("per", "entity") if (key := option(run, name))]
        if weight := option(run, "weight"):
            facts.append(f"weighted by {weight}")
        if cluster := option(run, "cluster"):
            facts.append(f"clustered by {cluster}")
        return ", ".join(facts)
