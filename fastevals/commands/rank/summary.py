"""Methods over many data sets: their mean ranks, and each against the baseline."""

from collections.abc import Iterator
from itertools import takewhile

import polars as pl

from fastevals.output.blocks import Block, Section, Table, Text, remark, rest
from fastevals.output.charts import (
    INK,
    Chart,
    Figure,
    colour_by_model,
    colours,
    mark,
    number,
    on,
    tooltip,
)
from fastevals.output.digits import decimals_for, p_value, plain
from fastevals.output.layout import Layout, Topic
from fastevals.output.names import distinct
from fastevals.output.run import Run, confidence, option
from fastevals.output.topics.differences import TONES

_LONGEST = 22  # characters of a name
_ROW = 22  # pixels


def mean_ranks(run: Run, most: int) -> list[Section]:
    if (table := run.ranks) is None:
        return []
    baseline = table.filter(model=table["baseline"][0]).row(0, named=True)
    level, friedman = round(1 - confidence(run), 12), baseline["friedman_p"]
    # The best was picked from these very values, which flatters it. Friedman's test was not.
    may_differ = bool(option(run, "baseline")) or friedman is None or friedman < level
    decimals = decimals_for(table["mean_value"].to_list())

    rows = []
    for row in table.head(most).to_dicts():
        finding = "baseline" if row["p_adjusted"] is None else "not distinguishable"
        if may_differ and row["p_adjusted"] is not None and row["p_adjusted"] < level:
            finding = "worse" if row["model"] in run.metadata["behind"] else "better"
        numbers = f"{row['mean_rank']:.2f}", plain(row["mean_value"], decimals)
        rows.append(
            [
                Text(row["model"]),
                *(Text(text, is_count=True) for text in (*numbers, p_value(row["p_adjusted"]))),
                Text(finding, tone=TONES.get(finding, "")),
            ]
        )
    name = run.metadata["ranked_by"]
    header = ["model", "mean rank", f"mean {name}", "adjusted p", f"against {baseline['model']}"]
    blocks: list[Block] = [Table(header, rows), *rest(table.height, most, "ranks")]
    if friedman is not None:
        finding = "The methods differ" if friedman < level else "The methods may all be equal"
        blocks.append(Text(f"{finding}: Friedman's p is {p_value(friedman)}."))
    blocks += [
        remark("The adjusted p is Wilcoxon's signed-rank test, with Holm's correction."),
        remark(f"The critical difference of mean ranks is {baseline['critical_difference']:.2f}."),
    ]
    first = "highest" if option(run, "maximize") else "lowest"
    return [Section(f"Ranks over {baseline['datasets']:,} data sets, {first} {name} first", blocks)]


def cliques(ranks: list[float], critical: float) -> list[tuple[float, float]]:
    """Return the ends of each longest run of ranks that lie within the critical difference."""
    first_to_reach: dict[float, float] = {}
    for rank in sorted(ranks):
        first_to_reach.setdefault(max(r for r in ranks if r - rank <= critical), rank)
    return [
        (start, end) for end, start in first_to_reach.items() if ranks.count(end) > 1 or start < end
    ]


def shortened(names: list[str]) -> list[str]:
    """Return names that fit beside a chart and still differ, by cutting what they share first."""
    if max(map(len, names)) <= _LONGEST:
        return names
    letters = (zip(*(name[::step] for name in names), strict=False) for step in (1, -1))
    start, end = (len(list(takewhile(lambda at: len(set(at)) == 1, each))) for each in letters)
    start, end = max(start - 6, 0), max(end - 6, 0)
    cores = [name[start : len(name) - end] for name in names]
    half = _LONGEST // 2
    cores = [c if len(c) <= _LONGEST else f"{c[:half]}…{c[-half:]}" for c in cores]
    if len(set(cores)) < len(cores):
        return [f"{core} ({place})" for place, core in enumerate(cores, 1)]
    return [("…" if start else "") + core + ("…" if end else "") for core in cores]


def critical_difference(run: Run, most: int) -> Iterator[Figure]:
    """Yield the diagram of Demšar (2006), figure 1, with every name on one side."""
    if run.ranks is None or run.ranks.is_empty():
        return
    models = run.ranks.sort("mean_rank", maintain_order=True)
    critical = distinct(models, "critical_difference")[0]
    spans = cliques(models["mean_rank"].to_list(), critical) if critical else []
    bars = pl.DataFrame(spans, {"start": pl.Float64, "end": pl.Float64}, orient="row")
    bars = bars.with_columns(y=14 + 9 * pl.int_range(pl.len()))
    top = 34 + 9 * bars.height
    models = models.select(
        "model", "mean_rank", "mean_value", "p_adjusted", y=top + _ROW * pl.int_range(pl.len())
    )
    models = models.with_columns(name=pl.Series(shortened(models["model"].to_list())))
    rows = pl.concat([models, bars], how="diagonal")
    places = list(range(1, len(models) + 1, len(models) // 10 + 1))
    ticks = {"orient": "top", "values": places, "format": "d", "domain": True, "grid": False}
    x = number("mean_rank", "mean rank, the best on the left", ticks, domain=[1, len(models)])
    y = {"field": "y", "type": "quantitative", "scale": None}
    point = {"x": x, "y": y, "color": colour_by_model(colours(run, models))}
    values = {"tooltip": tooltip(rows, "model", "mean_rank", "mean_value", "p_adjusted")}
    name = {"x": x, "y": y, "text": {"field": "name"}}
    bar = {"x": on(x, "start"), "x2": {"field": "end"}, "y": y}
    layers = [
        mark("rule", point | {"y2": {"value": 0}}, "mean_rank", strokeWidth=1.5),
        mark("circle", point | values, "mean_rank", size=90),
        mark("text", name, "mean_rank", align="right", dx=-10),
        mark("rule", bar, "start", color=INK, strokeWidth=4, strokeCap="round"),
    ]
    remarks = []
    if critical:
        remarks.append(
            "A bar joins models that Nemenyi's test cannot tell apart: their mean ranks lie within "
            f"the critical difference, {critical:.2f}. The table's test may part them."
        )
    chart = Chart("", rows, layers, top + _ROW * (len(models) - 1) + 10)
    yield Figure("Critical difference", [chart], remarks)


LAYOUT = Layout([Topic("Ranks", mean_ranks, [critical_difference])])
