"""A summary as Markdown or LaTeX, in which users' text stays text."""

import re
from collections.abc import Iterator, Sequence

from fastevals.errors import printable
from fastevals.output.blocks import Section, Table, Text

# An underscore within a word and an interval's brackets mean nothing to Markdown.
_MARKDOWN = re.compile(
    r"[\\`*<|#~&$]|^>|(?<![^\W_])_|_(?![^\W_])|\[(?![-+\d.,e ]+\](?![(\[:]))"
    r"|^[-+=](?= |$|[-=])|(?<=^\d)[.)](?= )|:(?=//|\w+:)|(?<=www)\."
)
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, these two would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def _in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text).strip())


def _in_latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX)).replace("--", "-{}-")


def markdown(sections: Sequence[Section]) -> str:
    def cell(text: Text) -> str:
        words = _in_markdown(text.text)
        words = f"**{words}**" if words and (text.is_best or text.tone == "bad") else words
        return f"{words} {_in_markdown(text.aside)}".strip()

    def paragraphs(section: Section) -> Iterator[str]:
        if section.title:
            yield f"### {_in_markdown(section.title)}"
        for block in section.blocks:
            if isinstance(block, Table):
                rule = ["---:" if is_count else "---" for is_count in block.count_columns]
                rows = [map(_in_markdown, block.header), rule, *(map(cell, r) for r in block.rows)]
                yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
            else:
                yield cell(block)

    return "\n\n".join(each for section in sections for each in paragraphs(section))


def latex(sections: Sequence[Section]) -> str:
    """Return a fragment that needs the package booktabs."""

    def cell(text: Text) -> str:
        words = f"\\textbf{{{_in_latex(text.text)}}}" if text.is_best else _in_latex(text.text)
        return words + (f" {{\\scriptsize {_in_latex(text.aside)}}}" if text.aside else "")

    def tabular(table: Table) -> Iterator[str]:
        sides = "".join("r" if is_count else "l" for is_count in table.count_columns)
        yield f"\\begin{{tabular}}{{{sides}}}\n\\toprule"
        yield " & ".join(map(_in_latex, table.header)) + " \\\\\n\\midrule"
        yield from (" & ".join(map(cell, row)) + r" \\" for row in table.rows)
        yield "\\bottomrule\n\\end{tabular}"

    def paragraphs(section: Section) -> Iterator[str]:
        if section.title:
            yield f"\\subsubsection*{{{_in_latex(section.title)}}}"
        for block in section.blocks:
            yield "\n".join(tabular(block)) if isinstance(block, Table) else cell(block)

    return "\n\n".join(each for section in sections for each in paragraphs(section))
