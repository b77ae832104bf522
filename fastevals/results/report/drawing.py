"""Matplotlib figures as inline SVG.

Users' text stays out of the drawings: the page sets captions and legends, and escapes them.
"""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import cycle

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastevals.results.run import Run, option
from fastevals.results.summary.names import (
    distinct,
)

Colours = Mapping[str, str]  # by model

GREY = "#7b8494"
TONES = {"good": "#1a7f4b", "bad": "#c2352b", "faint": GREY, "": "#1c2430"}
SMALL, LARGE = (3.7, 2.5), (5.4, 3.7)  # inches

# Told apart with the common kinds of colour blindness.
_PALETTE = ("#1f6fd1", "#e07b00", "#009e73", "#b5509c", "#56b4e9", "#8c6d1f", "#d1403f")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fastevals",
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": "#c9cfd8",
    "axes.labelcolor": "#566070",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceff3",
    "xtick.color": "#566070",
    "ytick.color": "#566070",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.6,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# Inside a page, namespaces are needless, and the groups' ids would repeat.
_NEEDLESS = re.compile(r' xmlns(?::xlink)?="[^"]*"|(?<=<g) id="[^"]*"')


@dataclass(frozen=True)
class Chart:
    caption: str
    svg: str


def chart(caption: str, size: tuple[float, float], draw: Callable[[Axes], None]) -> Chart:
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(size, layout="constrained")
        draw(figure.add_subplot())
        file = io.StringIO()
        figure.savefig(file, format="svg", metadata=_NO_METADATA, transparent=True)
    document = file.getvalue()
    return Chart(caption, _NEEDLESS.sub("", document[document.index("<svg") :]))


def colours_of(run: Run) -> Colours:
    """A colour for each model, and grey for the baseline."""
    tables = (run.metrics, run.summary, run.thresholds)
    models = next((distinct(table, "model") for table in tables if table is not None), [])
    palette, baseline = cycle(_PALETTE), option(run, "baseline")
    return {model: GREY if model == baseline else next(palette) for model in models}
