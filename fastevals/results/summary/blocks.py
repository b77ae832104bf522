"""The parts of a summary. They hold plain text, which whoever draws them must escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "good", "bad", "doubt", "faint"]


@dataclass(frozen=True)
class Text:
    """A line, or a table's cell. `aside` follows it in a lesser voice, as an interval does."""

    text: str
    aside: str = ""
    tone: Tone = ""
    is_count: bool = False  # lines up on the right
    shade: float = 0  # from 0 to 1, for a heat map


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]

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
    """A line that owns up to what a bounded list leaves out."""
    return [remark(f"{total - shown:,} more are in the {table} table.")] if total > shown else []
