"""When and how much days that differ widened a run's intervals."""

from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, remark
from fastevals.output.run import Run, option

_WORTH_SAYING = 1.1  # times as wide


def widening(run: Run, most: int) -> list[Section]:
    if not (facts := run.metadata.get("day_widening")):
        return []
    if not (metrics := [name for name, times in facts["most"].items() if times >= _WORTH_SAYING]):
        return []
    columns = {"overall": "times as wide"}
    if option(run, "by"):
        columns["most"] = "at most, in a slice"
    rows = [
        [Text(name), *(Text(f"{facts[each][name]:.1f}", is_count=True) for each in columns)]
        for name in metrics[:most]
    ]
    words = (
        f"The {counted(facts['days'], 'day')} of {facts['column']} differ by more than their rows "
        "explain. Intervals and p-values allow for that, so that they hold for other days too."
    )
    blocks: list[Block] = [Table(["metric", *columns.values()], rows), remark(words)]
    if len(metrics) > most:
        blocks.append(remark(f"{counted(len(metrics) - most, 'more metric')} became wider too."))
    if option(run, "fail_if"):
        blocks.append(remark("--fail-if asks about these days, and keeps the narrower interval."))
    return [Section("Days widened the intervals", blocks)]
