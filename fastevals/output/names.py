"""Finding rows in a run's tables, and naming their slices and metrics."""

import re
import shlex
from contextlib import suppress
from datetime import datetime
from typing import Any

import polars as pl

from fastevals.output.digits import percent
from fastevals.output.run import Run, confidence, option
from fastevals.output.statuses import Row

IS_OVERALL = pl.col("slicing") == "overall"

IS_WHOLE_LOG = IS_OVERALL & pl.col("class_label").is_null()


def distinct(table: pl.DataFrame, column: str) -> list[Any]:
    return table[column].unique(maintain_order=True).to_list()


def with_model_titles(run: Run) -> Run:
    """Return the run as a person reads it: a model of --class-scores p_{class} is called p_*."""
    patterns = option(run, "class_scores") or ()
    titles = {p: "class scores" if p == "{class}" else p.replace("{class}", "*") for p in patterns}
    if not titles:
        return run
    models = pl.col("^(model|baseline)$").replace(titles)
    tables = {name: table.with_columns(models) for name, table in run.tables.items()}

    def titled(fact: Any) -> Any:
        """Replace models' names in a fact, since facts are kept by model and name the baseline."""
        if isinstance(fact, dict):
            return {titled(key): titled(value) for key, value in fact.items()}
        return titles.get(fact, fact) if isinstance(fact, str) else fact

    return Run(tables, titled(run.metadata))


def with_intervals(title: str, run: Run, table: pl.DataFrame) -> str:
    if table["lower"].null_count() == table.height:
        return title
    return f"{title}, with {percent(confidence(run))} intervals"


def metric_name(row: Row) -> str:
    label = row["class_label"]
    return str(row["metric"]) if label is None else f"{row['metric']} of {label}"


def slice_name(run: Run, row: Row) -> str:
    """Name a row's slice by the keys that it has, as in `country=BR, channel=app`, or `overall`."""
    keys = run.metadata["slicings"].get(row["slicing"], {})
    return ", ".join(f"{k}={key_text(row[c])}" for k, c in keys.items() if c in row) or "overall"


def shell_word(text: str) -> str:
    """Return the text quoted for a shell, in double quotes where that reads more easily."""
    is_plain = "'" in text and not re.search(r'["$`\\!]', text)
    return f'"{text}"' if is_plain else shlex.quote(text)


def without_plain_quotes(sql: str) -> str:
    """Return SQL without the quotes around those column names that need none."""

    def unquoted(token: re.Match[str]) -> str:
        with suppress(pl.exceptions.PolarsError):
            if token[1] and pl.sql_expr(f"{token[1]} IS NULL").meta.eq(pl.col(token[1]).is_null()):
                return token[1]
        return token[0]

    return re.sub(r"""'[^']*'|"([A-Za-z_]\w*)"(?!")|"(?:[^"]|"")*\"""", unquoted, sql)


def key_text(key: Any) -> str:
    if key is None:
        return "(null)"
    if isinstance(key, datetime):
        exact = key.second or key.microsecond
        return key.isoformat(" ", "auto" if exact else "minutes").removesuffix("+00:00")
    text = str(key)
    return text if text and text == text.strip() else f'"{text}"'
