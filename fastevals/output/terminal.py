"""A summary as lines of text, never wrapped or cut short."""

import unicodedata
from collections.abc import Iterator, Sequence

from fastevals.errors import printable
from fastevals.output.blocks import Section, Table, Text

_STYLES = {"title": "1", "faint": "2", "bad": "1;31", "good": "32", "doubt": "33"}
_GAP = "  "


def render(sections: Sequence[Section], colour: bool = False) -> str:
    pen = _Styler(_STYLES if colour else {})
    return "\n\n".join("\n".join(pen.section(section)) for section in sections)


class _Styler:
    def __init__(self, styles: dict[str, str]) -> None:
        self._styles = styles

    def section(self, section: Section) -> Iterator[str]:
        yield self._paint(section.title, "title")
        previous = None
        for block in section.blocks:
            if isinstance(previous, Table) and (isinstance(block, Table) or block.tone != "faint"):
                yield ""
            lines = self._table(block) if isinstance(block, Table) else self._column([block])
            yield from ((_GAP + line).rstrip() for line in lines)
            previous = block

    def _table(self, table: Table) -> list[str]:
        columns = [
            self._column([row[i] for row in table.rows], title, table.count_columns[i])
            for i, title in enumerate(table.header)
        ]
        return [_GAP.join(cells) for cells in zip(*columns, strict=True)]

    def _column(
        self, cells: list[Text], title: str | None = None, right: bool = False
    ) -> list[str]:
        """Return the cells at one width, with their asides lined up."""
        lead = max((_width(cell.text) for cell in cells if cell.aside), default=0)
        heading = [] if title is None else [Text(title, tone="faint")]
        drawn = [self._cell(cell, lead) for cell in (*heading, *cells)]
        full = max(width for _, width in drawn)
        return [" " * (full - w) + text if right else text + " " * (full - w) for text, w in drawn]

    def _cell(self, cell: Text, lead: int) -> tuple[str, int]:
        """Return the cell as drawn, and its width on the screen."""
        text, width = self._paint(cell.text, cell.tone), _width(cell.text)
        if not cell.aside:
            return text, width
        gap = " " * (lead - width + 1)
        return text + gap + self._paint(cell.aside, "faint"), lead + 1 + _width(cell.aside)

    def _paint(self, text: str, style: str) -> str:
        code = text and self._styles.get(style)
        return f"\x1b[{code}m{printable(text)}\x1b[0m" if code else printable(text)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in printable(text)
    )
