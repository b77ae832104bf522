"""A summary as a fragment of HTML, with no dependency and no style sheet."""

import html
from collections.abc import Sequence

from fastevals.errors import printable
from fastevals.output.blocks import Block, Section, Text

# Readable on a light and on a dark background.
_STYLES = {
    "": "",
    "faint": "opacity:.65",
    "good": "color:#2a9158",
    "bad": "color:#d9453d;font-weight:600",
    "doubt": "color:#b87a00",
}
# The classes keep MathJax away from dollar signs in users' values.
_OPENING = '<div class="tex2jax_ignore mathjax_ignore">'


def render(sections: Sequence[Section]) -> str:
    parts = (
        f"<h4>{_escaped(section.title)}</h4>{''.join(map(_block, section.blocks))}"
        for section in sections
    )
    return f"{_OPENING}{''.join(parts)}</div>" if sections else ""


def _block(block: Block) -> str:
    if isinstance(block, Text):
        return f"<p>{_text(block)}</p>"
    sides = ["right" if is_count else "left" for is_count in block.count_columns]

    def row(tag: str, cells: Sequence[Text]) -> str:
        drawn = (
            f'<{tag} style="text-align:{side}">{_text(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(drawn)}</tr>"

    head = row("th", [Text(title) for title in block.header])
    body = "".join(row("td", cells) for cells in block.rows)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _text(text: Text) -> str:
    drawn = _escaped(text.text)
    if text.tone:
        drawn = f'<span style="{_STYLES[text.tone]}">{drawn}</span>'
    return f"{drawn} {_text(Text(text.aside, tone='faint'))}" if text.aside else drawn


def _escaped(text: str) -> str:
    return html.escape(printable(text))
