"""The command line that explains an incident."""

from datetime import timedelta

from fastevals.commands.monitor.timeline import period_length
from fastevals.options import shared
from fastevals.options.declared import flag
from fastevals.options.shared import Options
from fastevals.output.names import key_text, shell_word, without_plain_quotes
from fastevals.output.run import Run, option
from fastevals.output.statuses import Row
from fastevals.read import sql_equals

_CARRIED = f"{shared.LOG} {shared.MODELS} {shared.DESIGN} {shared.MONEY} {shared.VALUES}"
_CARRIED += " gain loss thresholds_from"
_LEFT_OUT = "config out format json quiet report scheduler threads"
_OF_LABELS = "label labels listed unlisted label_time blocked mature_after"


def explain_command(run: Run, incident: Row) -> str:
    """Return a command that compares the incident's periods with those of its reference."""
    facts = run.metadata["metrics"][incident["metric"]]
    left_out = f"{_LEFT_OUT} {'' if facts.get('needs_labels', True) else _OF_LABELS}".split()
    options = {name: option(run, name) for name in _CARRIED.split() if name not in left_out}
    periods = run.metadata["reference"].get("length", run.metadata["reference"]["periods"])
    days = (periods * period_length(option(run, "every"))).days
    options |= {
        "missing_score": options["missing_score"] or "drop",
        "since": key_text(incident["since"] - timedelta(days)),
        "at": key_text(incident["since"]),
        "metric": incident["metric"]
        if facts.get("is_sum") and not incident["class_label"]
        else None,
    }
    if incident.get("is_local"):  # the whole log would hide so small a slice
        keys = run.metadata["slicings"][incident["slicing"]].items()
        own = [sql_equals(key, incident[name]) for key, name in keys if name == f"by_{key}"]
        given = [f"({options['where']})"] if options["where"] else []
        options["where"] = " AND ".join([*given, *map(without_plain_quotes, own)]) or None
    words = ["fastevals", "explain", *(run.metadata.get("logs") or ["LOG"])]
    for name, value in options.items():
        declared = Options.declarations().get(name)
        if value is True:
            words.append(flag(name))
        elif value not in (None, False, []) and not (declared and value == declared.default):
            is_joined = declared and not declared.repeats and isinstance(value, list)
            each = [",".join(value)] if is_joined else value if isinstance(value, list) else [value]
            words += [word for item in each for word in (flag(name), str(item))]
    return " ".join(map(shell_word, words))
