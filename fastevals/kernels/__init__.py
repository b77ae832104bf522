"""The only numba. It takes half a second to import, so a kernel's file loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastevals.kernels.digits import digits_of, totals_of
    from fastevals.kernels.gradients import (
        add_products,
        area_gradients,
        cell_gradients,
        weigh_steps,
    )
    from fastevals.kernels.samplers import draw_binomials, draw_gammas, draw_poissons
    from fastevals.kernels.search import find_rank_bins, index_thresholds
    from fastevals.kernels.sweeps import (
        TILE,
        multiply,
        running_sums,
        scatter,
        sweep_areas,
    )
    from fastevals.kernels.tables import COARSE, GUIDES, guide_tables, poisson_tables

__all__ = [
    "COARSE",
    "GUIDES",
    "TILE",
    "add_products",
    "area_gradients",
    "cell_gradients",
    "digits_of",
    "draw_binomials",
    "draw_gammas",
    "draw_poissons",
    "find_rank_bins",
    "guide_tables",
    "index_thresholds",
    "multiply",
    "poisson_tables",
    "running_sums",
    "scatter",
    "sweep_areas",
    "totals_of",
    "weigh_steps",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    for file in ("digits", "gradients", "samplers", "search", "sweeps", "tables"):
        module = vars(importlib.import_module(f"{__name__}.{file}"))
        globals().update({key: module[key] for key in __all__ if key in module})
    return globals()[name]
