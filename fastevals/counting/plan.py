"""What a run reads from the log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fastevals.counting.models import Model, models_of
from fastevals.counting.payoffs import Payoff, payoffs_of
from fastevals.counting.task import Task, presume
from fastevals.errors import InputError
from fastevals.logs import Column, Source
from fastevals.options import Options

OVERALL = "overall"
IDENTITIES = {"row_id": "id", "group_id": "cluster"}  # and the option that names each


@dataclass(frozen=True)
class Slicing:
    title: str
    keys: tuple[str, ...] = ()  # among the plan's columns

    @property
    def by(self) -> list[str]:
        """The keys that --by named. The others are a validation's role, repeat and fold."""
        return [key for key in self.keys if key.startswith("key")]


@dataclass(frozen=True)
class Plan:
    options: Options
    columns: Mapping[str, Column]  # by their names inside our frames
    models: tuple[Model, ...]
    slicings: tuple[Slicing, ...]
    payoffs: tuple[Payoff, ...]
    presumed: Task
    # Which rows' scores cut a ranking into steps, if any metric ranks.
    cuts: Literal["positives", "promising", "all"] | None = None
    needs_probabilities: str | None = None  # the metric that does

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for slicing in self.slicings for key in slicing.keys))

    @property
    def titles(self) -> dict[str, str]:
        """The tables' name for each key of --by."""
        return {key: self.columns[key].title for s in self.slicings for key in s.by}

    @property
    def counted_columns(self) -> list[str]:
        """All but the identities, which only the check for leakage reads."""
        return [name for name in self.columns if name not in IDENTITIES]

    def present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.columns]

    def source(self, name: str) -> str:
        """What the user calls one of our columns."""
        return self.columns[name].source


def plan_of(source: Source, options: Options) -> Plan:
    if not options.label and not options.listed:
        raise InputError("No label was given. Name the column of the truth with --label.")
    models = models_of(options, source.names)
    task = presume(options, next((model.classes for model in models if model.classes), ()))
    payoffs = payoffs_of(options.profit)
    slicings, columns = _slicings(source, options.by)

    said: Literal["class", "number"] = "number" if task.kind == "regression" else "class"
    columns["label"] = Column(options.label or "label", said, "label")
    for model in models:
        role = said if model.kind == "prediction" else "number"
        for name, column in zip(model.columns, model.sources, strict=True):
            columns[name] = Column(column, role, model.kind)
    for name in ("count", "weight", "amount", "cluster"):
        if column := getattr(options, name):
            columns[name] = Column(column, "key" if name == "cluster" else "number", name)
    columns |= {payoff.column: Column(payoff.expression, "sql", "profit") for payoff in payoffs}
    return Plan(options, columns, models, slicings, payoffs, task)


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
