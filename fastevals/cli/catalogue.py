"""The list of metrics that `fastevals metrics` prints."""

from fastevals.count.task import TASKS
from fastevals.metrics import REGISTRY, Metric
from fastevals.output.blocks import Section, Table, Text, remark

_HEADER = ("metric", "better", "tasks", "inputs", "aliases")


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
    """Return the metric as --metric takes it."""
    if (parameter := metric.parameter) is None:
        return metric.name
    setting = f"@{parameter.name}={'N' if parameter.kind is int else 'X'}"
    return metric.name + (setting if parameter.default is None else f"[{setting}]")


def inputs(metric: Metric) -> str:
    """Return what the metric needs beside --label."""
    kinds = [TASKS[kind] for kind in metric.tasks]
    if metric.statistic.needs in ("per", "repeat"):
        return f"{kinds[0].model_flag} and --{metric.statistic.needs}"
    if metric.statistic.needs_scores or not any(task.has_classes for task in kinds):
        return " or ".join(task.model_flag for task in kinds)
    return f"--{metric.statistic.needs}" if metric.statistic.needs else "any model"


def tasks(metric: Metric) -> str:
    return ", ".join(
        "per class" if metric.per_class and not TASKS[kind].is_binary else kind
        for kind in metric.tasks
    )


def _row(metric: Metric) -> list[Text]:
    texts = (usage(metric), metric.better or "neither", tasks(metric), inputs(metric))
    return [*map(Text, texts), remark(", ".join(metric.aliases))]
