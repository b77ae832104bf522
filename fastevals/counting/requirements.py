"""What the metrics need of the log, and the refusals where it cannot give that."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fastevals.counting.plan import Plan
from fastevals.counting.task import TASKS
from fastevals.errors import InputError
from fastevals.metrics import Metric


def with_metrics(plan: Plan, named: Iterable[Metric], further: Iterable[Metric] = ()) -> Plan:
    """Tell the profile scan what the metrics will need, and refuse what no log could supply."""
    plan = replace(plan, named=tuple(dict.fromkeys(named)), further=tuple(further))
    metrics = plan.metrics(plan.presumed)
    check_inputs(metrics, plan)
    if plan.has_scores:  # the labels can then no longer change the kind of task
        plan.presumed.check_metrics(metrics)
    for model in plan.models:
        if plan.baseline and not any(map(model.can_give, filter(plan.baseline.can_give, metrics))):
            raise InputError(
                f"{model.name!r} and the baseline share no metric, as one has no scores. "
                "Add a metric of predictions, such as accuracy."
            )
    ranks = any(metric.statistic.needs == "ranks" for metric in metrics)
    return replace(plan, ranked_at="positives") if ranks else plan


def check_inputs(metrics: Iterable[Metric], plan: Plan) -> None:
    given = {"profit": bool(plan.payoffs), "amount": "amount" in plan.columns}
    for metric in metrics:
        if metric.needs_labels and not plan.has_labels:
            raise InputError(
                f"{metric.title} needs labels. Name the column of the truth with --label."
            )
        if not any(model.can_give(metric) for model in plan.models):
            option = TASKS[metric.tasks[0]].model_flag
            raise InputError(
                f"{metric.title} needs scores, not predictions. Give them with {option}."
            )
        if not given.get(needed := str(metric.statistic.needs), True):
            raise InputError(f"{metric.title} needs --{needed}. Give it, or leave out the metric.")


def notes_on_metrics(metrics: Sequence[Metric], plan: Plan) -> list[str]:
    return [*plan.notes] + [
        f"{model.name!r} has no scores, so it gets no {', '.join(lacking)}."
        for model in plan.models
        if plan.named and (lacking := [m.title for m in metrics if not model.can_give(m)])
    ]
