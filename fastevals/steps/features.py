"""Which columns are searched, and the note on those that are passed over."""

from collections.abc import Collection, Mapping

from fastevals.count.encoding import Encoding, encode
from fastevals.count.histograms import MOST_VALUES
from fastevals.count.plan import Plan
from fastevals.errors import InputError, Note, listing
from fastevals.features.binning import FEW_ROWS, ONE_VALUE
from fastevals.features.kinds import Feature, features_of
from fastevals.features.leaks import leaks_in
from fastevals.options.shared import Options
from fastevals.read import Log, Source
from fastevals.read.columns import match
from fastevals.read.times import Calendar
from fastevals.runtime.runner import Runner

MOST_COLUMNS = 1000
ONE_SIDED = "mostly values that one side lacks"


def open_features(
    source: Source, plan: Plan, options: Options, runner: Runner, taken: Collection[str] = ()
) -> tuple[Log, Encoding, list[Feature], dict[str, str]]:
    """Run the first pass. Return the features, and why each other column is passed over.

    `taken` are further columns that have a role.
    """
    calendar = Calendar(options.timezone, options.date_format)
    features, reasons = features_of(
        source, _columns(source, plan, options, taken), calendar, runner
    )
    passed_over(reasons, options)  # to refuse a named column before the log is counted
    log = source.select({**plan.columns, **{each.key: each.column for each in features}})
    encoding = encode(log, plan, runner)
    if features and not options.search:
        reasons |= leaks_in(log, encoding.plan, encoding.task, features, runner)
    return log, encoding, [each for each in features if each.name not in reasons], reasons


def _columns(source: Source, plan: Plan, options: Options, taken: Collection[str]) -> list[str]:
    """Return those of --search, or else each column that has no other role."""
    asked = [column for text in options.search for column in source.slicing(text)]
    for column in asked:
        if column.cut:
            raise InputError(f"--search finds its own ranges. Give the plain {column.name!r}.")
        source.column(column.name, "search")  # refuses one that is not there
    roles = [each.name for each in plan.columns.values() if each.option != "thresholds_from"]
    roles += filter(None, [options.id, options.time, options.model_column, options.label_time])
    roles += [(options.cluster or "").rpartition(":")[0], *taken]
    has_role = {match(name, source.names) for name in roles}
    names = [match(column.name, source.names) or column.name for column in asked]
    names = list(dict.fromkeys(names)) or [name for name in source.names if name not in has_role]
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"The log has {len(names):,} columns to search, over the limit of {MOST_COLUMNS:,}. "
            "Name fewer with --search."
        )
    return names


def passed_over(reasons: Mapping[str, str], options: Options) -> list[Note]:
    """Return a note. Of columns that --search names it is a warning, or a refusal."""
    for name, reason in reasons.items() if options.search else ():
        if reason not in (ONE_VALUE, FEW_ROWS, ONE_SIDED):
            raise InputError(
                f"--search {name!r} cannot be searched ({reason}). It takes numbers, times, and "
                f"text with up to {MOST_VALUES:,} values that repeat. Leave it out of --search."
            )
    groups = [
        f"{listing([name for name in sorted(reasons) if reasons[name] == reason], 20)} ({reason})"
        for reason in sorted({*reasons.values()})
    ]
    note = f"The search passed over {'; '.join(groups)}."
    return [Note(note) if options.search else Note.remark(note)] if groups else []
