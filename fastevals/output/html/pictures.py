"""The report's charts one by one, for a notebook or a paper."""

import base64
import os
from dataclasses import dataclass
from pathlib import Path

from fastevals.errors import InputError
from fastevals.output.charts import Chart, Figure, Spec
from fastevals.output.html import vega
from fastevals.output.html.page import figures_of, still
from fastevals.output.layout import Layout
from fastevals.output.run import Run

_FORMATS: dict[str, Spec] = {".svg": {}, ".png": {"ppi": 300}, ".pdf": {}}


@dataclass(frozen=True, repr=False)
class Picture:
    """One chart, in black on white. It shows in a notebook. `spec` is its Vega-Lite."""

    name: str
    spec: Spec

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chart as SVG, PNG or PDF, as the path's ending says."""
        if (suffix := Path(path).suffix.lower()) not in _FORMATS:
            raise InputError(f"Cannot tell the format of {path}. End it in .svg, .png or .pdf.")
        Path(path).expanduser().write_bytes(self._drawn(suffix))

    def _drawn(self, suffix: str) -> bytes:
        if not (drawn := vega.pictures([self.spec], suffix[1:], **_FORMATS[suffix])):
            raise InputError(vega.FAILED)
        return drawn[0].encode() if suffix == ".svg" else base64.b64decode(drawn[0])

    def _repr_svg_(self) -> str:
        return self._drawn(".svg").decode()

    def __repr__(self) -> str:
        return f"<Chart {self.name!r}>"


def pictures_of(run: Run, layout: Layout) -> dict[str, Picture]:
    found: dict[str, Picture] = {}
    for figure in (figure for each in figures_of(run, layout) for figure in each):
        for chart in (*figure.charts, *figure.folded):
            name = ": ".join(filter(None, dict.fromkeys([figure.title, chart.caption])))
            name += f" ({len(found) + 1})" if name in found else ""
            found[name] = Picture(name, _for_paper(figure, chart))
    return found


def _for_paper(figure: Figure, chart: Chart) -> Spec:
    """Return a chart with its caption and legend inside, since a file has no page to set them."""

    def with_legend(layer: Spec) -> Spec:
        colour = layer["encoding"].get("color", {})
        if len(figure.legend) < 2 or colour.get("field") != "model":
            return layer
        legend = {"title": None, "orient": "bottom", "labelLimit": 0, "symbolOpacity": 1}
        return layer | {"encoding": layer["encoding"] | {"color": colour | {"legend": legend}}}

    spec = still(figure, chart)
    title = {"text": chart.caption or figure.title, "anchor": "start", "fontWeight": 400}
    layers = list(map(with_legend, spec["layer"]))
    return spec | {"layer": layers, "title": title, "width": 420, "background": "white"}
