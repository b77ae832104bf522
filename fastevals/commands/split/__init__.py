"""`split`: assign rows to training, validation and test sets."""

from fastevals.command import Command
from fastevals.options import Options, option, shared
from fastevals.options import values as read
from fastevals.output.schema import table


class SplitOptions(Options):
    scheme: str = option(
        "SCHEME",
        "holdout, kfold, kx2, loo, bootstrap or time.",
        read.choice("holdout", "kfold", "kx2", "loo", "bootstrap", "time"),
        "kfold",
    )
    k: int | None = option("N", "Folds, or for kx2 repeats; 5 unless given.", read.whole(1))
    repeats: int | None = option("N", "How often to split anew.", read.whole(1))
    fractions: tuple[float, ...] = option(
        "F,F[,F]", "Holdout shares: train, (validation,) test.", read.comma_list(read.fraction), ()
    )
    gap: str | None = option(
        "AGE|N", "With --scheme time, a span before each fold to keep out of training.", read.scalar
    )


# fmt: off
# The --id column, in its own type, follows `row`, and there is no `as_of`.
SPLITS = table("splits", {
    "row": int, "repeat": int, "fold": int, "role": str, "count": int,
}, is_sliced=False, is_long=True)
# fmt: on

COMMAND = Command(
    name="split",
    title="Split",
    help="Assign rows to training, validation and test sets.",
    examples=(
        "data.parquet --k 5 --label label --stratify --out splits/",
        "data.parquet --scheme time --time ts --gap 14d --out splits/",
    ),
    shared_options=f"{shared.TEXT} {shared.OUTPUT} label seed stratify cluster id time",
    own_options=SplitOptions,
    tables=(SPLITS,),
    argument="DATA",
    hint_without_out="To keep this split, give --out.",
    exports={"Splitter": "splitter", "cross_predict": "cross_predict"},
)
