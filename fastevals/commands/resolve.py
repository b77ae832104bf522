"""From what the user gave, in flags, keywords and a config file, to checked options."""

import glob
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from fastevals.commands.table import COMMANDS, commands_with
from fastevals.errors import InputError, quoted, suggest, without_credentials
from fastevals.options import values
from fastevals.options.declared import Declaration, Options, flag

# An option that would do nothing without another is refused, not ignored.
NEEDS = {
    "labels": ["id"],
    "listed": ["labels"],
    "unlisted": ["labels"],
    "since": ["time"],
    "until": ["time"],
    "mature_after": ["time"],
    "report": ["out"],
    "threshold": ["score"],
    "looks": ["require", "require_each"],
    "min_positives": ["require_each", "fail_if", "against"],
}


def resolve(command: str, log: Any, given: Mapping[str, Any]) -> tuple[Any, Options]:
    """The log and the options of a run. An option that is None was not given."""
    settings = _checked(command, given)
    if "config" in settings:
        if "://" in settings["config"]:
            raise InputError("--config cannot read a URL. Download the file, and give its path.")
        logs, from_file = _read_config(command, Path(settings["config"]))
        settings = from_file | settings
        log = logs if log is None else log
    if log is None:
        raise InputError("No log was given. Name a file or folder, or list `logs` in --config.")

    options = Options(frozenset(settings), **settings)
    for name, needed in NEEDS.items():
        if settings.get(name) and not any(getattr(options, each) for each in needed):
            either = " or ".join(map(flag, needed))
            raise InputError(f"{flag(name)} needs {either}. Give both, or neither.")
    zone = UTC if options.timezone == "UTC" else ZoneInfo(options.timezone)
    as_of = options.as_of or datetime.now(zone).date()
    out = options.out and options.out.replace("{as_of}", as_of.isoformat())
    return log, replace(options, as_of=as_of, out=out, looks=_looks(options))


def _looks(options: Options) -> int:
    """Return --looks, or a year of nights if the run's window or its folder moves with the date."""
    if "looks" in options.given or not (options.require or options.require_each):
        return options.looks
    # These load the numerical libraries, which --help does without.
    from fastevals.inference.looks import YEAR
    from fastevals.logs.selection import span_of

    is_nightly = span_of(options.since or "") is not None or "{as_of}" in (options.out or "")
    return YEAR if options.time and is_nightly and options.resamples else 1


def describe(command: str, options: Options) -> dict[str, Any]:
    """The options as plain JSON values, for a run's metadata."""
    return {name: _plain(getattr(options, name)) for name in COMMANDS[command].options}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return without_credentials(value)
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, int | float | None) else type(value).__name__


def _checked(command: str, given: Mapping[str, Any], origin: str = "") -> dict[str, Any]:
    known = COMMANDS[command].options
    settings = {}
    for name, value in given.items():
        if name not in known:
            elsewhere = commands_with(name)
            hint = (
                f"It belongs to {' and '.join(elsewhere)}."
                if elsewhere
                else suggest(name, known, "options")
            )
            raise InputError(f"{origin}{command} has no option {name!r}. {hint}")
        if value is not None:
            try:
                settings[name] = _read(known[name], value)
            except ValueError as error:
                raise InputError(f"{origin}{flag(name)} {error}, not {quoted(value)}.") from None
    return settings


def _read(declaration: Declaration, value: Any) -> Any:
    if declaration.repeats:
        return tuple(dict.fromkeys(map(declaration.reader, values.items(value))))
    return declaration.reader(value)


def _read_config(command: str, path: Path) -> tuple[list[str] | None, dict[str, Any]]:
    import tomllib  # most runs have no config, and start-up is much of a run

    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Correct it there.") from None
    if "config" in table:
        raise InputError(f"{path}: one config file cannot name another. Remove the key `config`.")

    def beside_file(location: str) -> str:
        if "://" in location:
            return location
        joined = path.parent / Path(location).expanduser()
        if glob.has_magic(location) and not joined.exists():
            joined = Path(glob.escape(str(path.parent))) / Path(location).expanduser()
        return str(joined)

    try:
        logs = [beside_file(values.text(log)) for log in values.items(table.pop("logs", []))]
    except ValueError:
        raise InputError(f'{path}: `logs` must list paths, as in logs = ["logs/"].') from None
    settings = _checked(command, table, f"{path}: ")
    for name, declaration in COMMANDS[command].options.items():
        if declaration.is_path and (value := settings.get(name)):
            repeats = declaration.repeats
            settings[name] = tuple(map(beside_file, value)) if repeats else beside_file(value)
    return logs or None, settings
