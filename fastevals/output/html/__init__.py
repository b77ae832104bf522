"""One HTML file that shows a run, works offline and can be mailed. It needs the extra `report`."""

from collections.abc import Mapping

from fastevals.errors import InputError, import_extra
from fastevals.options import Declaration
from fastevals.output.html import notebook
from fastevals.output.layout import Layout
from fastevals.output.run import Run


def check_installed() -> None:
    for module in ("jinja2", "vl_convert"):
        import_extra(module, "report")


def render(run: Run, layout: Layout, options: Mapping[str, Declaration]) -> bytes:
    """Return the page. It lists those of the `options` that differ from their defaults."""
    check_installed()
    from fastevals.output.html.page import page

    return page(run, layout, options)


def for_notebook(run: Run, layout: Layout) -> str:
    """Return the summary as HTML, with its charts if the extra is installed."""
    try:
        check_installed()
    except InputError:
        return notebook.render(layout.outline(run))
    from fastevals.output.html import page

    return page.for_notebook(run, layout)
