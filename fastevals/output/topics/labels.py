"""How labels that come late, or never, were allowed for."""

from collections.abc import Iterator

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, count, remark
from fastevals.output.charts import (
    PALETTE,
    Chart,
    Figure,
    colour_by_model,
    hover,
    mark,
    number,
    tooltip,
)
from fastevals.output.digits import percent
from fastevals.output.run import Run


def labels(run: Run, most: int) -> list[Section]:
    return [*_reviews(run, most), *_delays(run)]


def _reviews(run: Run, most: int) -> list[Section]:
    if not (facts := run.metadata.get("reviews")):
        return []
    rows = [
        [Text(side), Text(percent(share), is_count=True)] for side, share in facts["shares"].items()
    ]
    meaning = "The labelled rows of each are weighed to stand for all of it, within each slice."
    table = Table(["rows", "labelled"], rows[:most], is_whole=True)
    return [Section(f"Labels depend on {facts['model']}", [table, remark(meaning)])]


def _delays(run: Run) -> list[Section]:
    if not (facts := run.metadata.get("delays")):
        return []
    rows = [
        [Text(name), count(c["median"]), count(c["p95"])] for name, c in facts["curves"].items()
    ]
    blocks: list[Block] = [
        Table(["days until reported", "median", "95th percentile"], rows[::-1], is_whole=True),
        Text(
            f"{percent(round(facts['estimated'], 3))} of the positives are estimated, as their "
            "reports are still to come."
        ),
    ]
    if facts["youngest"]:
        blocks.append(remark(f"Rows under {counted(facts['youngest'], 'day')} old are immature."))
    if facts["is_cut_short"]:
        doubt = "Reports still arrive for the oldest rows, so more may come than is estimated."
        blocks.append(Text(f"{doubt} Give a longer log.", tone="doubt"))
    return [Section("Labels that are still coming", blocks)]


def delay_figures(run: Run, most: int) -> Iterator[Figure]:
    if not (facts := run.metadata.get("delays")):
        return
    rows = pl.concat(
        pl.DataFrame({"model": name, "reported": curve["reported"]}).with_row_index("days")
        for name, curve in facts["curves"].items()
    )
    legend = dict(zip(facts["curves"], PALETTE[2:], strict=False))
    x, y = (
        number("days", "days since the row"),
        number("reported", None, {"format": "%"}, domain=[0, 1]),
    )
    line = mark("line", {"x": x, "y": y, "color": colour_by_model(legend)})
    chart = Chart("", rows, [line, hover(x, y, tooltip(rows, "days", "reported"))])
    yield Figure("Share of the positives that are reported", [chart], legend=legend)
