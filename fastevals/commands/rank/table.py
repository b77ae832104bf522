"""Reading a table of results as people keep it, for `rank`.

Long and wide tables both become the columns `dataset`, `model`, `value` and `fold`.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import polars as pl

from fastevals.errors import InputError, Note, counted, listing, quoted
from fastevals.metrics import Metric, metric_named
from fastevals.options import flag
from fastevals.read import REASON, Column, Source
from fastevals.read.columns import match
from fastevals.read.conversion import ConversionError
from fastevals.read.numbers import to_number
from fastevals.read.strings import is_blank

# Values, as the tables of papers write them.
_DEVIATION = r"\s*(?:\(?(?:±|\+/?-|\$?\\pm\$?).*|\([\d.,]+%?\))$"
_NO_RESULT = r"(?i)^(?:[\p{Pd}\u2212]+|\?|n\.a\.?)$"
_STARTS_AS_NUMBER = r"^\s*[+\-\u2212]?[.,]?\d+(?:[^\p{L}]|[eE][+-]?\d|$)"
_SUMMARY = (
    r"(?i)^\W*(?:(?:average|avg|mean|median|overall|total)\W*(?:rank|score|value|accuracy)?s?"
    r"|geo\w*\W*mean|std|wins|rank)\W*$"
)

# Names of columns, in lower case with _ between their words.
_SEED = re.compile(r"(\w+_)?(seed|random_state|run|rep|repeat|repetition|replicate|trial)(_id)?")
_FOLD = re.compile(r"(\w+_)?(fold|split|resample|item|doc)(_id)?")
_METRIC = re.compile(r"(\w+_)?(metric|measure|scorer|scoring)(_name)?")
_NO_METHOD = re.compile(
    r"(unnamed_\d+|column_\d+|index|id|n|size|year)?"
    r"|((n|num|no)_?)?(rows|samples|instances|examples|features|attributes|classes)"
    r"|\w+_(std|sd|se|sem|stdev|stderr|id)"
)
_MEASURES = {"time", "seconds", "runtime", "memory", "acc", "loss", "error", "train", "test"}


def known_metric(name: str) -> Metric | None:
    with suppress(InputError):
        return metric_named(name)
    return None


class ResultsTable:
    """Reads the rows that --where keeps, and collects the names of the files and the notes."""

    def __init__(self, source: Source) -> None:
        self._source, self.name = source, source.name
        self.inputs: list[str] = []
        self.notes: list[Note] = []

    def read(self, columns: Mapping[str, Column]) -> pl.DataFrame:
        """Read these columns: keys as text, and numbers as Float64."""
        log, noticed = self._source.select(columns), set[str]()
        names = list(columns)
        batches = [batch for part in log.parts for batch in part.batches(names, noticed)]
        log.check_unchanged()
        rows = pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame()
        self.inputs = list(log.inputs)
        self.notes = log.notes + log.notes_from(noticed)
        if REASON in rows.columns:
            self.notes.append(
                Note.remark(f"--where left out {counted(int((rows[REASON] > 0).sum()))}.")
            )
            rows = rows.filter(pl.col(REASON) == 0).drop(REASON)
        if rows.is_empty():
            raise InputError(f"{self.name} has no rows to rank. Check the path, and any --where.")
        # By way of its digits, a Float32 of 0.93 stays 0.93.
        numbers = [name for name, column in columns.items() if column.role == "number"]
        rows = rows.cast(pl.String).cast(dict.fromkeys(numbers, pl.Float64))
        for key in sorted({"dataset", "model"} & set(columns)):
            rows = rows.with_columns(pl.col(key).str.replace_all("\xa0", " ").str.strip_chars())
            if empty := int(is_blank(rows[key]).sum()):
                raise InputError(
                    f"{self.name}: {flag(columns[key].option)} {columns[key].name!r} is empty in "
                    f"{counted(empty)}. Fill or remove them."
                )
        return rows

    def long(self, dataset: str, model: str, value: Column) -> pl.DataFrame:
        """Read a table with a row for each data set and method."""
        keys = {
            "dataset": Column(dataset, "key", "dataset"),
            "model": Column(model, "key", "model_column"),
        }
        others = self._other_columns(dataset, model, value.name)
        rows = self._with_numbers(keys | others, {"value": value})
        return self._comparable(rows, others)

    def wide(self, dataset: str, goal: str) -> pl.DataFrame:
        """Read a table with a row for each data set and a column for each method."""
        key, others = {"dataset": Column(dataset, "key", "dataset")}, self._other_columns(dataset)
        text = self.read(key | others)
        methods = {
            alias: Column(column.name, "number", goal)
            for alias, column in others.items()
            if text[alias].str.contains(_STARTS_AS_NUMBER).any()
            and not any(p.fullmatch(_words(column.name)) for p in (_NO_METHOD, _SEED, _FOLD))
        }
        if len(methods) < 2:
            raise InputError(
                f"{self.name} has fewer than two columns of results. If one column names the "
                "methods, give it as --model-column."
            )
        others = {alias: column for alias, column in others.items() if alias not in methods}
        rows = self._with_numbers(key | others, methods)
        names = {alias: column.name for alias, column in methods.items()}
        self._check_methods(rows.select(*methods).rename(names))
        if others:
            unranked = listing(column.name for column in others.values())
            self.notes.append(Note.remark(f"These columns are not ranked as methods: {unranked}."))
        rows = rows.unpivot(list(methods), index=["dataset", *others], variable_name="model")
        return self._comparable(rows.with_columns(pl.col("model").replace(names)), others)

    def _other_columns(self, *named: str) -> dict[str, Column]:
        """Return the columns that no option names, under aliases that cannot clash with ours."""
        source = self._source
        taken = {match(name, source.names) for name in named}
        return {
            f"other {number}": Column(name, "key", "dataset")
            for number, name in enumerate(source.names)
            if name
            and name not in taken
            and not (dtype := source.column(name, "dataset").dtype).is_nested()
            and dtype not in (pl.Object, pl.Binary, pl.Duration)
        }

    def _with_numbers(self, keys: dict[str, Column], values: dict[str, Column]) -> pl.DataFrame:
        """Read keys and values, without the rows that sum up the data sets."""
        try:
            rows = self.read(keys | values)
        except InputError:  # the values may be written as in a paper
            rows = self.read(keys | {a: Column(c.name, "key", c.option) for a, c in values.items()})
        is_summary = rows["dataset"].str.contains(_SUMMARY)
        if is_summary.any():
            names = listing(rows["dataset"].filter(is_summary).unique(maintain_order=True))
            self.notes.append(
                Note.remark(f"Left out as summaries, which are no data sets: {names}.")
            )
        rows = rows.filter(~is_summary)
        if rows.is_empty():
            raise InputError(f"{self.name} has only summaries. Check --dataset, and any --where.")
        return rows.with_columns(self._numbers(rows[a], column) for a, column in values.items())

    def _numbers(self, values: pl.Series, column: Column) -> pl.Series:
        """Read `0.78 ± 0.01` as its mean, and a dash as a missing value."""
        if values.dtype != pl.String:
            return values
        text = values.str.strip_chars().str.replace(_DEVIATION, "").str.replace(_NO_RESULT, "")
        try:
            return to_number(text, None).alias(values.name)
        except ConversionError as error:
            raise InputError(f"{self.name}: {column.name!r} {error}") from None

    def _check_methods(self, values: pl.DataFrame) -> None:
        """Refuse columns of numbers that may be something other than one metric of each method."""
        way_out = "or give a table with a row for each data set and method, and --model-column."
        counts = [c.name for c in values if (c % 1 == 0).all() and (c > 1).any()]
        doubtful = counts if len(counts) < values.width else []
        doubtful += [n for n in values.columns if re.match(f"{_SUMMARY}|^best$", n)]
        if doubtful:
            raise InputError(
                f"{self.name}: {listing(doubtful)} may count or sum up something, and be no "
                f"method. Remove such columns, {way_out}"
            )
        by_measure = {
            measure: name
            for name in values.columns
            if (measure := frozenset(filter(_is_measure, _words(name).split("_"))))
        }
        if len(by_measure) > 1:
            raise InputError(
                f"{self.name}: {listing(by_measure.values())} seem to hold different metrics. "
                f"Keep the columns of one, {way_out}"
            )

    def _comparable(self, rows: pl.DataFrame, others: Mapping[str, Column]) -> pl.DataFrame:
        """Refuse rows that measure different things. Seeds and folds measure the same."""

        def replicates(pattern: re.Pattern[str]) -> list[str]:
            return [
                alias
                for alias, column in others.items()
                if pattern.fullmatch(_words(column.name))
                and rows[alias].str.contains(r"\d|^\s*$|^NA$|^-$").all()
                and rows[alias].n_unique() < rows.height  # an id for each row would hide the rest
            ]

        seeds, folds = replicates(_SEED), replicates(_FOLD)
        for alias, column in others.items():
            found = rows[alias].drop_nulls().unique(maintain_order=True)
            if len(found) > 1 and (_METRIC.fullmatch(_words(column.name)) or _are_metrics(found)):
                raise InputError(
                    f"{self.name}: {column.name!r} names different metrics, {listing(found)}, "
                    f"which cannot be averaged. Rank by one, as in "
                    f"{self._choice(column.name, found)}."
                )
            varies = pl.col(alias).n_unique().over("dataset", "model", *seeds, *folds) > 1
            # A setting's values come again and again. Times and other measurements seldom do.
            if 2 * len(found) <= rows.height and rows.select(varies.any()).item():
                raise InputError(
                    f"{self.name}: a method's rows on one data set differ in {column.name!r}, "
                    f"which holds {listing(found)}. Choose one, as in "
                    f"{self._choice(column.name, found)}. To average them, number them in a "
                    "column called 'seed', 'fold' or 'item'."
                )
        if not seeds and not folds:  # nothing says what the rows are, so all need as many
            fold = pl.int_range(pl.len()).over("dataset", "model").cast(pl.String)
        else:
            fold = pl.concat_str([pl.lit(""), *folds], separator=",", ignore_nulls=True)
        return rows.select("dataset", "model", "value", fold=fold)

    def _choice(self, column: str, values: Iterable[str]) -> str:
        """Return a --where that keeps one of the values: the test rows, if there are any."""
        value = min(values, key=lambda value: value.lower() != "test")
        name = column if column.isidentifier() else f'\\"{column}\\"'
        dtype = self._source.column(column, "where").dtype
        is_bare = dtype.is_numeric() or dtype == pl.Boolean
        return f'--where "{name} = {value if is_bare else quoted(value)}"'


def _words(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def _is_measure(word: str) -> bool:
    return word in _MEASURES or known_metric(word) is not None


def _are_metrics(names: pl.Series) -> bool:
    """Tell whether a column of few values names two or more metrics."""
    return len(names) <= 100 and sum(_is_metric(name) for name in names) > 1


def _is_metric(name: str) -> bool:
    return known_metric(name.removeprefix("neg_")) is not None
