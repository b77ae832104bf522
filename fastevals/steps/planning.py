"""The steps that turn options into what the commands which count a log share."""

from collections.abc import Sequence
from typing import Any

from fastevals.cells.design import Design
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan, PlanOptions, plan_of
from fastevals.errors import InputError
from fastevals.metrics import Metric, metric_named, own_metrics
from fastevals.metrics.rules import rule
from fastevals.options import Options
from fastevals.read import ReadOptions, Source
from fastevals.read.selection import day_after
from fastevals.runtime.runner import Runner
from fastevals.steps.grouping import with_grouping
from fastevals.steps.labels import with_delays
from fastevals.steps.stored_thresholds import with_stored_thresholds


def open_plan(
    given: Any,
    options: Options,
    runner: Runner,
    needs_labels: bool = True,
    rules: Sequence[str] = (),
) -> tuple[Source, Plan]:
    """Open the log, and plan what to read from it. `rules` are those that the run must judge."""
    if options.time and options.as_of and "as_of" in options.given and not options.until:
        # A run for a past day must not see what happened after that day.
        options = options.replace(until=str(day_after(options.as_of)))
    source = Source(given, options.narrow(ReadOptions), runner)
    plan = plan_of(source, options.narrow(PlanOptions), needs_labels, rules)
    if options.test != "auto" and not plan.baseline:
        raise InputError("--test compares models, so it needs --baseline. Give both, or neither.")
    plan = with_stored_thresholds(plan, source, options)
    source, plan = with_delays(source, plan, options, runner)
    asked = [*named_metrics(options), *(rule(text, plan.own).metric for text in rules)]
    return source, with_grouping(source, plan, options, asked, runner)


def named_metrics(options: Options) -> list[Metric]:
    own = own_metrics(options.gain, options.loss)
    return [metric_named(text, own) for text in options.metric]


def design_of(options: Options, counted: Plan | Encoding, **more: Any) -> Design:
    """Return how the rows were drawn. Until the log is counted, the plan's guess will do."""
    plan = counted if isinstance(counted, Plan) else counted.plan
    task = counted.presumed if isinstance(counted, Plan) else counted.task
    facts = {
        "classes": len(task.names) or int(task.has_classes),
        "is_binary": task.is_binary,
        "is_weighted": plan.is_weighted,
        "is_clustered": bool(options.cluster),
        "test": options.test if options.baseline else None,
    }
    return options.narrow(Design, **facts | more)
