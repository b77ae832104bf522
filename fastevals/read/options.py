"""The options that say how a log is read. `Options.narrow` fills them by name."""

from dataclasses import dataclass
from datetime import date

Texts = tuple[str, ...]


@dataclass(frozen=True)
class ReadOptions:
    where: str | None = None
    time: str | None = None
    since: str | None = None
    until: str | None = None
    mature_after: str | None = None
    as_of: date | None = None
    timezone: str = "UTC"
    date_format: str | None = None
    encoding: str | None = None
    labels: Texts = ()
    id: str | None = None
    model_column: str | None = None
    listed: str | None = None
    unlisted: str | None = None
    label_time: str | None = None
    blocked: str | None = None
    # Columns that help to find a header.
    label: str | None = None
    score: Texts = ()
    prediction: Texts = ()
    value: Texts = ()
    # Classes that are never taken for missing values.
    classes: Texts = ()
    class_scores: Texts = ()
    positive: Texts = ()
    negative: Texts = ()
    # It lets rows share an id.
    cluster: str | None = None
