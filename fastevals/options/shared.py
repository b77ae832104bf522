"""The options that several commands take. A command declares its own in a subclass."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, date, datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeVar
from zoneinfo import ZoneInfo

from fastevals.options import values as read
from fastevals.options.declared import Declaration, Texts, option, switch

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

MAX_RESAMPLES = 1_000_000

Record = TypeVar("Record", bound="DataclassInstance")

# Groups of options that a command takes together.
OUTPUT = "as_of threads config out format json quiet"
TEXT = "timezone date_format encoding"
LOG = f"""label positive negative where count missing_score labels id listed unlisted label_time
    blocked time since until mature_after model_column scheduler report {TEXT} {OUTPUT}"""
MODELS = "score prediction class_scores classes task threshold"
VALUES = "value lower_is_better"
GROUPS = "repeat per entity"
SLICES = "by max_slices"
DESIGN = "weight cluster seed"
MONEY = "amount profit"
METRICS = "metric gain loss"


class Options:
    """The checked options of one run. One that the command does not take has its default."""

    given: frozenset[str]  # the names of those that the user set

    label: str | None = option("COL", "The truth.")
    score: Texts = option("COL", "A binary model's score; higher means positive.", repeats=True)
    prediction: Texts = option("COL", "A model's predicted class or number.", repeats=True)
    class_scores: Texts = option(
        "PATTERN",
        "A column for each class, such as p_{class}, or one column of lists.",
        repeats=True,
    )
    value: Texts = option(
        "COL", "A model's own result on each row: a number, or true and false.", repeats=True
    )
    lower_is_better: bool = switch("Less of --value is better.", needs=("value",))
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
        needs=("score",),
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
    search: Texts = option(
        "COL", "A column to search; unless given, each that no other option names.", repeats=True
    )
    against: str | None = option(
        "KEY=VALUE|rest",
        "Compare with the rows that have this value, or each slice with all other rows.",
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
        "The intervals' level. Also how sure thresholds must be of its rules.",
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
    test: str = option("TEST", "auto, bootstrap, mcnemar or delong.", default="auto")
    labels: Texts = option(
        "PATH",
        "Labels that arrived later, joined on --id.",
        repeats=True,
        is_path=True,
        needs=("id",),
    )
    id: str | None = option("COL", "What identifies a row.")
    repeat: str | None = option("COL", "The attempt at an --id.", needs=("value",))
    per: str | None = option(
        "COL", "Compute each metric within these groups, such as queries or COL:day, and average."
    )
    entity: str | None = option("COL", "The rows of one card or user become one row.")
    listed: str | None = option(
        "positive",
        "Every id in --labels is a positive.",
        read.choice("positive"),
        needs=("labels",),
    )
    unlisted: str | None = option(
        "negative",
        "A row not in --labels is a negative.",
        read.choice("negative"),
        needs=("labels",),
    )
    label_time: str | None = option(
        "COL", "When each label became known. Reports that are still to come are estimated."
    )
    blocked: str | None = option("SQL", "Rows that production stopped, and so could get no label.")
    time: str | None = option("COL", "When the row happened.")
    since: str | None = option(
        "TIME",
        "Keep rows from this time on; 90d counts back from --as-of.",
        read.scalar,
        needs=("time",),
    )
    until: str | None = option("TIME", "Keep rows before this time.", read.scalar, needs=("time",))
    mature_after: str | None = option(
        "AGE", "Leave out rows younger than this, such as 30d.", needs=("time",)
    )
    as_of: date | None = option("DATE", "The day of the run; today unless given.", read.day)
    timezone: str = option("ZONE", "Where days begin and end.", read.zone, "UTC")
    date_format: str | None = option("FORMAT", "How times in text are written, such as %d/%m/%Y.")
    encoding: str | None = option("NAME", "The encoding of text files, such as cp1250.")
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
    report: bool = switch("Also write report.html into --out.", needs=("out",))
    format: str = option(
        "FORMAT",
        "Print the summary as text, markdown, latex or json.",
        read.choice("text", "markdown", "latex", "json"),
        "text",
    )
    json: bool = switch("The same as --format json.")
    quiet: bool = switch("Print nothing but problems.")

    def __init__(self, **settings: Any) -> None:
        vars(self).update({"given": frozenset(settings)} | settings)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values, which do not count as given by the user."""
        return type(self)(**vars(self) | changes)

    def completed(self) -> Self:
        """Return a copy with the defaults that depend on the clock or on other options."""
        zone = UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
        as_of = self.as_of or datetime.now(zone).date()
        out = self.out and self.out.replace("{as_of}", as_of.isoformat())
        return self.replace(as_of=as_of, out=out, format="json" if self.json else self.format)

    def narrow(self, record: type[Record], **more: Any) -> Record:
        """Fill a dataclass from the options that its fields name, for a step that reads few."""
        declared = self.declarations()
        own = {f.name: getattr(self, f.name) for f in fields(record) if f.name in declared}
        return record(**own | more)

    @classmethod
    @cache
    def declarations(cls) -> Mapping[str, Declaration]:
        """Return the options that this class declares or inherits, the inherited first."""
        attributes = (item for each in reversed(cls.__mro__) for item in vars(each).items())
        return {name: value for name, value in attributes if isinstance(value, Declaration)}
