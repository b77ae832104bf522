"""The one list of commands. The command line, the Python API and the docs are made from it.

A command's steps are the function of its name in the file of its name. That file is loaded when
the command runs, so that the command line starts without a numerical library.
"""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fastevals.options.declared import Declaration, declarations

# Options that go together. Each is declared in options/declared.py.
OUTPUT = "as_of threads config out json quiet"
TEXT = "timezone date_format encoding"
LOG = f"""label positive negative where count missing_score labels id listed unlisted time since
    until mature_after model_column scheduler report {TEXT} {OUTPUT}"""
MODELS = "score prediction class_scores classes task threshold"
SLICES = "by max_slices"
DESIGN = "weight cluster seed"
MONEY = "amount profit"
METRICS = "metric gain loss"


@dataclass(frozen=True)
class Command:
    name: str
    title: str  # of its report
    help: str
    example: str
    option_names: str
    tables: tuple[str, ...]  # that it always writes
    on_request: tuple[str, ...] = ()
    argument: str = "LOG"

    @cached_property
    def options(self) -> Mapping[str, Declaration]:
        names = self.option_names.split()
        return {name: each for name, each in declarations().items() if name in names}

    @property
    def run(self) -> Callable[..., Any]:
        """Takes the log, the `Options` and a `Runner`, and returns `Findings`."""
        module = importlib.import_module(f"fastevals.commands.{self.name}")
        steps: Callable[..., Any] = getattr(module, self.name)
        return steps


_COMMANDS = (
    Command(
        "evaluate",
        "Evaluation",
        "Measure models, with intervals, overall and per slice.",
        "log.parquet --label label --score old --score new --baseline old",
        f"""{LOG} {MODELS} {SLICES} {DESIGN} {MONEY} {METRICS} resamples confidence interval
        stratify baseline test curves require require_each min_positives budget thresholds_from
        against fail_if looks draws""",
        ("metrics", "confusion", "audit"),
        ("comparison", "contrasts", "curves", "calibration", "draws", "gates"),
    ),
    Command(
        "monitor",
        "Monitoring",
        "Say what has broken, where, and since when.",
        "log.parquet --label label --score new --time ts --by country --since 120d",
        f"""{LOG} {MODELS} {SLICES} {DESIGN} {MONEY} {METRICS} thresholds_from every reference
        false_alarms""",
        ("series", "changes", "audit"),
    ),
    Command(
        "discover",
        "Weak slices",
        "Find the weak slices that nobody listed.",
        "log.parquet --label label --score new",
        f"{LOG} {MODELS} {DESIGN} metric baseline confidence thresholds_from search",
        ("discoveries", "audit"),
    ),
    Command(
        "thresholds",
        "Thresholds",
        "Choose an operating point.",
        "log.parquet --label label --score new --maximize f1",
        f"""{LOG} {SLICES} {DESIGN} {MONEY} score resamples stratify maximize minimize subject_to
        confidence gain loss classes""",
        ("thresholds", "sweep", "audit"),
    ),
    Command(
        "folds",
        "Cross-validation",
        "Summarise and compare cross-validated predictions.",
        "log.parquet --label label --score new --fold fold",
        f"""{LOG} {MODELS} {SLICES} {DESIGN} {MONEY} {METRICS} confidence baseline test fold repeat
        role test_fraction""",
        ("folds", "summary", "audit"),
        ("comparison",),
    ),
    Command(
        "split",
        "Split",
        "Assign rows to training, validation and test sets.",
        "data.parquet --k 5 --label label --stratify --out splits/",
        f"{TEXT} {OUTPUT} label seed stratify cluster id time scheme k repeats fractions gap",
        ("splits",),
        argument="DATA",
    ),
    Command(
        "rank",
        "Ranks",
        "Rank methods over many data sets.",
        "scores.csv --dataset dataset --model-column model --maximize roc_auc",
        f"{TEXT} {OUTPUT} report dataset model_column maximize minimize baseline confidence where",
        ("ranks",),
        argument="TABLE",
    ),
)
COMMANDS = {command.name: command for command in _COMMANDS}


def commands_with(option: str) -> list[str]:
    return [name for name, command in COMMANDS.items() if option in command.options]
