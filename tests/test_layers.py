"""Imports point down the layers, no command imports another, and no modules form a circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from fastevals.commands import COMMANDS

ROOT = Path(__file__).parents[1]
# From the bottom up. Each may import itself and those before it.
LAYERS = """errors version options runtime arrays kernels cells metrics read count features
intervals output steps command resolve commands api cli""".split()  # noqa: SIM905
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("fastevals/**/*.py")
}


def imports_of(module):
    """Yield every module that it imports, also inside functions."""
    for node in ast.walk(ast.parse(PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in names)


IMPORTS = {module: set(imports_of(module)) for module in PATHS}


def within(package):
    return {module for module in PATHS if f"{module}.".startswith(f"fastevals.{package}.")}


def imported_by(package):
    return {name for module in within(package) for name in IMPORTS[module]}


def layers_in(modules):
    return {module.split(".")[1] for module in modules if module.startswith("fastevals.")}


def test_every_module_is_in_a_layer():
    assert layers_in(PATHS) - {"__main__"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    assert layers_in(imported_by(layer)) <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert layer == "kernels" or "numba" not in imported_by(layer)


@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_imports_a_command_but_itself(command):
    own = within(f"commands.{command}")
    assert not [module for module in PATHS.keys() - own if IMPORTS[module] & own]


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()  # raises CycleError, which names the circle


def test_intervals_know_no_files():
    assert not layers_in(imported_by("intervals")) & {"read", "count"}


@pytest.mark.parametrize("layer", LAYERS[LAYERS.index("options") + 1 : LAYERS.index("steps")])
def test_the_engine_never_sees_all_the_options(layer):
    paths = [PATHS[module] for module in within(layer)]
    assert not [path.name for path in paths if re.search(r"\bOptions\b(?!\.)", path.read_text())]
