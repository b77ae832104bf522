"""Runs the benchmarks, prints each ratio, and writes the results into bench/results/ as Parquet."""

import argparse
from dataclasses import asdict
from pathlib import Path

import polars as pl

from bench import (
    cluster,
    contrasts,
    days,
    decisions,
    discovery,
    explanations,
    gates,
    in_memory,
    labels,
    large,
    library,
    logs,
    monitoring,
    peers,
    processes,
    reading,
    scaling,
    stages,
    studies,
    values,
)

RESULTS = Path(__file__).with_name("results")
SPEED = [
    *(in_memory.confusion, in_memory.ranking, in_memory.sums, in_memory.folds),
    *(large.large_slices, large.exact_curves, scaling.options, scaling.threads, scaling.memory),
    *(processes.start_up, processes.nightly, processes.late_labels, processes.hundred_million),
    *(
        cluster.dask,
        cluster.client_memory,
        reading.text_ids,
        reading.small_files,
        reading.new_keys,
        reading.checksums,
    ),
    *(contrasts.against, contrasts.draws, monitoring.monitor_speed, labels.label_time),
    *(
        discovery.discovery_speed,
        discovery.discovery_memory,
        explanations.explanation_speed,
        values.value_speed,
        peers.fastest_peers,
        peers.units,
        library.two_arrays,
        library.own_metrics,
    ),
]
STUDIES = [
    *(studies.interval_coverage, studies.false_alarms, studies.fold_false_alarms, studies.optimism),
    *(large.large_intervals, contrasts.gap_coverage, contrasts.gap_false_alarms),
    *(monitoring.monitor_false_alarms, monitoring.monitor_min_change, monitoring.monitor_delays),
    *(discovery.false_discoveries, discovery.discovery_power, decisions.rule_confidence),
    *(decisions.sweep_coverage, decisions.budget_coverage, decisions.binned_against_exact),
    *(studies.hard_coverage, studies.far_false_alarms, days.day_coverage, days.day_rules),
    *(library.own_coverage, library.rank_false_alarms),
    *(labels.late_estimates, labels.late_monitoring),
    *(values.value_coverage, values.standings_coverage),
    *(explanations.explanation_blame, explanations.explanation_coverage),
    *(gates.nightly_gates, gates.few_clusters, gates.slice_false_alarms),
]
TABLES = [*STUDIES, stages.stages]
CHOICES = {"speed": SPEED, "studies": STUDIES} | {each.__name__: [each] for each in SPEED + TABLES}


def table_of(benchmark):
    if benchmark in TABLES:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3, tbl_hide_dataframe_shape=True):
            print(table := benchmark(), flush=True)
        return table
    rows = []
    for figure in benchmark():
        print(figure, flush=True)
        rows.append(asdict(figure) | {"ratio": figure.ratio, "is_met": figure.is_met})
    return pl.DataFrame(rows).cast(dict.fromkeys(["theirs", "at_least", "at_most"], pl.Float64))


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(CHOICES)}; speed unless given")
    names = parser.parse_args().names or ["speed"]
    if unknown := set(names) - set(CHOICES):
        parser.error(f"there is no benchmark {min(unknown)!r}; --help lists them")
    print(f"Card fraud is {logs.card_fraud_path().name}. Results go to bench/results/.\n")
    RESULTS.mkdir(exist_ok=True)
    for chosen in (benchmark for name in names for benchmark in CHOICES[name]):
        table_of(chosen).write_parquet(RESULTS / f"{chosen.__name__}.parquet")


if __name__ == "__main__":  # a Dask worker imports this file
    main()
