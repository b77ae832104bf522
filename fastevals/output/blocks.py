"""The parts of a summary. They hold plain text, which whoever draws them must escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "good", "bad", "doubt", "faint"]


VERDICT_TONES: dict[str, Tone] = {"fail": "bad", "inconclusive": "doubt", "pass": "good"}
PAGE = 15  # rows

SIDE_BY_SIDE = 3  # estimates that fit on a line


@dataclass(frozen=True)
class Text:
    """A line, or a table's cell. `aside` follows it in a lesser voice, as an interval does."""

    text: str
    aside: str = ""
    tone: Tone = ""
    is_count: bool = False  # lines up on the right
    shade: float = 0  # from 0 to 1, for a heat map
    is_best: bool = False  # of the models, or it cannot be told from the best


class Omission(Text):
    """A line that says what a shortened list leaves out."""


@dataclass(frozen=True)
class View:
    """Some columns of a table, with its rows in an order that `order` puts in words."""

    name: str
    order: str
    columns: Sequence[int]
    rows: Sequence[int]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]
    is_whole: bool = False  # read at a glance, so the page neither pages nor searches it
    views: Sequence[View] = ()  # for the page's reader to choose among

    @property
    def count_columns(self) -> list[bool]:
        return [any(row[i].is_count for row in self.rows) for i in range(len(self.header))]


Block = Text | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def count(number: int | None) -> Text:
    return Text("" if number is None else f"{number:,}", is_count=True)


def remark(text: str) -> Text:
    return Text(text, tone="faint")


def rest(total: int, shown: int, table: str) -> list[Text]:
    words = f"{total - shown:,} more {'is' if total - shown == 1 else 'are'} in the {table} table."
    return [Omission(words, tone="faint")] if total > shown else []
