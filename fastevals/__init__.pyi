# Made by scripts/write_stub.py from the declarations of the options. Do not edit.
from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

from fastevals.api.interval import Interval as Interval
from fastevals.api.result import Result as Result
from fastevals.api.result import load as load
from fastevals.commands.split.cross_predict import cross_predict as cross_predict
from fastevals.commands.split.splitter import Splitter as Splitter
from fastevals.errors import InputError as InputError
from fastevals.errors import InputWarning as InputWarning
from fastevals.version import __version__ as __version__

_Path: TypeAlias = str | PathLike[str]
_Value: TypeAlias = str | SupportsFloat | date

def evaluate(
    log: Any = None,
    *,
    label: str | None = None,
    score: str | Sequence[str] | None = (),
    prediction: str | Sequence[str] | None = (),
    class_scores: str | Sequence[str] | None = (),
    value: str | Sequence[str] | None = (),
    lower_is_better: bool | None = False,
    classes: str | Sequence[_Value] | None = (),
    task: str | None = None,
    threshold: _Value | Sequence[_Value] | Mapping[str, _Value] | None = (),
    thresholds_from: Any = None,
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    metric: str | Sequence[str] | None = (),
    gain: str | Sequence[str] | Mapping[str, _Value] | None = (),
    loss: str | Sequence[str] | Mapping[str, _Value] | None = (),
    by: str | Sequence[str | Sequence[str]] | None = (),
    against: str | None = None,
    max_slices: SupportsIndex | None = 100000,
    where: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    amount: str | None = None,
    profit: str | Sequence[str] | Mapping[str, _Value] | None = (),
    missing_score: str | None = None,
    resamples: SupportsIndex | None = 1000,
    confidence: SupportsFloat | None = 0.95,
    seed: SupportsIndex | None = 0,
    interval: str | None = "auto",
    stratify: bool | None = False,
    cluster: str | None = None,
    baseline: str | None = None,
    test: str | None = "auto",
    labels: _Path | Sequence[_Path] | None = (),
    id: str | None = None,
    repeat: str | None = None,
    per: str | None = None,
    entity: str | None = None,
    listed: str | None = None,
    unlisted: str | None = None,
    label_time: str | None = None,
    blocked: str | None = None,
    time: str | None = None,
    since: _Value | None = None,
    until: _Value | None = None,
    mature_after: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    scheduler: Any = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
    budget: _Value | None = None,
    macro: str | None = None,
    standings: bool | None = False,
    draws: bool | None = False,
    curves: bool | None = False,
    require: str | Sequence[str] | None = (),
    require_each: str | Sequence[str] | None = (),
    fail_if: str | Sequence[str] | None = (),
    looks: SupportsIndex | None = 1,
    min_positives: SupportsIndex | None = 0,
) -> Result:
    """Measure models, with intervals, overall and per slice.

    The result has the tables metrics, confusion, audit. On request also comparison, contrasts,
    curves, calibration, draws, standings, gates.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        score: A binary model's score; higher means positive. One or a list.
        prediction: A model's predicted class or number. One or a list.
        class_scores: A column for each class, such as p_{class}, or one column of lists. One or a
            list.
        value: A model's own result on each row: a number, or true and false. One or a list.
        lower_is_better: Less of --value is better.
        classes: The classes of a multiclass task.
        task: binary, multiclass or regression. By default the labels and the metrics tell.
        threshold: Positive when the score is at least X. Scores within [0, 1] default to 0.5. One
            or a list.
        thresholds_from: Apply the thresholds that a run of `thresholds` chose.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        metric: A metric to compute in place of the default set. One or a list.
        gain: Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg(). One or
            a list.
        loss: Define a metric of which less is better. One or a list.
        by: Also slice by this. COL:hour, :day, :week and :month bucket a time. COL:10/100 and
            COL:q4 cut numbers into bins. One or a list.
        against: Compare with the rows that have this value, or each slice with all other rows.
        max_slices: Refuse more slices than this.
        where: Keep the rows that match.
        count: How many identical rows each row stands for.
        weight: Sampling weight: changes the estimate, never the sample size.
        amount: Money at stake, for amount_recall.
        profit: What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL. One or a list.
        missing_score: drop rows with no score, or rank them lowest.
        resamples: Bootstrap resamples; 0 turns them off.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        seed: Seed of every random draw.
        interval: auto, percentile, basic, bca, wilson or delong.
        stratify: Draw within each class.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        baseline: Compare every other model with this one.
        test: auto, bootstrap, mcnemar or delong.
        labels: Labels that arrived later, joined on --id. One or a list.
        id: What identifies a row.
        repeat: The attempt at an --id.
        per: Compute each metric within these groups, such as queries or COL:day, and average.
        entity: The rows of one card or user become one row.
        listed: Every id in --labels is a positive.
        unlisted: A row not in --labels is a negative.
        label_time: When each label became known. Reports that are still to come are estimated.
        blocked: Rows that production stopped, and so could get no label.
        time: When the row happened.
        since: Keep rows from this time on; 90d counts back from --as-of.
        until: Keep rows before this time.
        mature_after: Leave out rows younger than this, such as 30d.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        scheduler: Run on this Dask cluster, or on a `local` one.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
        budget: Set each model's threshold to alert on this share, such as 0.5%.
        macro: Give each value of this column the same weight.
        standings: Also rank the models, with the range in which each rank lies.
        draws: Also write each resample's value.
        curves: Also write ROC and precision-recall points, and calibration.
        require: A gate on the whole log, such as 'recall>=0.7'. One or a list.
        require_each: A gate on every slice. One or a list.
        fail_if: Fail only when the log or a slice is shown to meet this, such as 'recall<0.8'. One
            or a list.
        looks: How often --require and --require-each will be tried. A nightly job gets 365.
        min_positives: Exempt slices with fewer positives from the gates.
    """

def monitor(
    log: Any = None,
    *,
    label: str | None = None,
    score: str | Sequence[str] | None = (),
    prediction: str | Sequence[str] | None = (),
    class_scores: str | Sequence[str] | None = (),
    value: str | Sequence[str] | None = (),
    lower_is_better: bool | None = False,
    classes: str | Sequence[_Value] | None = (),
    task: str | None = None,
    threshold: _Value | Sequence[_Value] | Mapping[str, _Value] | None = (),
    thresholds_from: Any = None,
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    metric: str | Sequence[str] | None = (),
    gain: str | Sequence[str] | Mapping[str, _Value] | None = (),
    loss: str | Sequence[str] | Mapping[str, _Value] | None = (),
    by: str | Sequence[str | Sequence[str]] | None = (),
    max_slices: SupportsIndex | None = 100000,
    where: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    amount: str | None = None,
    profit: str | Sequence[str] | Mapping[str, _Value] | None = (),
    missing_score: str | None = None,
    seed: SupportsIndex | None = 0,
    cluster: str | None = None,
    labels: _Path | Sequence[_Path] | None = (),
    id: str | None = None,
    repeat: str | None = None,
    per: str | None = None,
    entity: str | None = None,
    listed: str | None = None,
    unlisted: str | None = None,
    label_time: str | None = None,
    blocked: str | None = None,
    time: str | None = None,
    since: _Value | None = None,
    until: _Value | None = None,
    mature_after: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    scheduler: Any = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
    every: str | None = "day",
    reference: _Value | None = None,
    false_alarms: SupportsFloat | None = 1.0,
    min_change: SupportsFloat | None = 0.1,
    accept: str | Sequence[str] | None = (),
) -> Result:
    """Say what has broken, where, and since when.

    The result has the tables incidents, series, changes, audit.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        score: A binary model's score; higher means positive. One or a list.
        prediction: A model's predicted class or number. One or a list.
        class_scores: A column for each class, such as p_{class}, or one column of lists. One or a
            list.
        value: A model's own result on each row: a number, or true and false. One or a list.
        lower_is_better: Less of --value is better.
        classes: The classes of a multiclass task.
        task: binary, multiclass or regression. By default the labels and the metrics tell.
        threshold: Positive when the score is at least X. Scores within [0, 1] default to 0.5. One
            or a list.
        thresholds_from: Apply the thresholds that a run of `thresholds` chose.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        metric: A metric to compute in place of the default set. One or a list.
        gain: Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg(). One or
            a list.
        loss: Define a metric of which less is better. One or a list.
        by: Also slice by this. COL:hour, :day, :week and :month bucket a time. COL:10/100 and
            COL:q4 cut numbers into bins. One or a list.
        max_slices: Refuse more slices than this.
        where: Keep the rows that match.
        count: How many identical rows each row stands for.
        weight: Sampling weight: changes the estimate, never the sample size.
        amount: Money at stake, for amount_recall.
        profit: What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL. One or a list.
        missing_score: drop rows with no score, or rank them lowest.
        seed: Seed of every random draw.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        labels: Labels that arrived later, joined on --id. One or a list.
        id: What identifies a row.
        repeat: The attempt at an --id.
        per: Compute each metric within these groups, such as queries or COL:day, and average.
        entity: The rows of one card or user become one row.
        listed: Every id in --labels is a positive.
        unlisted: A row not in --labels is a negative.
        label_time: When each label became known. Reports that are still to come are estimated.
        blocked: Rows that production stopped, and so could get no label.
        time: When the row happened.
        since: Keep rows from this time on; 90d counts back from --as-of.
        until: Keep rows before this time.
        mature_after: Leave out rows younger than this, such as 30d.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        scheduler: Run on this Dask cluster, or on a `local` one.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
        every: hour, day, week or month.
        reference: How much healthy past counts as normal, or the day from which to judge.
        false_alarms: Allowed in a year, over all slices and metrics together.
        min_change: The smallest relative change that is worth an alarm.
        accept: Take the level after this incident for the new normal. One or a list.
    """

def discover(
    log: Any = None,
    *,
    label: str | None = None,
    score: str | Sequence[str] | None = (),
    prediction: str | Sequence[str] | None = (),
    class_scores: str | Sequence[str] | None = (),
    value: str | Sequence[str] | None = (),
    lower_is_better: bool | None = False,
    classes: str | Sequence[_Value] | None = (),
    task: str | None = None,
    threshold: _Value | Sequence[_Value] | Mapping[str, _Value] | None = (),
    thresholds_from: Any = None,
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    metric: str | Sequence[str] | None = (),
    search: str | Sequence[str] | None = (),
    where: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    missing_score: str | None = None,
    confidence: SupportsFloat | None = 0.95,
    seed: SupportsIndex | None = 0,
    cluster: str | None = None,
    baseline: str | None = None,
    labels: _Path | Sequence[_Path] | None = (),
    id: str | None = None,
    listed: str | None = None,
    unlisted: str | None = None,
    label_time: str | None = None,
    blocked: str | None = None,
    time: str | None = None,
    since: _Value | None = None,
    until: _Value | None = None,
    mature_after: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    scheduler: Any = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
) -> Result:
    """Find the weak slices that nobody listed.

    The result has the tables discoveries, audit.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        score: A binary model's score; higher means positive. One or a list.
        prediction: A model's predicted class or number. One or a list.
        class_scores: A column for each class, such as p_{class}, or one column of lists. One or a
            list.
        value: A model's own result on each row: a number, or true and false. One or a list.
        lower_is_better: Less of --value is better.
        classes: The classes of a multiclass task.
        task: binary, multiclass or regression. By default the labels and the metrics tell.
        threshold: Positive when the score is at least X. Scores within [0, 1] default to 0.5. One
            or a list.
        thresholds_from: Apply the thresholds that a run of `thresholds` chose.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        metric: A metric to compute in place of the default set. One or a list.
        search: A column to search; unless given, each that no other option names. One or a list.
        where: Keep the rows that match.
        count: How many identical rows each row stands for.
        weight: Sampling weight: changes the estimate, never the sample size.
        missing_score: drop rows with no score, or rank them lowest.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        seed: Seed of every random draw.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        baseline: Compare every other model with this one.
        labels: Labels that arrived later, joined on --id. One or a list.
        id: What identifies a row.
        listed: Every id in --labels is a positive.
        unlisted: A row not in --labels is a negative.
        label_time: When each label became known. Reports that are still to come are estimated.
        blocked: Rows that production stopped, and so could get no label.
        time: When the row happened.
        since: Keep rows from this time on; 90d counts back from --as-of.
        until: Keep rows before this time.
        mature_after: Leave out rows younger than this, such as 30d.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        scheduler: Run on this Dask cluster, or on a `local` one.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
    """

def explain(
    log: Any = None,
    *,
    label: str | None = None,
    score: str | Sequence[str] | None = (),
    prediction: str | Sequence[str] | None = (),
    class_scores: str | Sequence[str] | None = (),
    value: str | Sequence[str] | None = (),
    lower_is_better: bool | None = False,
    classes: str | Sequence[_Value] | None = (),
    task: str | None = None,
    threshold: _Value | Sequence[_Value] | Mapping[str, _Value] | None = (),
    thresholds_from: Any = None,
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    metric: str | Sequence[str] | None = (),
    gain: str | Sequence[str] | Mapping[str, _Value] | None = (),
    loss: str | Sequence[str] | Mapping[str, _Value] | None = (),
    search: str | Sequence[str] | None = (),
    against: str | None = None,
    where: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    amount: str | None = None,
    profit: str | Sequence[str] | Mapping[str, _Value] | None = (),
    missing_score: str | None = None,
    resamples: SupportsIndex | None = 1000,
    confidence: SupportsFloat | None = 0.95,
    seed: SupportsIndex | None = 0,
    cluster: str | None = None,
    labels: _Path | Sequence[_Path] | None = (),
    id: str | None = None,
    listed: str | None = None,
    unlisted: str | None = None,
    label_time: str | None = None,
    blocked: str | None = None,
    time: str | None = None,
    since: _Value | None = None,
    until: _Value | None = None,
    mature_after: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    scheduler: Any = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
    at: _Value | None = None,
) -> Result:
    """Say why a metric moved: the model, or the traffic.

    The result has the tables explanation, contributions, audit.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        score: A binary model's score; higher means positive. One or a list.
        prediction: A model's predicted class or number. One or a list.
        class_scores: A column for each class, such as p_{class}, or one column of lists. One or a
            list.
        value: A model's own result on each row: a number, or true and false. One or a list.
        lower_is_better: Less of --value is better.
        classes: The classes of a multiclass task.
        task: binary, multiclass or regression. By default the labels and the metrics tell.
        threshold: Positive when the score is at least X. Scores within [0, 1] default to 0.5. One
            or a list.
        thresholds_from: Apply the thresholds that a run of `thresholds` chose.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        metric: A metric to compute in place of the default set. One or a list.
        gain: Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg(). One or
            a list.
        loss: Define a metric of which less is better. One or a list.
        search: A column to search; unless given, each that no other option names. One or a list.
        against: Compare with the rows that have this value, or each slice with all other rows.
        where: Keep the rows that match.
        count: How many identical rows each row stands for.
        weight: Sampling weight: changes the estimate, never the sample size.
        amount: Money at stake, for amount_recall.
        profit: What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL. One or a list.
        missing_score: drop rows with no score, or rank them lowest.
        resamples: Bootstrap resamples; 0 turns them off.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        seed: Seed of every random draw.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        labels: Labels that arrived later, joined on --id. One or a list.
        id: What identifies a row.
        listed: Every id in --labels is a positive.
        unlisted: A row not in --labels is a negative.
        label_time: When each label became known. Reports that are still to come are estimated.
        blocked: Rows that production stopped, and so could get no label.
        time: When the row happened.
        since: Keep rows from this time on; 90d counts back from --as-of.
        until: Keep rows before this time.
        mature_after: Leave out rows younger than this, such as 30d.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        scheduler: Run on this Dask cluster, or on a `local` one.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
        at: Compare the rows from this time on with those before.
    """

def thresholds(
    log: Any = None,
    *,
    label: str | None = None,
    score: str | Sequence[str] | None = (),
    classes: str | Sequence[_Value] | None = (),
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    gain: str | Sequence[str] | Mapping[str, _Value] | None = (),
    loss: str | Sequence[str] | Mapping[str, _Value] | None = (),
    by: str | Sequence[str | Sequence[str]] | None = (),
    max_slices: SupportsIndex | None = 100000,
    where: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    amount: str | None = None,
    profit: str | Sequence[str] | Mapping[str, _Value] | None = (),
    missing_score: str | None = None,
    resamples: SupportsIndex | None = 1000,
    confidence: SupportsFloat | None = 0.95,
    seed: SupportsIndex | None = 0,
    stratify: bool | None = False,
    cluster: str | None = None,
    labels: _Path | Sequence[_Path] | None = (),
    id: str | None = None,
    entity: str | None = None,
    listed: str | None = None,
    unlisted: str | None = None,
    label_time: str | None = None,
    blocked: str | None = None,
    time: str | None = None,
    since: _Value | None = None,
    until: _Value | None = None,
    mature_after: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    scheduler: Any = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
    maximize: str | None = None,
    minimize: str | None = None,
    subject_to: str | Sequence[str] | None = (),
) -> Result:
    """Choose an operating point.

    The result has the tables thresholds, sweep, audit.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        score: A binary model's score; higher means positive. One or a list.
        classes: The classes of a multiclass task.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        gain: Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg(). One or
            a list.
        loss: Define a metric of which less is better. One or a list.
        by: Also slice by this. COL:hour, :day, :week and :month bucket a time. COL:10/100 and
            COL:q4 cut numbers into bins. One or a list.
        max_slices: Refuse more slices than this.
        where: Keep the rows that match.
        count: How many identical rows each row stands for.
        weight: Sampling weight: changes the estimate, never the sample size.
        amount: Money at stake, for amount_recall.
        profit: What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL. One or a list.
        missing_score: drop rows with no score, or rank them lowest.
        resamples: Bootstrap resamples; 0 turns them off.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        seed: Seed of every random draw.
        stratify: Draw within each class.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        labels: Labels that arrived later, joined on --id. One or a list.
        id: What identifies a row.
        entity: The rows of one card or user become one row.
        listed: Every id in --labels is a positive.
        unlisted: A row not in --labels is a negative.
        label_time: When each label became known. Reports that are still to come are estimated.
        blocked: Rows that production stopped, and so could get no label.
        time: When the row happened.
        since: Keep rows from this time on; 90d counts back from --as-of.
        until: Keep rows before this time.
        mature_after: Leave out rows younger than this, such as 30d.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        scheduler: Run on this Dask cluster, or on a `local` one.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
        maximize: The metric to make highest.
        minimize: The metric to make lowest.
        subject_to: A rule to meet, such as 'fpr<=0.001'. One or a list.
    """

def folds(
    log: Any = None,
    *,
    label: str | None = None,
    score: str | Sequence[str] | None = (),
    prediction: str | Sequence[str] | None = (),
    class_scores: str | Sequence[str] | None = (),
    classes: str | Sequence[_Value] | None = (),
    task: str | None = None,
    threshold: _Value | Sequence[_Value] | Mapping[str, _Value] | None = (),
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    metric: str | Sequence[str] | None = (),
    gain: str | Sequence[str] | Mapping[str, _Value] | None = (),
    loss: str | Sequence[str] | Mapping[str, _Value] | None = (),
    by: str | Sequence[str | Sequence[str]] | None = (),
    max_slices: SupportsIndex | None = 100000,
    where: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    amount: str | None = None,
    profit: str | Sequence[str] | Mapping[str, _Value] | None = (),
    missing_score: str | None = None,
    confidence: SupportsFloat | None = 0.95,
    seed: SupportsIndex | None = 0,
    cluster: str | None = None,
    baseline: str | None = None,
    test: str | None = "auto",
    labels: _Path | Sequence[_Path] | None = (),
    id: str | None = None,
    repeat: str | None = None,
    listed: str | None = None,
    unlisted: str | None = None,
    label_time: str | None = None,
    blocked: str | None = None,
    time: str | None = None,
    since: _Value | None = None,
    until: _Value | None = None,
    mature_after: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    scheduler: Any = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
    fold: str | None = None,
    role: str | None = None,
    test_fraction: SupportsFloat | None = None,
) -> Result:
    """Summarise and compare cross-validated predictions.

    The result has the tables folds, summary, audit. On request also comparison.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        score: A binary model's score; higher means positive. One or a list.
        prediction: A model's predicted class or number. One or a list.
        class_scores: A column for each class, such as p_{class}, or one column of lists. One or a
            list.
        classes: The classes of a multiclass task.
        task: binary, multiclass or regression. By default the labels and the metrics tell.
        threshold: Positive when the score is at least X. Scores within [0, 1] default to 0.5. One
            or a list.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        metric: A metric to compute in place of the default set. One or a list.
        gain: Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg(). One or
            a list.
        loss: Define a metric of which less is better. One or a list.
        by: Also slice by this. COL:hour, :day, :week and :month bucket a time. COL:10/100 and
            COL:q4 cut numbers into bins. One or a list.
        max_slices: Refuse more slices than this.
        where: Keep the rows that match.
        count: How many identical rows each row stands for.
        weight: Sampling weight: changes the estimate, never the sample size.
        amount: Money at stake, for amount_recall.
        profit: What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL. One or a list.
        missing_score: drop rows with no score, or rank them lowest.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        seed: Seed of every random draw.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        baseline: Compare every other model with this one.
        test: auto, corrected_t, 5x2_f or 5x2_t.
        labels: Labels that arrived later, joined on --id. One or a list.
        id: What identifies a row.
        repeat: The repeat of the split that the row belongs to.
        listed: Every id in --labels is a positive.
        unlisted: A row not in --labels is a negative.
        label_time: When each label became known. Reports that are still to come are estimated.
        blocked: Rows that production stopped, and so could get no label.
        time: When the row happened.
        since: Keep rows from this time on; 90d counts back from --as-of.
        until: Keep rows before this time.
        mature_after: Leave out rows younger than this, such as 30d.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        scheduler: Run on this Dask cluster, or on a `local` one.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
        fold: The fold in which the row was tested.
        role: test, apparent, train or validation.
        test_fraction: The share tested in repeated holdout.
    """

def split(
    log: Any = None,
    *,
    label: str | None = None,
    seed: SupportsIndex | None = 0,
    stratify: bool | None = False,
    cluster: str | None = None,
    id: str | None = None,
    time: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    threads: SupportsIndex | None = None,
    config: _Path | None = None,
    out: _Path | None = None,
    scheme: str | None = "kfold",
    k: SupportsIndex | None = None,
    repeats: SupportsIndex | None = None,
    fractions: str | Sequence[SupportsFloat] | None = (),
    gap: _Value | None = None,
) -> Result:
    """Assign rows to training, validation and test sets.

    The result has the tables splits.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        label: The truth.
        seed: Seed of every random draw.
        stratify: Draw within each class.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        id: What identifies a row.
        time: When the row happened.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        threads: Threads to use; every core unless given.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        scheme: holdout, kfold, kx2, loo, bootstrap or time.
        k: Folds, or for kx2 repeats; 5 unless given.
        repeats: How often to split anew.
        fractions: Holdout shares: train, (validation,) test.
        gap: With --scheme time, a span before each fold to keep out of training.
    """

def rank(
    log: Any = None,
    *,
    value: str | Sequence[str] | None = (),
    lower_is_better: bool | None = False,
    where: str | None = None,
    confidence: SupportsFloat | None = 0.95,
    baseline: str | None = None,
    as_of: date | str | None = None,
    timezone: str | None = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    model_column: str | None = None,
    threads: SupportsIndex | None = None,
    config: _Path | None = None,
    out: _Path | None = None,
    report: bool | None = False,
    dataset: str | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
) -> Result:
    """Rank methods over many data sets.

    The result has the tables ranks.
    Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

    Args:
        log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
            Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default.
        value: A model's own result on each row: a number, or true and false. One or a list.
        lower_is_better: Less of --value is better.
        where: Keep the rows that match.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        baseline: Compare every other model with this one.
        as_of: The day of the run; today unless given.
        timezone: Where days begin and end.
        date_format: How times in text are written, such as %d/%m/%Y.
        encoding: The encoding of text files, such as cp1250.
        model_column: The column that names the model of each row.
        threads: Threads to use; every core unless given.
        config: A TOML file of options. Flags win over it.
        out: Write the tables here. {as_of} becomes the date.
        report: Also write report.html into --out.
        dataset: The data set on which a value was measured.
        maximize: The column or metric of which more is better.
        minimize: The column or metric of which less is better.
    """

def interval(
    metric: str,
    y_true: Any,
    y_score: Any = None,
    *,
    weight: Any = None,
    cluster: Any = None,
    count: Any = None,
    amount: Any = None,
    task: str | None = None,
    classes: str | Sequence[_Value] | None = (),
    threshold: _Value | Sequence[_Value] | Mapping[str, _Value] | None = (),
    positive: _Value | Sequence[_Value] | None = (),
    negative: _Value | Sequence[_Value] | None = (),
    missing_score: str | None = None,
    profit: str | Sequence[str] | Mapping[str, _Value] | None = (),
    gain: str | Sequence[str] | Mapping[str, _Value] | None = (),
    loss: str | Sequence[str] | Mapping[str, _Value] | None = (),
    resamples: SupportsIndex | None = 1000,
    confidence: SupportsFloat | None = 0.95,
    interval: str | None = "auto",
    stratify: bool | None = False,
    seed: SupportsIndex | None = 0,
    threads: SupportsIndex | None = None,
) -> Interval:
    """Return one metric of two arrays, with the interval that `evaluate` would give it.

    Args:
        metric: A name such as "roc_auc" or "recall@fpr=0.01".
        y_true: The truth. Arrays are matched by position, never by a pandas index.
        y_score: Scores, predicted classes or numbers, or a column of probabilities for each class.
            A metric of values, such as "mean", takes only one array.
        weight: Sampling weight: changes the estimate, never the sample size.
        cluster: Rows that share this card, user or shop stay together; or COL:day.
        count: How many identical rows each row stands for.
        amount: Money at stake, for amount_recall.
        task: binary, multiclass or regression. By default the labels and the metrics tell.
        classes: The classes of a multiclass task.
        threshold: Positive when the score is at least X. Scores within [0, 1] default to 0.5. One
            or a list.
        positive: A label that counts as positive. One or a list.
        negative: A label that counts as negative. One or a list.
        missing_score: drop rows with no score, or rank them lowest.
        profit: What tp, fp, fn, tn or ACTUAL->PREDICTED earns: a number or SQL. One or a list.
        gain: Define a metric of which more is better, from tp, fp, fn, tn, sum() and avg(). One or
            a list.
        loss: Define a metric of which less is better. One or a list.
        resamples: Bootstrap resamples; 0 turns them off.
        confidence: The intervals' level. Also how sure thresholds must be of its rules.
        interval: auto, percentile, basic, bca, wilson or delong.
        stratify: Draw within each class.
        seed: Seed of every random draw.
        threads: Threads to use; every core unless given.
    """
