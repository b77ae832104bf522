"""`rank`: rank methods over many data sets."""

from typing import Self

from fastevals.command import Command
from fastevals.errors import InputError
from fastevals.options import Options, option, shared
from fastevals.output.schema import table


class RankOptions(Options):
    dataset: str | None = option("COL", "The data set on which a value was measured.")
    maximize: str | None = option("COL", "The column or metric of which more is better.")
    minimize: str | None = option("COL", "The column or metric of which less is better.")

    def completed(self) -> Self:
        if not self.value:
            return super().completed()
        if self.value[1:] or self.maximize or self.minimize:
            raise InputError("Name one column to rank by: --value, --maximize or --minimize.")
        goal = {"minimize" if self.lower_is_better else "maximize": self.value[0]}
        return super().completed().replace(**goal)


# fmt: off
RANKS = table("ranks", {
    "model": str, "datasets": int, "mean_value": float, "mean_rank": float, "baseline": str,
    "p_value": float, "p_adjusted": float, "friedman_p": float, "critical_difference": float,
}, is_sliced=False)
# fmt: on

COMMAND = Command(
    name="rank",
    title="Ranks",
    help="Rank methods over many data sets.",
    examples=(
        "scores.csv --dataset dataset --model-column model --maximize roc_auc",
        "accuracies.csv --dataset dataset --maximize accuracy",
    ),
    shared_options=f"""{shared.TEXT} {shared.OUTPUT} report model_column baseline confidence
    where {shared.VALUES}""",
    own_options=RankOptions,
    tables=(RANKS,),
    argument="TABLE",
)
