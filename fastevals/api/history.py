"""One page for a folder of nights: each night's verdict, and what its command adds."""

from collections.abc import Sequence
from dataclasses import replace

from fastevals.api.result import Result, load
from fastevals.commands import COMMANDS
from fastevals.errors import InputError, counted
from fastevals.output import html
from fastevals.output.blocks import VERDICT_TONES, Section, Table, Text
from fastevals.output.layout import Banner, Layout, Topic
from fastevals.output.run import Run, option
from fastevals.output.schema import SCHEMAS
from fastevals.output.store import run_folders


def history_page(folder: str) -> bytes | None:
    """Return the page, or None if the folder holds no folders of runs."""
    nights = [_without_long_tables(load(each)) for each in run_folders(folder)]
    if not nights:
        return None
    nights.sort(key=lambda night: option(night, "as_of"))
    if len(names := sorted({night.metadata["command"] for night in nights})) > 1:
        raise InputError(f"{folder} holds runs of {' and '.join(names)}. Give each a folder.")
    command, last = COMMANDS[names[0]], nights[-1]
    topics = [Topic("Nights", lambda run, most: [_verdicts(nights)])]
    topics += command.layout.history(nights)
    layout = Layout(topics, banner=lambda run: _banner(nights))
    facts = {"title": f"{command.title} history", "notes": [], "note_severities": []}
    return html.render(Run({}, last.metadata | facts), layout, command.options)


def _without_long_tables(night: Result) -> Result:
    tables = {n: t.clear() if SCHEMAS[n].is_long else t for n, t in night.tables.items()}
    return replace(night, tables=tables)


def _verdicts(nights: Sequence[Result]) -> Section:
    rows = []
    for night in reversed(nights):
        layout, verdict = night._command.layout, night.verdict or ""
        reasons = banner.reasons if (banner := layout.banner(night)) else []
        more = f"and {len(reasons) - 1:,} more" if reasons[1:] else ""
        rows.append(
            [
                Text(option(night, "as_of")),
                Text(verdict, tone=VERDICT_TONES.get(verdict, "")),
                Text(reasons[0] if reasons else layout.headline(night), more),
            ]
        )
    return Section("Each night, the latest first", [Table(["night", "verdict", "why"], rows)])


def _banner(nights: Sequence[Result]) -> Banner:
    verdicts = [night.verdict for night in nights]
    tally = ", ".join(f"{verdicts.count(v):,} {v}" for v in VERDICT_TONES if v in verdicts)
    span = f"{option(nights[0], 'as_of')} to {option(nights[-1], 'as_of')}"
    title = f"The last night's verdict is {verdicts[-1]}" if verdicts[-1] else "Nothing was judged"
    meaning = f"{counted(len(nights), 'night')} from {span}" + (f": {tally}." if tally else ".")
    return Banner(verdicts[-1] or "", title, meaning, [])
