"""One HTML file that shows a run, works offline and can be mailed. It needs the extra `report`."""

from fastevals.errors import import_extra
from fastevals.results.run import Run


def check_installed() -> None:
    for module in ("jinja2", "vl_convert"):
        import_extra(module, "report")


def render(run: Run) -> bytes:
    check_installed()
    from fastevals.results.report.page import page

    return page(run)
