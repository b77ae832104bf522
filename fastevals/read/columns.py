"""What a run asks of a column, and which stored column a name means."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from fastevals.errors import InputError, suggest

Role = Literal["class", "number", "key", "time", "sql", "id"]
BUCKETS = ("hour", "day", "week", "month")
MOST_BINS = 100
MODEL_OPTIONS = ("score", "prediction", "class_scores", "value")  # those that name a model's column


@dataclass(frozen=True)
class Column:
    name: str  # the user's, or for the role "sql" an expression
    role: Role
    option: str  # the option that named it, for messages
    cut: str | None = None  # of a key, as typed: day, 10/100 or q4
    edges: tuple[float, ...] | None = None  # of its bins
    of: tuple[str, ...] = ()  # the classes whose score to take, if it holds lists
    among: tuple[str, ...] = ()  # the classes of those lists, in order
    model: str | None = None  # in a long log, whose rows hold it

    @property
    def source(self) -> tuple[str, str]:
        """The column's name and its option, as a catalog takes them."""
        return self.name, self.option

    @property
    def bucket(self) -> str | None:
        return self.cut if self.cut in BUCKETS else None

    @property
    def as_typed(self) -> str:
        return f"{self.name}:{self.cut}" if self.cut else self.name

    @property
    def title(self) -> str:
        suffix = self.cut if self.cut in (None, *BUCKETS) else "bin"
        return f"by_{self.name}_{suffix}" if suffix else f"by_{self.name}"


def match(name: str, names: Collection[str]) -> str | None:
    """Return the stored name, or else the only one that differs from it just in case or spaces."""
    if name in names:
        return name
    alike = [each for each in names if folded(each) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def parse_slicing(text: str, names: Collection[str]) -> list[Column]:
    """Return the keys of one --by. A column that is really called `a,b` or `a:day` wins."""
    if match(text, names) is not None:
        return [Column(text, "key", "by")]
    if re.search(r":-?[\d.]+(,\s*-?[\d.]+)+$", text) and match(text.split(",")[-1], names) is None:
        raise InputError(f"--by {text}: write the edges of bins with slashes, as in amount:10/100.")
    texts = (each if each in names else each.strip() for each in text.split(","))
    return list(dict.fromkeys(parse_key(each, names, "by") for each in texts))


def parse_key(text: str, names: Collection[str], option: str) -> Column:
    """Parse one key: COL, COL:day, COL:10/100 or COL:q4."""
    name, colon, cut = text.rpartition(":")
    if not colon or match(text, names) is not None:
        return Column(text, "key", option)
    if cut in BUCKETS or (re.fullmatch(r"q\d{1,4}", cut) and 2 <= int(cut[1:]) <= MOST_BINS):
        return Column(name, "key", option, cut)
    with suppress(ValueError):
        edges = tuple(map(float, cut.split("/")))
        if all(low < high for low, high in pairwise([-math.inf, *edges, math.inf])):
            return Column(name, "key", option, cut, edges)
    if match(name, names) is None:
        return Column(text, "key", option)
    raise InputError(
        f"--{option} {text}: there is no bucket {cut!r}. {suggest(cut, BUCKETS, 'buckets')} For "
        f"numbers give rising edges, as in {name}:10/100, or quantiles, from q2 to q{MOST_BINS}."
    )
