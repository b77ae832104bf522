"""The options. A field's name is its TOML key and Python keyword, and gives its flag."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cache
from typing import Any

from fastevals.options import values as read

MAX_RESAMPLES = 1_000_000

EVALUATE, THRESHOLDS, FOLDS, SPLIT = ("evaluate",), ("thresholds",), ("folds",), ("split",)
MEASURING = EVALUATE + FOLDS
RESAMPLING = EVALUATE + THRESHOLDS
COUNTING = EVALUATE + THRESHOLDS + FOLDS
EVERY = COUNTING + SPLIT


@dataclass(frozen=True)
class Declaration:
    commands: tuple[str, ...]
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
    commands: tuple[str, ...],
    metavar: str,
    help: str,
    reader: read.Reader = read.text,
    default: Any = None,
    *,
    repeats: bool = False,
    is_path: bool = False,
) -> Any:
    default = () if repeats else default
    declaration = Declaration(commands, metavar, help, reader, default, repeats, is_path)
    return field(default=default, metadata={"declaration": declaration})


def switch(commands: tuple[str, ...], help: str) -> Any:
    return option(commands, "", help, read.switch, False)


Texts = tuple[str, ...]


# fmt: off
@dataclass(frozen=True, eq=False)
class Options:
    """The checked options of one run. `resolve` makes them."""

    command: str = "evaluate"

    label: str | None = option(EVERY, "COL", "The truth.")
    score: Texts = option(COUNTING, "COL", "A binary model's score; higher means positive.",
                          repeats=True)
    prediction: Texts = option(MEASURING, "COL", "A model's predicted class or number.",
                               repeats=True)
    class_scores: Texts = option(MEASURING, "PATTERN",
                                 "One probability column per class, such as p_{class}.",
                                 repeats=True)
    classes: Texts = option(MEASURING, "A,B,C", "The classes of a multiclass task.",
                            read.comma_list(read.scalar), ())
    task: str | None = option(MEASURING, "TASK",
                              "binary, multiclass or regression. By default the labels tell.",
                              read.choice("binary", "multiclass", "regression"))
    threshold: Texts = option(MEASURING, "X|COL=X",
                              "Positive when the score is at least X; 0.5 unless given.",
                              read.scalar, repeats=True)
    positive: Texts = option(COUNTING, "VALUE", "A label that counts as positive.", read.scalar,
                             repeats=True)
    negative: Texts = option(COUNTING, "VALUE", "A label that counts as negative.", read.scalar,
                             repeats=True)
    metric: Texts = option(MEASURING, "NAME", "A metric to compute in place of the default set.",
                           repeats=True)
    by: Texts = option(COUNTING, "COL[,COL]",
                       "Also slice by this. COL:hour, :day, :week and :month bucket a time.",
                       read.slicing, repeats=True)
    max_slices: int = option(COUNTING, "N", "Refuse more slices than this.", read.whole(1), 100_000)
    where: str | None = option(COUNTING, "SQL", "Keep the rows that match.")
    count: str | None = option(COUNTING, "COL", "How many identical rows each row stands for.")
    weight: str | None = option(COUNTING, "COL",
                                "Sampling weight: changes the estimate, never the sample size.")
    amount: str | None = option(COUNTING, "COL", "Money at stake, for amount_recall.")
    profit: Texts = option(COUNTING, "CELL=EXPR",
                           "What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL.",
                           repeats=True)
    missing_score: str | None = option(COUNTING, "HOW",
                                       "drop rows with no score, or rank them lowest.",
                                       read.choice("drop", "lowest"))

    resamples: int = option(RESAMPLING, "N", "Bootstrap resamples; 0 turns them off.",
                            read.whole(0, MAX_RESAMPLES), 1000)
    confidence: float = option(MEASURING, "P", "The intervals' level.", read.fraction, 0.95)
    seed: int = option(EVERY, "N", "Seed of every random draw.", read.whole(0), 0)
    interval: str = option(EVALUATE, "METHOD", "auto, percentile, basic, bca, wilson or delong.",
                           read.choice("auto", "percentile", "basic", "bca", "wilson", "delong"),
                           "auto")
    stratify: bool = switch(RESAMPLING + SPLIT, "Draw within each class.")
    cluster: str | None = option(EVERY, "COL",
                                 "Rows that share this card, user or shop stay together.")
    baseline: str | None = option(MEASURING, "MODEL", "Compare every other model with this one.")
    test: str = option(MEASURING, "TEST",
                       "evaluate: auto, bootstrap, mcnemar or delong. "
                       "folds: corrected_t, 5x2_f or 5x2_t.", default="auto")
    curves: bool = switch(EVALUATE, "Also write ROC and precision-recall points.")

    labels: Texts = option(COUNTING, "PATH", "Labels that arrived later, joined on --id.",
                           repeats=True, is_path=True)
    id: str | None = option(EVERY, "COL", "What identifies a row.")
    listed: str | None = option(COUNTING, "positive", "Every id in --labels is a positive.",
                                read.choice("positive"))
    unlisted: str | None = option(COUNTING, "negative", "A row not in --labels is a negative.",
                                  read.choice("negative"))
    time: str | None = option(EVERY, "COL", "When the row happened.")
    since: str | None = option(COUNTING, "TIME",
                               "Keep rows from this time on; 90d counts back from --as-of.",
                               read.scalar)
    until: str | None = option(COUNTING, "TIME", "Keep rows before this time.", read.scalar)
    mature_after: str | None = option(COUNTING, "AGE",
                                      "Leave out rows younger than this, such as 30d.")
    as_of: date | None = option(EVERY, "DATE", "The day of the run; today unless given.", read.day)
    timezone: str = option(EVERY, "ZONE", "Where days begin and end.", read.zone, "UTC")
    date_format: str | None = option(EVERY, "FORMAT",
                                     "How times in text are written, such as %d/%m/%Y.")
    encoding: str | None = option(EVERY, "NAME", "The encoding of text files, such as cp1250.")

    require: Texts = option(EVALUATE, "RULE", "A gate on the whole log, such as 'recall>=0.7'.",
                            repeats=True)
    require_each: Texts = option(EVALUATE, "RULE", "A gate on every slice.", repeats=True)
    min_positives: int = option(EVALUATE, "N",
                                "Exempt slices with fewer positives from --require-each.",
                                read.whole(0), 0)

    maximize: str | None = option(THRESHOLDS, "METRIC", "The metric to make highest.")
    minimize: str | None = option(THRESHOLDS, "METRIC", "The metric to make lowest.")
    subject_to: Texts = option(THRESHOLDS, "RULE", "A rule to meet, such as 'fpr<=0.001'.",
                               repeats=True)

    fold: str | None = option(FOLDS, "COL", "The fold in which the row was tested.")
    repeat: str | None = option(FOLDS, "COL", "The repeat, or the bootstrap resample.")
    role: str | None = option(FOLDS, "COL", "test, apparent, train or validation.")
    test_fraction: float | None = option(FOLDS, "F", "The share tested in repeated holdout.",
                                         read.fraction)

    scheme: str = option(SPLIT, "SCHEME", "holdout, kfold, kx2, loo, bootstrap or time.",
                         read.choice("holdout", "kfold", "kx2", "loo", "bootstrap", "time"),
                         "kfold")
    k: int | None = option(SPLIT, "N", "Folds, or for kx2 repeats; 5 unless given.", read.whole(1))
    repeats: int | None = option(SPLIT, "N", "How often to split anew.", read.whole(1))
    fractions: tuple[float, ...] = option(SPLIT, "F,F[,F]",
                                          "Holdout shares: train, (validation,) test.",
                                          read.comma_list(read.fraction), ())

    threads: int | None = option(EVERY, "N", "Threads to use; every core unless given.",
                                 read.whole(1, 4096))
    scheduler: Any = option(COUNTING, "ADDRESS", "Run on this Dask cluster, or on a `local` one.",
                            read.anything)
    config: str | None = option(EVERY, "FILE", "A TOML file of options. Flags win over it.")
    out: str | None = option(EVERY, "DIR", "Write the tables here. {as_of} becomes the date.",
                             is_path=True)
    report: bool = switch(COUNTING, "Also write report.html into --out.")
    json: bool = switch(EVERY, "Print the summary as JSON.")
    quiet: bool = switch(EVERY, "Print nothing but problems.")
# fmt: on


@cache
def declarations(command: str | None = None) -> Mapping[str, Declaration]:
    """The options of one command, or of all."""
    declared = {f.name: f.metadata["declaration"] for f in fields(Options) if f.metadata}
    return {name: d for name, d in declared.items() if command in (None, *d.commands)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
