"""Which rows a run used, and which it left out."""

from fastevals.output.blocks import Section, Table, Text, count, remark
from fastevals.output.digits import percent
from fastevals.output.layout import Topic
from fastevals.output.run import Run, audit_of
from fastevals.output.topics.labels import delay_figures, labels

_LEFT_OUT = {
    "filtered": "outside --where or the window, or copies",
    "immature": "too young for their labels to be in",
    "unlabelled": "no label",
    "missing_score": "no score or prediction",
}


def left_out(run: Run, most: int) -> list[Section]:
    audit = audit_of(run)
    rows = [
        [Text(reason), count(n), Text(percent(n / audit["read"]), is_count=True), remark(meaning)]
        for reason, meaning in _LEFT_OUT.items()
        if (n := audit.get(reason))
    ]
    return (
        [Section("Rows left out", [Table(["reason", "rows", "share", ""], rows)])] if rows else []
    )


def rows_and_labels(run: Run, most: int) -> list[Section]:
    return [*left_out(run, most), *labels(run, most)]


ROWS = Topic("Rows", rows_and_labels, [delay_figures], is_appendix=True)
