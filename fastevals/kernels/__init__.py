"""The only numba. It takes half a second to import, so a kernel's file loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastevals.kernels.digits import digits_of, totals_of
    from fastevals.kernels.samplers import draw_binomials, draw_gammas, draw_poissons
    from fastevals.kernels.search import find_rank_bins, index_thresholds
    from fastevals.kernels.sweeps import (
        TILE,
        area_gradients,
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
    "area_gradients",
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
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    for file in ("digits", "samplers", "search", "sweeps", "tables"):
        module = vars(importlib.import_module(f"{__name__}.{file}"))
        globals().update({key: module[key] for key in __all__ if key in module})
    return globals()[name]
