"""Why the metric moved, in a sentence, a table and a waterfall."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.output.charts import (
    GREY,
    INK,
    LINE,
    TONE_COLOURS,
    Chart,
    Figure,
    mark,
    number,
    on,
    tooltip,
)
from fastevals.output.digits import decimals_for, plain, with_interval
from fastevals.output.layout import Banner, Layout, Topic
from fastevals.output.names import shell_word, with_intervals, without_plain_quotes
from fastevals.output.run import Run, better, option
from fastevals.output.statuses import Row
from fastevals.output.topics.applied_thresholds import STORED_THRESHOLDS
from fastevals.output.topics.rows import ROWS

Answer = dict[str, Any]
_NAMED = 3  # slices in the sentence
_STEPS = 5  # slices in the waterfall
_NOTHING = 0.1  # of the change


def _own(run: Run, table: str, answer: Answer) -> pl.DataFrame:
    return run.tables[table].filter(model=answer["model"], metric=answer["metric"])


def _first(run: Run, answer: Answer) -> tuple[dict[str, Row], pl.DataFrame]:
    """Return the parts of the column that tells most, and its slices' contributions."""
    rows = _own(run, "explanation", answer).filter(rank=1).to_dicts()
    parts: dict[str, Row] = {row["part"]: row for row in rows}
    is_first = pl.col("column").eq_missing(parts["total"]["column"])
    return parts, _own(run, "contributions", answer).filter(is_first)


def sentence(run: Run, answer: Answer) -> str:
    (before, after), metric = answer["values"], answer["metric"]
    parts, slices = _first(run, answer)
    change, column = after - before, parts["total"]["column"]
    decimals = decimals_for([before, after]) - (abs(change) >= 0.05)
    ends = f"from {plain(before, decimals)} to {plain(after, decimals)}"
    subject = metric.capitalize() if metric.isalpha() and len(metric) > 4 else metric
    if not answer["is_sure"]:
        return f"{subject} went {ends}, which is within noise."

    def signed(effect: float | None) -> str:
        return f"({effect or 0:+,.{decimals}f})"

    def share(part: str) -> float:
        return float((parts.get(part, {}).get("effect") or 0) / change)

    def model_moved(effect: float) -> str:
        if (direction := better(run, metric)) is None:
            return "the model's output changed"
        return f"the model got {'better' if (effect > 0) == (direction == 'higher') else 'worse'}"

    cause = "prevalence" if share("prevalence") > share("model") else "model"
    moved = (
        "the share of positives changed"
        if cause == "prevalence"
        else model_moved(share("model") * change)
    )
    clauses = []
    if answer["slices"]:
        effects = dict(slices.filter(part=cause).select("rule", "effect").rows())
        named = [
            f"{without_plain_quotes(r)} {signed(effects[r])}" for r in answer["slices"][:_NAMED]
        ]
        more = len(answer["slices"]) - len(named)
        clauses.append(f"{moved} in {', '.join(named)}" + (f" and {more:,} more" if more else ""))
    elif abs(share(cause)) > _NOTHING or not answer["is_mix"]:
        where = "" if column is None else " about the same everywhere"
        clauses.append(f"{moved}{where} {signed(parts[cause]['effect'])}")
    mix = f"the mix of {column} explains {signed(parts['mix']['effect'])[1:-1]}"
    if answer["is_mix"]:
        clauses.insert(0 if share("mix") > 0.5 else len(clauses), mix)
        if share("model") < -_NOTHING and not answer["slices"]:
            effect = parts["model"]["effect"]
            clauses[1:] = [f"within its slices {model_moved(effect)} {signed(effect)}"]
    elif column is not None:
        clauses.append(
            "the mix of traffic explains nothing" if abs(share("mix")) < _NOTHING else mix
        )
    why = "; ".join(clauses)
    return f"{subject} {'fell' if change < 0 else 'rose'} {ends}. {why[0].upper()}{why[1:]}."


def _effect(row: Row) -> Text:
    if row["effect"] is None:
        return Text("undefined", tone="faint")
    return Text(*with_interval(row["effect"], row["lower"], row["upper"], signed=True))


def explanations(run: Run, most: int) -> list[Section]:
    sections = []
    sides = f"before {option(run, 'at')}" if option(run, "at") else f"with {option(run, 'against')}"
    for answer in run.metadata["answers"]:
        table, (before, after) = _own(run, "explanation", answer), answer["rows"]
        columns = table.filter(pl.col("part") != "total").partition_by("rank")
        rows = [
            [Text(each["column"][0] or "(none)"), *map(_effect, each.to_dicts())]
            for each in columns
        ]
        blocks: list[Block] = [
            Text(sentence(run, answer)),
            remark(f"{counted(after)} are compared with the {before:,} {sides}."),
            Table(["column", *columns[0]["part"]], rows[:most]),
            *rest(len(rows), most, "explanation"),
        ]
        title = f"Why {answer['metric']} of {answer['model']} moved"
        sections.append(Section(with_intervals(title, run, table), blocks))
        if answer["is_sure"] and (answer["slices"] or answer["is_mix"]):
            sections.append(_slices(run, answer, most))
    return sections


def _slices(run: Run, answer: Answer, most: int) -> Section:
    totals = _first(run, answer)[1].filter(part="total")
    rows = [
        [
            Text(
                shell_word(without_plain_quotes(row["rule"]))
                if row["key"] != "(others)"
                else row["key"]
            ),
            *(count(row[f"rows_{side}"]) for side in ("before", "after")),
            *(Text(plain(row[f"value_{side}"]), is_count=True) for side in ("before", "after")),
            _effect(row),
        ]
        for row in totals.head(most).to_dicts()
    ]
    table = Table(["rule", "rows before", "after", "value before", "after", "effect"], rows)
    return Section(
        f"Slices of {totals['column'][0]}", [table, *rest(len(totals), most, "contributions")]
    )


def waterfalls(run: Run, most: int) -> Iterator[Figure]:
    charts = []
    for answer in run.metadata["answers"]:
        (before, after), (parts, slices) = answer["values"], _first(run, answer)
        blamed = answer["slices"][:_STEPS] if answer["is_sure"] else []
        effects = dict(slices.filter(part="model").select("rule", "effect").rows())
        steps = {
            name: row["effect"] or 0.0
            for name, row in parts.items()
            if name in ("mix", "prevalence")
        }
        steps |= {f"model in {without_plain_quotes(rule)}": effects[rule] or 0.0 for rule in blamed}
        steps["model elsewhere" if blamed else "model"] = after - before - sum(steps.values())
        rows = pl.DataFrame(
            {"name": ["before", *steps, "after"], "effect": [None, *steps.values(), None]}
        )
        is_good = (pl.col("effect") > 0) == (better(run, answer["metric"]) == "higher")
        end = before + pl.col("effect").fill_null(0).cum_sum()
        tone = pl.when(is_good).then(pl.lit("good")).otherwise(pl.lit("bad"))
        rows = rows.with_row_index("line").with_columns(
            start=end - pl.col("effect"),
            value=end,
            level=pl.when(pl.col("effect").is_null()).then(end),
            tone=tone if better(run, answer["metric"]) else pl.lit(""),
        )
        x, tips = (
            number("value", answer["metric"]),
            {"tooltip": tooltip(rows, "name", "effect", "value")},
        )
        colour = {
            "field": "tone",
            "scale": {"domain": [*TONE_COLOURS], "range": [*TONE_COLOURS.values()]},
            "legend": None,
        }
        label = {"x": {"value": 0}, "y": LINE, "text": {"field": "name"}}
        layers = [
            mark(
                "rule",
                {"x": x, "y": LINE, "x2": {"field": "start"}, "color": colour} | tips,
                "start",
                strokeWidth=14,
            ),
            mark("tick", {"x": x, "y": LINE}, "start", color=GREY, size=18),
            mark("circle", {"x": on(x, "level"), "y": LINE} | tips, "level", size=110, color=INK),
            mark("text", label, align="left", dy=-17, limit={"expr": "width"}),
        ]
        column = parts["total"]["column"]
        caption = f"{answer['metric']} of {answer['model']}" + (f", by {column}" if column else "")
        charts.append(Chart(caption, rows, layers, {"step": 46}))
    yield Figure("From before to after", charts, ["Each bar starts where the one above it ends."])


def _banner(run: Run) -> Banner:
    first, *others = (sentence(run, answer) for answer in run.metadata["answers"])
    return Banner("", first, "", others)


LAYOUT = Layout((ROWS, STORED_THRESHOLDS, Topic("Why", explanations, [waterfalls])), banner=_banner)
