"""A command's --help, with its options grouped by purpose."""

from typing import Any

from typer.core import TyperCommand

from fastevals.options import shared

_FIRST = "label score prediction value by baseline metric out report"
# An option is listed under the first purpose that names it, or else as the command's own.
_PURPOSES = {
    "Start with": _FIRST,
    "Only this command": "",
    "Models and classes": f"{shared.MODELS} {shared.VALUES} positive negative model_column "
    "missing_score thresholds_from",
    "Metrics": f"{shared.METRICS} {shared.MONEY}",
    "Rows, slices and groups": f"where count weight {shared.SLICES} {shared.GROUPS} id search",
    "Intervals and comparisons": "cluster against resamples confidence interval stratify test seed",
    "Time": "time since until as_of timezone",
    "Labels that come late": "labels listed unlisted label_time blocked mature_after",
    "Files, output and speed": f"{shared.TEXT} {shared.OUTPUT} scheduler help",
}


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in _PURPOSES}
        for parameter in self.get_params(ctx):
            titles = (t for t, names in _PURPOSES.items() if parameter.name in names.split())
            title = "Start with" if parameter.name == "logs" else next(titles, "Only this command")
            groups[title] += filter(None, [parameter.get_help_record(ctx)])
        for title in filter(groups.get, groups):
            with formatter.section(title):
                formatter.write_dl(groups[title])
