"""Methods over many data sets: their mean ranks, and each against the baseline."""

from fastevals.results.run import Run, confidence, option
from fastevals.results.summary.blocks import Block, Section, Table, Text, remark, rest
from fastevals.results.summary.comparison import TONES
from fastevals.results.summary.digits import decimals_for, p_value, plain


def mean_ranks(run: Run, most: int) -> list[Section]:
    if (table := run.ranks) is None:
        return []
    baseline = table.filter(model=table["baseline"][0]).row(0, named=True)
    level, friedman = round(1 - confidence(run), 12), baseline["friedman_p"]
    # The best was picked from these very values, which flatters it. Friedman's test was not.
    may_differ = bool(option(run, "baseline")) or friedman is None or friedman < level
    decimals = decimals_for(table["mean_value"].to_list())

    rows = []
    for row in table.head(most).to_dicts():
        finding = "baseline" if row["p_adjusted"] is None else "not distinguishable"
        if may_differ and row["p_adjusted"] is not None and row["p_adjusted"] < level:
            finding = "worse" if row["model"] in run.metadata["behind"] else "better"
        numbers = f"{row['mean_rank']:.2f}", plain(row["mean_value"], decimals)
        rows.append(
            [
                Text(row["model"]),
                *(Text(text, is_count=True) for text in (*numbers, p_value(row["p_adjusted"]))),
                Text(finding, tone=TONES.get(finding, "")),
            ]
        )
    name = run.metadata["ranked_by"]
    header = ["model", "mean rank", f"mean {name}", "adjusted p", f"against {baseline['model']}"]
    blocks: list[Block] = [Table(header, rows), *rest(table.height, most, "ranks")]
    if friedman is not None:
        finding = "The methods differ" if friedman < level else "The methods may all be equal"
        blocks.append(Text(f"{finding}: Friedman's p is {p_value(friedman)}."))
    blocks += [
        remark("The adjusted p is Wilcoxon's signed-rank test, with Holm's correction."),
        remark(f"The critical difference of mean ranks is {baseline['critical_difference']:.2f}."),
    ]
    first = "highest" if option(run, "maximize") else "lowest"
    return [Section(f"Ranks over {baseline['datasets']:,} data sets, {first} {name} first", blocks)]
