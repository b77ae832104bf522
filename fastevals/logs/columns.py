"""What a run asks of a column, and which stored column a name means."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from fastevals.errors import InputError, suggest

Role = Literal["class", "number", "key", "time", "sql", "id"]
BUCKETS = ("hour", "day", "week", "month")


@dataclass(frozen=True)
class Column:
    name: str  # the user's, or for the role "sql" an expression
    role: Role
    option: str  # the option that named it, for messages
    bucket: str | None = None

    @property
    def source(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        return f"by_{self.name}_{self.bucket}" if self.bucket else f"by_{self.name}"


def match(name: str, names: Collection[str]) -> str | None:
    """The stored name, or else the only one that differs from it just in case or spaces."""
    if name in names:
        return name
    alike = [each for each in names if folded(each) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def parse_slicing(text: str, names: Collection[str]) -> list[Column]:
    """The keys of one --by. A column that is really called `a,b` or `a:day` wins."""
    if match(text, names) is not None:
        return [Column(text, "key", "by")]
    keys = [_key(each if each in names else each.strip(), names) for each in text.split(",")]
    return list(dict.fromkeys(keys))


def _key(text: str, names: Collection[str]) -> Column:
    name, colon, bucket = text.rpartition(":")
    if not colon or match(text, names) is not None:
        return Column(text, "key", "by")
    if bucket in BUCKETS:
        return Column(name, "key", "by", bucket)
    if match(name, names) is not None:
        hint = suggest(bucket, BUCKETS, "buckets")
        raise InputError(f"--by {text}: there is no bucket {bucket!r}. {hint}")
    return Column(text, "key", "by")
