"""The incidents of many nights."""

from collections import Counter
from collections.abc import Sequence

from fastevals.commands.monitor.stored import incidents_in
from fastevals.output.blocks import Section, Table, Text, count
from fastevals.output.digits import plain
from fastevals.output.layout import Topic
from fastevals.output.names import key_text, slice_name
from fastevals.output.run import Run, option


def history(nights: Sequence[Run]) -> list[Topic]:
    return [Topic("Incidents", lambda run, most: [_incidents(nights)])]


def _incidents(nights: Sequence[Run]) -> Section:
    """List each incident once, as the last night that knew it saw it."""
    latest, first, failed = {}, dict[tuple[str, ...], str](), Counter[tuple[str, ...]]()
    for night in nights:
        for row in incidents_in(night):
            name = row["incident"] or f"{slice_name(night, row)}@{key_text(row['since'])}"
            latest[key := (name, row["kind"], row["model"] or "")] = row
            first.setdefault(key, option(night, "as_of"))
            failed[key] += row["state"] == "open"
    rows = [
        [
            Text(key[0]),
            Text(row["state"], tone="bad" if row["state"] == "open" else ""),
            Text(row["kind"]),
            Text(row["metric"], f"from {plain(row['before'])} to {plain(row['after'])}"),
            Text(first[key]),
            count(failed[key]),
        ]
        for key, row in reversed(latest.items())
    ]
    header = ["incident", "state", "kind", "metric", "first seen", "nights open"]
    return Section("Incidents", [Table(header, rows) if rows else Text("There were none.")])
