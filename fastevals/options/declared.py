"""The options. A field's name is its TOML key and Python keyword, and gives its flag."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from fastevals.options import values as read

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

MAX_RESAMPLES = 1_000_000

Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class Declaration:
    metavar: str
    help: str
    reader: read.Reader
    default: Any
    repeats: bool
    is_path: bool  # in a config file, relative to that file

    @property
    def is_switch(self) -> bool:
        return self.reader is read.switch


def option(
    metavar: str,
    help: str,
    reader: read.Reader = read.text,
    default: Any = None,
    *,
    repeats: bool = False,
    is_path: bool = False,
) -> Any:
    default = () if repeats else default
    declaration = Declaration(metavar, help, reader, default, repeats, is_path)
    return field(default=default, metadata={"declaration": declaration})


def switch(help: str) -> Any:
    return option("", help, read.switch, False)


Texts = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Options:
    """The checked options of one run. `resolve` makes them."""

    given: frozenset[str] = frozenset()  # the names of those that the user set

    label: str | None = option("COL", "The truth.")
    score: Texts = option("COL", "A binary model's score; higher means positive.", repeats=True)
    prediction: Texts = option("COL", "A model's predicted class or number.", repeats=True)
    class_scores: Texts = option(
        "PATTERN",
        "A column for each class, such as p_{class}, or one column of lists.",
        repeats=True,
    )
    classes: Texts = option(
        "A,B,C", "The classes of a multiclass task.", read.comma_list(read.scalar), ()
    )
    task: str | None = option(
        "TASK",
        "binary, multiclass or regression. By default the labels and the metrics tell.",
        read.choice("binary", "multiclass", "regression"),
    )
    threshold: Texts = option(
        "X|COL=X",
        "Positive when the score is at least X. Scores within [0, 1] default to 0.5.",
        read.scalar,
        repeats=True,
    )
    budget: str | None = option(
        "SHARE", "Set each model's threshold to alert on this share, such as 0.5%.", read.scalar
    )
    thresholds_from: Any = option(
        "DIR", "Apply the thresholds that a run of `thresholds` chose.", read.anything, is_path=True
    )
    positive: Texts = option("VALUE", "A label that counts as positive.", read.scalar, repeats=True)
    negative: Texts = option("VALUE", "A label that counts as negative.", read.scalar, repeats=True)
    metric: Texts = option("NAME", "A metric to compute in place of the default set.", repeats=True)
    gain: Texts = option(
        "NAME=EXPR",
        "Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg().",
        repeats=True,
    )
    loss: Texts = option("NAME=EXPR", "Define a metric of which less is better.", repeats=True)
    by: Texts = option(
        "COL[,COL]",
        "Also slice by this. COL:hour, :day, :week and :month bucket a time. "
        "COL:10/100 and COL:q4 cut numbers into bins.",
        read.slicing,
        repeats=True,
    )
    max_slices: int = option("N", "Refuse more slices than this.", read.whole(1), 100_000)
    where: str | None = option("SQL", "Keep the rows that match.")
    count: str | None = option("COL", "How many identical rows each row stands for.")
    weight: str | None = option(
        "COL", "Sampling weight: changes the estimate, never the sample size."
    )
    amount: str | None = option("COL", "Money at stake, for amount_recall.")
    profit: Texts = option(
        "CELL=EXPR",
        "What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL.",
        repeats=True,
    )
    missing_score: str | None = option(
        "HOW", "drop rows with no score, or rank them lowest.", read.choice("drop", "lowest")
    )

    resamples: int = option(
        "N", "Bootstrap resamples; 0 turns them off.", read.whole(0, MAX_RESAMPLES), 1000
    )
    confidence: float = option(
        "P",
        "The intervals' level. Given to thresholds, also how sure it must be of its rules.",
        read.fraction,
        0.95,
    )
    seed: int = option("N", "Seed of every random draw.", read.whole(0), 0)
    interval: str = option(
        "METHOD", "auto, percentile, basic, bca, wilson or delong.", default="auto"
    )
    stratify: bool = switch("Draw within each class.")
    cluster: str | None = option(
        "COL", "Rows that share this card, user or shop stay together; or COL:day."
    )
    baseline: str | None = option("MODEL", "Compare every other model with this one.")
    test: str = option(
        "TEST",
        "evaluate: auto, bootstrap, mcnemar or delong. folds: corrected_t, 5x2_f or 5x2_t.",
        default="auto",
    )
    against: str | None = option(
        "KEY=VALUE|rest",
        "Compare each slice with the one that has this value, or with all other rows.",
    )
    draws: bool = switch("Also write each resample's value.")
    curves: bool = switch("Also write ROC and precision-recall points, and calibration.")

    labels: Texts = option(
        "PATH", "Labels that arrived later, joined on --id.", repeats=True, is_path=True
    )
    id: str | None = option("COL", "What identifies a row.")
    listed: str | None = option(
        "positive", "Every id in --labels is a positive.", read.choice("positive")
    )
    unlisted: str | None = option(
        "negative", "A row not in --labels is a negative.", read.choice("negative")
    )
    time: str | None = option("COL", "When the row happened.")
    since: str | None = option(
        "TIME", "Keep rows from this time on; 90d counts back from --as-of.", read.scalar
    )
    until: str | None = option("TIME", "Keep rows before this time.", read.scalar)
    mature_after: str | None = option("AGE", "Leave out rows younger than this, such as 30d.")
    as_of: date | None = option("DATE", "The day of the run; today unless given.", read.day)
    timezone: str = option("ZONE", "Where days begin and end.", read.zone, "UTC")
    date_format: str | None = option("FORMAT", "How times in text are written, such as %d/%m/%Y.")
    encoding: str | None = option("NAME", "The encoding of text files, such as cp1250.")

    require: Texts = option("RULE", "A gate on the whole log, such as 'recall>=0.7'.", repeats=True)
    require_each: Texts = option("RULE", "A gate on every slice.", repeats=True)
    fail_if: Texts = option(
        "RULE",
        "Fail only when the log or a slice is shown to meet this, such as 'recall<0.8'.",
        repeats=True,
    )
    looks: int = option(
        "N",
        "How often --require and --require-each will be tried. A nightly job gets 365.",
        read.whole(1, 1_000_000),
        1,
    )
    min_positives: int = option(
        "N", "Exempt slices with fewer positives from the gates.", read.whole(0), 0
    )

    maximize: str | None = option("METRIC", "The metric, or for rank the column, to make highest.")
    minimize: str | None = option("METRIC", "The metric, or for rank the column, to make lowest.")
    subject_to: Texts = option("RULE", "A rule to meet, such as 'fpr<=0.001'.", repeats=True)

    every: str = option("PERIOD", "hour, day or week.", read.choice("hour", "day", "week"), "day")
    reference: str | None = option(
        "AGE|DATE",
        "The start of the window that counts as normal: its length, or its end.",
        read.scalar,
    )
    false_alarms: float = option(
        "N", "Allowed in a year, over all slices and metrics together.", read.positive, 1.0
    )
    search: Texts = option(
        "COL", "A column to search; unless given, each that no other option names.", repeats=True
    )
    fold: str | None = option("COL", "The fold in which the row was tested.")
    repeat: str | None = option("COL", "The repeat, or the bootstrap resample.")
    role: str | None = option("COL", "test, apparent, train or validation.")
    test_fraction: float | None = option(
        "F", "The share tested in repeated holdout.", read.fraction
    )

    scheme: str = option(
        "SCHEME",
        "holdout, kfold, kx2, loo, bootstrap or time.",
        read.choice("holdout", "kfold", "kx2", "loo", "bootstrap", "time"),
        "kfold",
    )
    k: int | None = option("N", "Folds, or for kx2 repeats; 5 unless given.", read.whole(1))
    repeats: int | None = option("N", "How often to split anew.", read.whole(1))
    fractions: tuple[float, ...] = option(
        "F,F[,F]", "Holdout shares: train, (validation,) test.", read.comma_list(read.fraction), ()
    )

    gap: str | None = option(
        "AGE|N", "With --scheme time, a span before each fold to keep out of training.", read.scalar
    )
    dataset: str | None = option("COL", "The data set on which a value was measured.")
    model_column: str | None = option("COL", "The column that names the model of each row.")
    threads: int | None = option(
        "N", "Threads to use; every core unless given.", read.whole(1, 4096)
    )
    scheduler: Any = option(
        "ADDRESS", "Run on this Dask cluster, or on a `local` one.", read.anything
    )
    config: str | None = option("FILE", "A TOML file of options. Flags win over it.")
    out: str | None = option(
        "DIR", "Write the tables here. {as_of} becomes the date.", is_path=True
    )
    report: bool = switch("Also write report.html into --out.")
    json: bool = switch("Print the summary as JSON.")
    quiet: bool = switch("Print nothing but problems.")

    def narrow(self, record: type[Record], **more: Any) -> Record:
        """What one step needs: a dataclass, filled from the options that its fields name."""
        own = {f.name: getattr(self, f.name) for f in fields(record) if f.name in declarations()}
        return record(**own | more)


@cache
def declarations() -> Mapping[str, Declaration]:
    return {f.name: f.metadata["declaration"] for f in fields(Options) if f.metadata}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
