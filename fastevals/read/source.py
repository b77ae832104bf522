"""A log that is found and opened, before its columns are chosen."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any

import polars as pl

from fastevals.errors import InputError, Note
from fastevals.read.bins import quantile_edges
from fastevals.read.catalog import Catalog, Located, open_catalog
from fastevals.read.classes import POSITIVE, meanings
from fastevals.read.column_types import ColumnType, WholeColumn
from fastevals.read.columns import MODEL_OPTIONS, Column, match, parse_key, parse_slicing
from fastevals.read.fragments import about
from fastevals.read.keys import WHOLE_KEY
from fastevals.read.label_files import read_labels, with_own_labels
from fastevals.read.label_join import Joins, join_labels
from fastevals.read.late_labels import ID, LABEL, LabelTime, Unknown
from fastevals.read.log import Log, parts_of
from fastevals.read.long_logs import MODEL, long_columns, models_in, widened
from fastevals.read.numbers import NUMBER_LIKE
from fastevals.read.options import ReadOptions
from fastevals.read.projection import Projection, type_of
from fastevals.read.repeated_ids import RESTARTING_KEYS, sample_ids, without_copies
from fastevals.read.selection import Selection, Window, day_after
from fastevals.read.sql import Sql
from fastevals.read.strings import MISSING, as_text
from fastevals.read.times import INSTANT, Calendar
from fastevals.read.vectors import as_lists, classes_in, is_vector
from fastevals.runtime.runner import Runner, Threads, check_not_forked

_MOST_SPELLINGS = 5000


class Source:
    """Opens a path, glob, folder or s3:// URL, a list of them, or a frame in memory."""

    def __init__(self, log: Any, options: ReadOptions, runner: Runner | None = None) -> None:
        check_not_forked()
        self._given, self._options, self._runner = log, options, runner or Threads()
        self._calendar = Calendar(options.timezone, options.date_format)
        self._selection = Selection.of(options, self._calendar)
        self._catalog = open_catalog(log, options, self._selection)
        self._joins: Joins = {}
        self._types: dict[Column, ColumnType] = {}

    @property
    def name(self) -> str:
        return self._catalog.name

    @property
    def names(self) -> list[str]:
        """The log's own columns, with partitions and the fields of structs."""
        return self._catalog.names

    @property
    def window(self) -> Window | None:
        return self._selection.window if self._selection else None

    def holds_day(self, days: pl.Expr) -> pl.Expr:
        """Return whether the window holds a part of each day, counted from 1970."""
        ends = [None, None] if not self.window else [self.window.since, self.window.until]
        first, last = self._calendar.buckets(pl.Series(ends, dtype=INSTANT), "day").cast(pl.Int32)
        return (pl.lit(True) if first is None else days >= first) & (last is None or days <= last)

    def with_options(self, **changes: Any) -> "Source":
        """Return the same log in another window of time."""
        options = replace(self._options, **changes)
        if self._catalog.is_pruned:
            return Source(self._given, options, self._runner)
        source = copy(self)
        source._options, source._selection = options, Selection.of(options, self._calendar)
        return source

    def of_frame(self, frame: pl.DataFrame) -> "Source":
        """Return a log of other rows, in this one's time zone."""
        return Source(frame, ReadOptions(timezone=self._options.timezone))

    def columns_of(self, formula: Column) -> list[str]:
        """Return the names that a column of SQL reads."""
        return list(Sql.parse(formula.name, formula.option, self._calendar).columns)

    def slicing(self, text: str) -> list[Column]:
        return parse_slicing(text, self._all_names)

    def models(self) -> list[str]:
        """Return the values of --model-column."""
        if not self._options.model_column:
            return []
        return models_in(self._log({MODEL: self._long_keys()[MODEL]}))

    def column(self, name: str, option: str) -> WholeColumn:
        return self._catalog_of(name).column(name, option)

    def classes_in(self, name: str, option: str) -> list[str]:
        """Return the classes in a column of lists, as its first rows show them.

        A column of any other type has none.
        """
        for values in self._catalog.values(name, option):
            if len(first := values.drop_nulls().head(1000)):
                with about(self.name, option, name):
                    return classes_in(as_lists(first)) if is_vector(first) else []
        return []

    def label_classes(self) -> Iterator[set[str | None]]:
        """Yield the classes in each batch's labels, whatever rows the options leave out."""
        if (label := self._options.label) and not self._options.listed:
            for values in (self._labels or self._catalog).values(label, "label"):
                with about(self.name, "label", label):
                    yield set(meanings(values.unique().head(_MOST_SPELLINGS)))

    def has_numbers(self, name: str) -> bool:
        return any(
            values.dtype.is_numeric()
            or (
                values.dtype == pl.String
                and values.str.strip_chars().str.contains(NUMBER_LIKE).any()
            )
            for values in self._catalog.values(name, "class_scores")
        )

    def kept(self, columns: Mapping[str, Column]) -> Iterator[pl.DataFrame]:
        """Yield these columns of the kept rows, for a look before the run's columns are chosen."""
        return self._log(columns).kept(list(columns))

    def select(self, columns: Mapping[str, Column]) -> Log:
        """Return the log with these columns, under the caller's own names for them."""
        columns = {name: self._with_details(column, columns) for name, column in columns.items()}
        if any(column.model for column in columns.values()):
            if any(column.name == self._options.model_column for column in columns.values()):
                raise InputError("The column of --model-column is no slice. Use it nowhere else.")
            own = long_columns(columns) | self._long_keys()
            return widened(self._log(own), columns, lambda: self._refuse_attempts(own))
        options = self._options
        # Rows of one cluster may be equal without being copies.
        has_row_ids = options.id and options.cluster != options.id
        has_models = any(column.option in MODEL_OPTIONS for column in columns.values())
        # Only a label can be immature.
        return self._log(columns, LABEL in columns, checks_ids=bool(has_row_ids and has_models))

    @cached_property
    def _labels(self) -> Catalog | None:
        return open_catalog(self._options.labels, self._options) if self._options.labels else None

    @property
    def _all_names(self) -> list[str]:
        return self.names + (self._labels.names if self._labels else [])

    def _catalog_of(self, name: str) -> Catalog:
        """Return the log's catalog, unless only --labels has the column."""
        is_late = self._labels and self._labels.has(name) and not self._catalog.has(name)
        return self._labels if self._labels and is_late else self._catalog

    def _long_keys(self) -> dict[str, Column]:
        id, model = self._options.id, self._options.model_column or ""
        if not id:
            raise InputError("--model-column needs --id, the column that pairs the models' rows.")
        return {ID: Column(id, "key", "id"), MODEL: Column(model, "key", "model_column")}

    def _with_details(self, column: Column, columns: Mapping[str, Column]) -> Column:
        """Complete a column with a score's class, a cluster's bucket, or the edges of quantiles."""
        if column.option == "score":
            positives = self._options.positive or (POSITIVE,)
            return replace(column, of=positives, among=self._options.classes)
        if column.option in ("cluster", "per") and not column.cut:
            column = parse_key(column.name, self._all_names, column.option)
        if column.cut and column.cut.startswith("q") and column.edges is None:
            read = {"value": Column(column.name, "number", column.option)}
            read |= {each.option: each for each in columns.values() if each.option == "count"}
            batches = self.kept(read)
            found = ((batch["value"], batch.get_column("count", default=None)) for batch in batches)
            return replace(column, edges=tuple(quantile_edges(found, int(column.cut[1:]))))
        return column

    def _log(
        self, columns: Mapping[str, Column], matures: bool = True, checks_ids: bool = False
    ) -> Log:
        id = self._options.id or ""
        columns = {**columns, ID: Column(id, "key", "id")} if checks_ids else columns
        catalog, projection = self._catalog, self._projection(columns, matures)
        catalogs = [catalog, self._labels] if self._labels else [catalog]
        files = self._labels and read_labels(self._labels, catalog, projection, self._options)
        if files:
            projection = replace(
                projection,
                columns={**columns, ID: Column(id, "id", "id")},
                types={**projection.types, ID: ColumnType(files.log_id_type, self._calendar)},
                late=files.late,
            )
        located = catalog.locate(projection.needs(projection.columns))
        untyped_keys = [
            name
            for name, column in columns.items()
            if column.role == "key" and name != ID and self.column(*column.source).is_untyped
        ]
        if len(located) > 1 and not files:
            projection = _with_whole_keys(projection, located, untyped_keys)
        log = Log(
            catalog.name,
            parts_of(with_own_labels(located, projection.late), projection),
            [fragment for each in catalogs for fragment in each.fragments],
            [Note(text, kind="log") for each in catalogs for text in each.notes],
            projection,
            has_untyped_keys=bool(untyped_keys),
            is_pruned=catalog.is_pruned,
            catalog=catalog,
        )
        if files:
            log, has_repeats = join_labels(log, files, self._runner, self._joins)
        else:
            has_repeats = checks_ids and sample_ids(log, self._runner).has_repeats
        return self._without_copies(log) if checks_ids and has_repeats else log

    def _refuse_attempts(self, columns: Mapping[str, Column]) -> None:
        """Refuse several results for one id, and name the column that tells them apart."""
        if not any(column.option == "value" for column in columns.values()):
            return
        options = ("id", "model_column", *RESTARTING_KEYS)
        keys = {name: each for name, each in columns.items() if each.option in options}
        taken = {match(each.name, self.names) for each in columns.values()}

        def repeats(more: Mapping[str, Column]) -> bool:
            return bool(pl.concat(self.kept({**keys, **more})).is_duplicated().any())

        for name in [name for name in self.names if name not in taken] if repeats({}) else ():
            with suppress(InputError):  # a list is no key
                if repeats({"other": Column(name, "key", "repeat")}):
                    continue
                break
        else:
            return
        raise InputError(
            f"{self.name}: {self._options.id!r} repeats, and {name!r} tells its rows apart. If "
            f"they are attempts at one item, give --repeat {name}. If they are different items, "
            f"give --by {name} or --macro {name}. Or keep one of them with --where."
        )

    def _without_copies(self, log: Log) -> Log:
        if not self._options.cluster:
            self._refuse_attempts(log.projection.columns)
        # Entries are joined on the id alone, so a key that they have too cannot restart the ids.
        keys = [
            name
            for name, column in log.projection.columns.items()
            if column.option in RESTARTING_KEYS
            and not (self._labels and self._labels.has(column.name))
        ]
        return without_copies(log, self._runner, keys, may_differ=bool(self._options.cluster))

    def _projection(self, columns: Mapping[str, Column], matures: bool) -> Projection:
        options = self._options
        formulas = {
            name: self._typed(Sql.parse(column.name, column.option, self._calendar))
            for name, column in columns.items()
            if column.role == "sql"
        }
        scored = {column.name for column in columns.values() if column.option == "class_scores"}
        declared = frozenset(options.classes + options.positive + options.negative) | {
            word
            for word in MISSING
            for p in options.class_scores
            if p.replace("{class}", word) in scored
        }
        selection = self._selection
        if options.mature_after and not matures:
            selection = Selection.of(replace(options, mature_after=None), self._calendar)
        selection = selection and replace(selection, where=self._where)
        if selection and selection.window:
            times = self._type_of(Column(selection.time, "time", "time"))
            selection = replace(selection, calendar=times.calendar)
        types = {
            name: self._type_of(column)
            for name, column in columns.items()
            if column.role not in ("class", "sql")
        }
        return Projection(
            dict(columns),
            self._calendar,
            declared,
            types,
            options.classes,
            formulas,
            selection,
            self._unknown if LABEL in columns else Unknown(),
        )

    @cached_property
    def _unknown(self) -> Unknown:
        options, time = self._options, None
        if options.label_time:
            calendar = self._type_of(Column(options.label_time, "time", "label_time")).calendar
            tomorrow = pl.Series([day_after(options.as_of or date.today())])
            time = LabelTime(options.label_time, calendar, self._calendar.instants(tomorrow).item())
        if not options.blocked:
            return Unknown(time)
        return Unknown(time, self._typed(Sql.parse(options.blocked, "blocked", self._calendar)))

    def _type_of(self, column: Column) -> ColumnType:
        if column not in self._types:
            with about(self.name, column.option, column.name):
                self._types[column] = type_of(column, self.column(*column.source), self._calendar)
        return self._types[column]

    @cached_property
    def _where(self) -> Sql | None:
        where = self._selection.where if self._selection else None
        return where and self._typed(where)

    def _typed(self, sql: Sql) -> Sql:
        sql.check_constants(self._all_names)
        return sql.typed({n: self.column(n, sql.option) for n in sql.columns})


def _with_whole_keys(projection: Projection, located: Located, names: list[str]) -> Projection:
    """Read 7.0 as 7 in keys that some files write each way, as pandas does once one is missing."""
    plain, types = replace(projection, selection=None), dict(projection.types)
    for name in (n for n in names if types[n].dtype == pl.String and not plain.columns[n].cut):
        seen = pl.Series(dtype=pl.String)
        for batch in (
            b for part in parts_of(located, plain) for b in islice(part.batches([name]), 1)
        ):
            seen = pl.concat([seen, as_text(batch[name]).drop_nulls()]).unique()
            if not seen.str.contains(WHOLE_KEY).all():
                break
        else:
            has_twins = seen.str.strip_suffix(".0").is_duplicated().any()
            types[name] = replace(types[name], strips_zero=has_twins)
    return replace(projection, types=types)
