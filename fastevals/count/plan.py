"""What a run reads from the log."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import polars as pl

from fastevals.arrays import Floats
from fastevals.count.models import Model, ModelOptions, model_named, models_in
from fastevals.count.payoffs import Payoff, payoffs_of
from fastevals.count.presumed_task import presume
from fastevals.count.summands import summand_columns
from fastevals.count.task import TASKS, Task, TaskOptions
from fastevals.errors import InputError, Note
from fastevals.metrics import Metric, metric_named, own_metrics
from fastevals.metrics.rules import rule
from fastevals.read import Column, Log, Source
from fastevals.runtime.runner import Runner

OVERALL = "overall"
SLICING = "slicing"  # a column of rows that serve only the slicing of that number
IDENTITIES = {"row_id": "id", "group_id": "cluster"}  # and the option that names each


@dataclass(frozen=True)
class PlanOptions(TaskOptions, ModelOptions):
    metric: tuple[str, ...]
    labels: tuple[str, ...]
    baseline: str | None
    by: tuple[str, ...]
    max_slices: int
    count: str | None
    weight: str | None
    cluster: str | None
    entity: str | None
    amount: str | None
    profit: tuple[str, ...]
    gain: tuple[str, ...]
    loss: tuple[str, ...]
    interval: str


@dataclass(frozen=True)
class Slicing:
    """One --by: a division of the log into slices, whose keys are among the plan's columns."""

    title: str
    by: tuple[str, ...] = ()  # that the user named
    within: tuple[str, ...] = ()  # that the command adds, such as the fold

    @property
    def keys(self) -> tuple[str, ...]:
        return self.by + self.within


class Weighting(Protocol):
    """Weights that the run works out itself, so that the labelled rows stand for all."""

    @property
    def columns(self) -> list[str]:
        """The plan's columns that the weighting reads."""

    @property
    def facts(self) -> dict[str, Any]:
        """What it adds to a run's metadata."""

    def of_rows(self, rows: pl.DataFrame) -> Floats: ...


class Grouping(Protocol):
    """A way to gather the log's rows into the rows that are counted."""

    def log(self, source: Source, plan: "Plan", runner: Runner) -> Log: ...


def default_metrics(task: Task, plan: "Plan") -> tuple[str, ...]:
    names = task.defaults + (task.score_defaults if plan.has_scores else ())
    if plan.payoffs:
        names += ("profit", "mean_profit")
    return (*names, "amount_recall") if "amount" in plan.columns else names


@dataclass(frozen=True)
class Plan:
    columns: Mapping[str, Column]  # by their names inside our frames
    models: tuple[Model, ...]
    baseline: Model | None
    slicings: tuple[Slicing, ...]
    max_slices: int
    payoffs: tuple[Payoff, ...]
    task_options: TaskOptions
    presumed: Task
    own: tuple[Metric, ...] = ()  # that the user defined
    defaults: Callable[[Task, "Plan"], tuple[str, ...]] = default_metrics
    named: tuple[Metric, ...] = ()  # in place of the task's default metrics
    further: tuple[Metric, ...] = ()  # beside them, as for a gate
    # Which rows' scores are the thresholds of a ranking, if any metric ranks.
    ranked_at: Literal["positives", "promising", "all"] | None = None
    applies_thresholds: bool = True  # or chooses them
    # Whether a score with no threshold gets nulls for the default metrics, and is not refused.
    allows_no_threshold: bool = False
    # Or else a large slice of sums keeps only its extreme rows, and the moments of the rest.
    keeps_cells: bool = False
    weightings: tuple[Weighting, ...] = ()
    # Whether a metric may be null for want of labels on one side of the alert, and is not refused.
    allows_unlabelled_side: bool = False
    counts_incomplete: bool = False  # whether the audit says where the rows that it left out lie
    grouping: Grouping | None = None
    pairs_all: bool = False  # whether every two models are compared, and not each with the baseline
    notes: tuple[Note, ...] = ()

    def log(self, source: Source, runner: Runner) -> Log:
        """Return the log that this plan counts."""
        if self.grouping:
            return self.grouping.log(source, self, runner)
        return source.select(self.columns)

    def slicings_of(self, batch: pl.DataFrame) -> Sequence[int]:
        """Return the numbers of the slicings in which a batch's rows count."""
        return [batch[SLICING][0]] if SLICING in batch else range(len(self.slicings))

    def metrics(self, task: Task) -> list[Metric]:
        return list(map(task.fitted, self.unfitted_metrics(task)))

    def unfitted_metrics(self, task: Task) -> list[Metric]:
        defaults = self.defaults(task, self)
        if task.has_classes and not self.has_labels:
            has_mean = task.is_binary and self.has_scores and self.missing_score != "lowest"
            defaults = ("alert_rate", "mean_score") if has_mean else ("alert_rate",)
        chosen = self.named or map(metric_named, defaults)
        return list(dict.fromkeys([*chosen, *self.own, *self.further]))

    def with_models(self, models: Sequence[Model]) -> "Plan":
        """Return the plan with these versions of its models, the baseline among them."""
        baseline = self.baseline and models[self.models.index(self.baseline)]
        return replace(self, models=tuple(models), baseline=baseline)

    @property
    def has_labels(self) -> bool:
        """Whether the log has labels. Without them every row is used, and stands as a negative."""
        return "label" in self.columns

    @property
    def is_weighted(self) -> bool:
        """Whether the used rows have a column `weight`."""
        return "weight" in self.columns or bool(self.weightings)

    @property
    def has_scores(self) -> bool:
        return any(model.has_scores for model in self.models)

    @property
    def asked(self) -> tuple[Metric, ...]:
        """The metrics that the user named, defined or gated on."""
        return self.named + self.own + self.further

    @property
    def missing_score(self) -> str | None:
        return self.task_options.missing_score

    @property
    def needs_probabilities(self) -> str | None:
        """The title of a metric that needs probabilities, if the plan has one."""
        asked = self.named + self.further
        return next((metric.title for metric in asked if metric.family == "probability"), None)

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for slicing in self.slicings for key in slicing.keys))

    @property
    def titles(self) -> dict[str, str]:
        """The tables' name for each key of --by."""
        return {key: self.columns[key].title for s in self.slicings for key in s.by}

    @property
    def counted_columns(self) -> list[str]:
        """All columns but the identities, which only the check for leakage reads."""
        return [name for name in self.columns if name not in IDENTITIES]

    @property
    def summands(self) -> list[str]:
        """The columns that the user's own metrics sum."""
        return [name for name, column in self.columns.items() if column.option in ("gain", "loss")]

    def present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.columns]

    def source(self, name: str) -> str:
        """Return the user's name for one of the plan's columns."""
        return self.columns[name].name


def plan_of(
    source: Source, options: PlanOptions, needs_labels: bool = True, rules: Sequence[str] = ()
) -> Plan:
    has_labels = bool(options.label or options.listed)
    no_label = InputError("No label was given. Name the column of the truth with --label.")
    if not has_labels and ((needs_labels and not options.value) or options.labels):
        raise no_label
    models, own = models_in(source, options), own_metrics(options.gain, options.loss)
    asked = [metric_named(text, own) for text in options.metric]
    asked += [*own, *(rule(text, own).metric for text in rules)]
    task = presume(source, options, next((m.classes for m in models if m.classes), ()), asked)
    if task.needs_labels and not has_labels:
        raise no_label
    payoffs = payoffs_of(options.profit)
    slicings, columns = _slicings(source, options.by)

    if has_labels:
        columns["label"] = Column(options.label or "label", task.role, "label")
    for model in models:
        columns |= model.to_read(task.role)
    for name in ("count", "weight", "amount", "cluster", "per", "entity"):
        if column := getattr(options, name):
            is_key = name in ("cluster", "per", "entity")
            columns[name] = Column(column, "key" if is_key else "number", name)
    columns |= {payoff.column: Column(payoff.expression, "sql", "profit") for payoff in payoffs}
    summands, notes = summand_columns(own, models, source.names)
    return Plan(
        columns | summands,
        models,
        _baseline(options.baseline, models),
        slicings,
        options.max_slices,
        payoffs,
        options,
        task,
        own,
        keeps_cells=options.interval != "auto",
        notes=tuple(notes),
    )


def _baseline(name: str | None, models: Sequence[Model]) -> Model | None:
    baseline = model_named(name, models, "--baseline") if name else None
    if baseline and len(models) < 2:
        raise InputError(
            "--baseline needs a second model to compare. Add a --score, --prediction or --value."
        )
    return baseline


def _slicings(
    source: Source, texts: Sequence[str]
) -> tuple[tuple[Slicing, ...], dict[str, Column]]:
    slicings, keys = [Slicing(OVERALL)], dict[Column, str]()
    for text in texts:
        columns = dict.fromkeys(source.slicing(text))
        for column in columns:
            if column not in keys and column.title in (key.title for key in keys):
                raise InputError(
                    f"Two keys of --by would both be the column {column.title!r}. Keep one."
                )
            keys.setdefault(column, f"key{len(keys)}")
        title = f'"{text}"' if text == OVERALL else text  # a column of that name is not the whole
        slicings.append(Slicing(title, tuple(keys[column] for column in columns)))
    return tuple(slicings), {name: column for column, name in keys.items()}


def with_metrics(plan: Plan, named: Iterable[Metric], further: Iterable[Metric] = ()) -> Plan:
    """Tell the profile scan what the metrics will need, and refuse what no log could supply."""
    plan = replace(plan, named=tuple(dict.fromkeys(named)) or plan.named, further=tuple(further))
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
    given |= {"per": "per" in plan.columns}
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


def notes_on_metrics(metrics: Sequence[Metric], plan: Plan) -> list[Note]:
    return [*plan.notes] + [
        Note(f"{model.name!r} has no scores, so it gets no {', '.join(lacking)}.")
        for model in plan.models
        if plan.named and (lacking := [m.title for m in metrics if not model.can_give(m)])
    ]
