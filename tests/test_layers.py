"""Imports point up the table of layers in docs/architecture.md, and no modules form a circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_TABLE = (ROOT / "docs" / "architecture.md").read_text().partition("## Layers")[2]
_CELLS = re.findall(r"^\| (`.*?`) \|", _TABLE.partition("\n## ")[0], re.M)
LAYERS = [name for cell in _CELLS for name in re.findall(r"\w+", cell)]
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("fastevals/**/*.py")
}


def imports_of(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in names)


IMPORTS = {module: set(imports_of(module)) for module in PATHS}


def imported_by(layer):
    own = (module for module in PATHS if module.split(".")[1:2] == [layer])
    return {name for module in own for name in IMPORTS[module]}


def layers_in(modules):
    return {module.split(".")[1] for module in modules if module.startswith("fastevals.")}


def test_every_module_is_in_a_layer():
    assert layers_in(PATHS) - {"__main__"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_above_it(layer):
    assert layers_in(imported_by(layer)) <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert layer == "kernels" or "numba" not in imported_by(layer)


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()  # raises CycleError, which names the circle


def test_inference_knows_no_files():
    assert not layers_in(imported_by("inference")) & {"logs", "counting"}


@pytest.mark.parametrize("layer", LAYERS[LAYERS.index("options") + 1 : LAYERS.index("commands")])
def test_no_step_sees_all_the_options(layer):
    own = (path for module, path in PATHS.items() if layers_in([module]) == {layer})
    assert not [path.name for path in own if re.search(r"\bOptions\b(?!\.)", path.read_text())]
