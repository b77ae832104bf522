"""Imports point up the table of layers in docs/architecture.md, and never down."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "fastevals"
_TABLE = (ROOT / "docs" / "architecture.md").read_text().partition("## Layers")[2]
LAYERS = [
    name
    for cell in re.findall(r"^\| (`.*?`) \|", _TABLE, re.M)
    for name in re.findall(r"\w+", cell)
]


def imports_of(layer):
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_module_is_in_a_layer():
    modules = {
        path.stem for path in PACKAGE.iterdir() if not path.name.startswith(("_", "py.typed"))
    }
    assert modules == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_above_it(layer):
    imports = list(imports_of(layer))
    ours = {name[1] for name in imports if name[0] == "fastevals"}
    assert ours <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert layer == "kernels" or "numba" not in {name[0] for name in imports}


def test_inference_knows_no_files():
    assert not {name[1] for name in imports_of("inference") if name[0] == "fastevals"} & {
        "logs",
        "counting",
    }
