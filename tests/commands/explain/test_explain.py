import shlex
from datetime import date, timedelta
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from bench.explanations import blamed, explanation_coverage, shifted_counts, two_sides
from fastevals import InputError
from fastevals.cli.app import app
from tests.samples import MODELS, random_log, run

COUNTS = {"prediction": "said", "count": "n", "against": "side=0"}


def explain(log, **options):
    return run(log, "explain", **options)


def effects(result, rank=1):
    return dict(result.explanation.filter(rank=rank).select("part", "effect").rows())


def positives(*slices):
    """Each slice is a side, a key, the positives that were caught and those that were missed."""
    rows = [
        (side, key, label, said, n)
        for side, key, caught, missed in slices
        for label, said, n in ((1, 1, caught), (1, 0, missed), (0, 0, caught + missed))
    ]
    return pl.DataFrame(rows, ["side", "country", "label", "said", "n"], orient="row")


def test_the_parts_are_those_of_a_plain_loop_over_all_orders():
    log = shifted_counts(100_000)

    def factors(side):
        n = log.filter(side=side)["n"].to_numpy().reshape(3, 2, 2)  # by key, label and prediction
        by_label = n.sum(axis=2)
        return n.sum(axis=(1, 2)), by_label[:, 0] / by_label.sum(axis=1), n[..., 0] / by_label

    def precision(sides):
        mix, prevalence, rates = (factors(side)[n] for n, side in enumerate(sides))
        caught = (mix * prevalence * rates[:, 0]).sum()
        return caught / (caught + (mix * (1 - prevalence) * rates[:, 1]).sum())

    expected = np.zeros(3)
    for order in permutations(range(3)):
        sides = [0, 0, 0]
        for part in order:
            before, sides[part] = precision(sides), 1
            expected[part] += (precision(sides) - before) / 6
    found = effects(explain(log, **COUNTS, metric="precision"))
    assert [found[part] for part in ("mix", "prevalence", "model")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        *(("binary", metric) for metric in ("f1", "mcc", "log_loss", "profit")),
        *(("regression", metric) for metric in ("mae", "rmse")),
        ("multiclass", "accuracy"),
    ],
)
@pytest.mark.parametrize("design", [{}, {"weight": "w", "count": "n"}, {"cluster": "card"}])
def test_parts_and_slices_add_up_to_the_change_that_evaluate_sees(task, metric, design):
    log = random_log(task, 2000).with_columns(side=pl.int_range(pl.len()) % 3)
    options = MODELS[task] | design | {"metric": metric, "resamples": 0}
    before, after = (
        run(log, **options, where=where).metrics.filter(metric=metric)["value"]
        for where in ("side = 0", "side != 0")
    )
    found = explain(log, **options, against="side=0", search="g")
    for table in (found.explanation, found.contributions):
        table = table.filter(metric=metric)
        for rows in (table.filter(part="total"), table.filter(pl.col("part") != "total")):
            sums = rows.group_by("model", maintain_order=True).agg(pl.sum("effect"))["effect"]
            assert sums.to_list() == pytest.approx((after - before).to_list(), abs=1e-9)


def test_a_model_that_is_better_in_each_country_and_worse_in_all():
    log = positives(
        (0, "A", 8100, 900), (0, "B", 500, 500), (1, "A", 950, 50), (1, "B", 4950, 4050)
    )
    found = explain(log, **COUNTS)
    assert effects(found) == pytest.approx(
        {"mix": -0.32, "prevalence": 0, "model": 0.05, "total": -0.27}
    )
    assert "The mix of country explains -0.32" in str(found)
    assert "within its slices the model got better" in str(found)


def test_the_country_that_broke_is_named():
    log = positives((0, "A", 800, 200), (0, "B", 800, 200), (1, "A", 800, 200), (1, "B", 600, 400))
    assert (
        "Recall fell from 0.80 to 0.70. The model got worse in country = 'B' (-0.10); "
        "the mix of traffic explains nothing."
    ) in " ".join(str(explain(log, **COUNTS)).split())


@pytest.mark.parametrize(("caught", "words"), [(795, "within noise"), (600, "same everywhere")])
def test_a_change_that_is_noise_or_everywhere_names_no_slice(caught, words):
    log = positives(*((s, k, n, 1000 - n) for s, n in enumerate((800, caught)) for k in "AB"))
    found = explain(log, **COUNTS)
    assert words in " ".join(str(found).split())
    assert found.metadata["answers"][0]["slices"] == []


def test_a_column_that_only_tells_the_sides_apart_is_passed_over():
    log = two_sides(0, columns=2).with_columns(version=pl.format("v{}", "side"))
    found = explain(log, prediction="said", against="side=0")
    assert set(found.explanation["column"]) == {"c0", "c1"}
    assert any("'version'" in note for note in found.metadata["notes"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"against": "g=x", "metric": "roc_auc"}, "does not split"),
        ({"against": "g=z"}, "leaves no rows"),
        ({"against": "g"}, "KEY=VALUE"),
        ({}, "Say what to compare"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        explain(random_log("binary"), score="new", **options)


@pytest.mark.slow
def test_blame_is_rare_where_nothing_changed_and_finds_what_broke():
    assert sum(bool(blamed(two_sides(seed, 6000, columns=4))) for seed in range(40)) <= 3
    assert blamed(two_sides(0, 60_000, broken=0, columns=4)) == ["\"c0\" = 'v0'"]


@pytest.mark.slow
def test_the_parts_intervals_cover():
    assert explanation_coverage(100, metrics=["precision"])["coverage"].min() >= 0.89


def test_the_command_under_an_incident_runs_and_names_the_slice(tmp_path):
    days = [date(2026, 1, 1) + timedelta(n) for n in range(70)]
    log = positives(
        *(
            (day, key, n, 200 - n)
            for day in days
            for key in "ABC"
            for n in [80 if key == "B" and day >= days[60] else 160]
        )
    )
    log.write_parquet(path := tmp_path / "my log.parquet")
    shown = str(run(path, "monitor", prediction="said", count="n", time="side", by="country"))
    (line,) = (line for line in shown.splitlines() if "fastevals explain" in line)
    words = shlex.split(line[line.index("explain ") :])
    done = CliRunner().invoke(app, [*words, "--out", str(tmp_path / "out")])
    assert "worse in country = 'B'" in " ".join(done.output.split())


def test_a_carrier_whose_scores_are_zero_leads_on_real_flights(public_data):
    is_broken = (pl.col("carrier") == "UA") & (pl.col("ts").dt.date() >= date(2013, 6, 10))
    log = pl.read_parquet(public_data / "flights.parquet")
    log = log.with_columns(gate=pl.when(is_broken).then(0).otherwise("gate"))
    found = explain(log, label="late", score="gate", time="ts", at="2013-06-10")
    assert found.contributions.select("column", "key").row(0) == ("carrier", "UA")
