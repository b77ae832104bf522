"""One HTML file that shows a run, works offline and can be mailed. It needs the extra `report`."""

from fastevals.errors import InputError, import_extra
from fastevals.results.run import Run
from fastevals.results.summary import notebook, outline


def check_installed() -> None:
    for module in ("jinja2", "vl_convert"):
        import_extra(module, "report")


def render(run: Run) -> bytes:
    check_installed()
    from fastevals.results.report.page import page

    return page(run)


def for_notebook(run: Run) -> str:
    """The summary as HTML, with its charts if the extra is installed."""
    try:
        check_installed()
    except InputError:
        return notebook.render(outline.outline(run))
    from fastevals.results.report import page

    return page.for_notebook(run)
