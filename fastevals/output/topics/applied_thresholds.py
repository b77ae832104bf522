"""The thresholds that a run took from an earlier one."""

from fastevals.output.blocks import Block, Section, Table, Text, remark, rest
from fastevals.output.layout import Topic
from fastevals.output.names import key_text
from fastevals.output.run import Run, option

ALERT_MEANING = remark("A row is an alert when its score is at least the threshold.")


def _reused(run: Run, most: int) -> Section:
    rows, sliced, total = [], run.metadata["slice_thresholds"], 0
    for model, threshold in run.metadata["thresholds"].items():
        lines = [("all", threshold)]
        if own := sliced.get(model):
            keys = [(", ".join(map(key_text, keys)), each) for *keys, each in own["slices"][:most]]
            lines = [*keys, ("any other", own["overall"])]
            total += len(own["slices"]) - len(keys)
        rows += [
            [
                Text(model),
                *([Text(key)] if sliced else []),
                Text("none" if each is None else repr(each)),
            ]
            for key, each in lines
        ]
    header = ["model", *{own["slicing"] for own in sliced.values()}, "threshold"]
    blocks: list[Block] = [Table(header, rows), *rest(total, 0, "earlier run's thresholds")]
    return Section("Thresholds from an earlier run", [*blocks, ALERT_MEANING])


def _sections(run: Run, most: int) -> list[Section]:
    return [_reused(run, most)] if option(run, "thresholds_from") else []


STORED_THRESHOLDS = Topic("Thresholds", _sections)
