"""Which metrics a run computes, and for which models."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fastevals.counting import Model, Plan, Task, Trait, order_for
from fastevals.errors import InputError, listing, suggest
from fastevals.metrics import REGISTRY, Metric, Source, default_metrics, metric_named
from fastevals.options import Options


def metrics_for(plan: Plan, task: Task, further: Iterable[Metric] = ()) -> list[Metric]:
    options = plan.options
    names = options.metric or default_metrics(
        task.kind,
        score=any(model.kind != "prediction" for model in plan.models),
        profit=bool(options.profit),
        amount=bool(options.amount),
    )
    return list(dict.fromkeys([*map(metric_named, names), *further]))


def with_needs(plan: Plan, metrics: Sequence[Metric]) -> Plan:
    """Tell the survey what the metrics will need, and refuse what no log could supply."""
    check_inputs(metrics, plan)
    if has_scores := any(model.kind != "prediction" for model in plan.models):
        check_task(metrics, plan.presumed)  # which is then known
    if plan.options.curves and not (has_scores and plan.presumed.is_binary):
        raise InputError("--curves needs a binary model's scores. Give --score, or leave it out.")
    if baseline := baseline_of(plan):
        for model in plan.models:
            if not any(can_give(model, r) and can_give(baseline, r) for r in metrics):
                raise InputError(
                    f"{model.name!r} and the baseline share no metric, as one has no scores. "
                    "Add a metric of predictions, such as accuracy."
                )
    ranks = any(Trait.PLACE in order_for(r.source).traits for r in metrics)
    return replace(
        plan,
        cuts="positives" if ranks or plan.options.curves else None,
        needs_probabilities=next((r.title for r in metrics if r.family == "probability"), None),
    )


def can_give(model: Model, metric: Metric) -> bool:
    return model.kind != "prediction" or not order_for(metric.source).needs_scores


def check_inputs(metrics: Iterable[Metric], plan: Plan) -> None:
    for wanted in metrics:
        if not any(can_give(model, wanted) for model in plan.models):
            option = "--score" if "binary" in wanted.tasks else "--class-scores"
            raise InputError(
                f"{wanted.title} needs scores, not predictions. Give them with {option}."
            )
        needed = {Source.PROFIT: "profit", Source.AMOUNT: "amount"}.get(wanted.source)
        if needed and not getattr(plan.options, needed):
            raise InputError(f"{wanted.title} needs --{needed}. Give it, or leave out the metric.")


def check_task(metrics: Iterable[Metric], task: Task) -> None:
    for wanted in metrics:
        if task.kind not in (tasks := wanted.tasks):
            stem = wanted.name
            kin = [
                m.key for m in REGISTRY.values() if task.kind in m.tasks and m.name.startswith(stem)
            ]
            way_out = {"binary": "Name a class with --positive"}.get(
                tasks[0], f"Give --task {tasks[0]}"
            )
            raise InputError(
                f"{wanted.title} is for a {' or '.join(tasks)} task, and this one is {task.kind}. "
                f"{way_out}, or choose {listing(kin) or 'from `fastevals metrics`'}."
            )


def notes_on_models(metrics: Sequence[Metric], plan: Plan) -> list[str]:
    return [
        f"{model.name!r} has no scores, so it gets no {', '.join(lacking)}."
        for model in plan.models
        if plan.options.metric and (lacking := [r.title for r in metrics if not can_give(model, r)])
    ]


def model_named(name: str, plan: Plan, where: str) -> Model:
    models = {model.name: model for model in plan.models}
    if name not in models:
        raise InputError(f"{where} names no model: {name!r}. {suggest(name, models, 'models')}")
    return models[name]


def baseline_of(plan: Plan) -> Model | None:
    options: Options = plan.options
    if not options.baseline:
        if options.test != "auto":
            raise InputError(
                "--test compares models, so it needs --baseline. Give both, or neither."
            )
        return None
    baseline = model_named(options.baseline, plan, "--baseline")
    if len(plan.models) < 2:
        raise InputError(
            "--baseline needs a second model to compare. Add a --score or --prediction."
        )
    return baseline
