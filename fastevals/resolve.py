"""From what the user gave, in flags, keywords and a config file, to checked options."""

import glob
from collections.abc import Collection, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from fastevals.command import Command
from fastevals.errors import InputError, quoted, suggest, without_credentials
from fastevals.options import Declaration, Options, flag, values


def resolve(
    command: Command, log: Any, given: Mapping[str, Any], others: Collection[Command] = ()
) -> tuple[Any, Any]:
    """Return the log and the command's checked options. An option that is None was not given.

    An option that belongs to one of the `others` is refused with that command's name.
    """
    settings = _checked(command, given, others)
    if "config" in settings:
        if "://" in settings["config"]:
            raise InputError("--config cannot read a URL. Download the file, and give its path.")
        logs, from_file = _read_config(command, Path(settings["config"]), others)
        settings = from_file | settings
        log = logs if log is None else log
    if log is None:
        raise InputError("No log was given. Name a file or folder, or list `logs` in --config.")

    options = command.own_options(**settings)
    for name, value in settings.items():
        needed = command.options[name].needs
        if value and needed and not any(getattr(options, each) for each in needed):
            either = " or ".join(map(flag, needed))
            raise InputError(f"{flag(name)} needs {either}. Give both, or neither.")
    return log, options.completed()


def describe(command: Command, options: Options) -> dict[str, Any]:
    """Return the options as plain JSON values, for a run's metadata."""
    return {name: _plain(getattr(options, name)) for name in command.options}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return without_credentials(value)
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, int | float | None) else type(value).__name__


def _checked(
    command: Command, given: Mapping[str, Any], others: Collection[Command], origin: str = ""
) -> dict[str, Any]:
    known = command.options
    settings = {}
    for name, value in given.items():
        if name not in known:
            elsewhere = [other.name for other in others if name in other.options]
            hint = (
                f"It belongs to {' and '.join(elsewhere)}."
                if elsewhere
                else suggest(name, known, "options")
            )
            raise InputError(f"{origin}{command.name} has no option {name!r}. {hint}")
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


def _read_config(
    command: Command, path: Path, others: Collection[Command]
) -> tuple[list[str] | None, dict[str, Any]]:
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
    settings = _checked(command, table, others, f"{path}: ")
    for name, declaration in command.options.items():
        if declaration.is_path and (value := settings.get(name)):
            repeats = declaration.repeats
            settings[name] = tuple(map(beside_file, value)) if repeats else beside_file(value)
    return logs or None, settings
