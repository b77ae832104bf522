"""How an option is declared. Its name is its TOML key and Python keyword, and gives its flag."""

from dataclasses import dataclass
from typing import Any

from fastevals.options import values

Texts = tuple[str, ...]


@dataclass(frozen=True)
class Declaration:
    """One option. As an attribute of `Options`, it gives its default until a value is set."""

    metavar: str
    help: str
    reader: values.Reader
    default: Any
    repeats: bool
    is_path: bool  # in a config file, relative to that file
    needs: Texts  # without one of these options it would do nothing, and is refused

    @property
    def is_switch(self) -> bool:
        return self.reader is values.switch

    def __get__(self, options: object, owner: type) -> Any:
        return self.default


def option(
    metavar: str,
    help: str,
    reader: values.Reader = values.text,
    default: Any = None,
    *,
    repeats: bool = False,
    is_path: bool = False,
    needs: Texts = (),
) -> Any:
    return Declaration(metavar, help, reader, () if repeats else default, repeats, is_path, needs)


def switch(help: str, *, needs: Texts = ()) -> Any:
    return option("", help, values.switch, False, needs=needs)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
