"""The list of metrics that `fastevals metrics` prints."""

from fastevals.metrics import REGISTRY, Metric, Source
from fastevals.results.summary.blocks import Section, Table, Text, remark

_HEADER = ("metric", "better", "tasks", "inputs", "aliases")
_INPUTS = {
    Source.CONFUSION: "any model",
    Source.RANKING: "--score",
    Source.CURVE: "--score",
    Source.ONE_VS_REST: "--class-scores",
    Source.ONE_VS_ONE: "--class-scores",
    Source.REGRESSION: "--prediction",
    Source.PROFIT: "--profit",
    Source.AMOUNT: "--amount",
}


def catalogue() -> list[Section]:
    return [
        Section(family, [Table(_HEADER, [_row(metric) for metric in metrics])])
        for family, metrics in families().items()
    ]


def families() -> dict[str, list[Metric]]:
    grouped: dict[str, list[Metric]] = {}
    for metric in REGISTRY.values():
        grouped.setdefault(metric.family.replace("_", " ").capitalize(), []).append(metric)
    return grouped


def usage(metric: Metric) -> str:
    """The metric as --metric takes it."""
    if (parameter := metric.parameter) is None:
        return metric.name
    setting = f"@{parameter.name}={'N' if parameter.kind is int else 'X'}"
    return metric.name + (setting if parameter.default is None else f"[{setting}]")


def inputs(metric: Metric) -> str:
    """What the metric needs beside --label."""
    if metric.source is Source.PROBABILITY:
        flags = {"binary": "--score", "multiclass": "--class-scores"}
        return " or ".join(flags[task] for task in metric.tasks)
    return _INPUTS[metric.source]


def tasks(metric: Metric) -> str:
    return ", ".join("per class" if metric.per_class and t != "binary" else t for t in metric.tasks)


def _row(metric: Metric) -> list[Text]:
    texts = (usage(metric), metric.better or "neither", tasks(metric), inputs(metric))
    return [*map(Text, texts), remark(", ".join(metric.aliases))]
