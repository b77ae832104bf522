"""Whole processes, from start-up to written tables, against the scripts in bench/peers/."""

import json
import sys
import tempfile
from pathlib import Path

from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import fastevals
from bench import logs
from bench.in_memory import CONFUSION
from bench.measuring import FASTEVALS, Figure, process, side_by_side

OUT = logs.DATA / "out"


def peer(name, *arguments):
    return sys.executable, Path(__file__).with_name("peers") / f"{name}.py", *arguments


def nightly_job(millions, *flags):
    slices = "--by", "date", "--by", "country"
    model = "--label", "label", "--score", "score"
    return FASTEVALS, "evaluate", logs.nightly(millions), *model, *slices, "--out", OUT, *flags


def written(metric):
    return fastevals.load(OUT).metrics.filter(metric=metric)["value"]


def nightly():
    scripts = [peer("polars_ds_auc", logs.nightly(10), way) for way in ("eager", "lazy")]
    ours, *theirs = side_by_side(nightly_job(10), *scripts, runs=3)
    assert_allclose(written("roc_auc"), json.loads(min(theirs).output), rtol=1e-6)
    work = "Nightly log, default metrics with intervals"
    yield Figure(work, ours.seconds, "polars-ds, bare AUCs", min(theirs).seconds, at_most=0.6)


def late_labels():
    late = "--labels", logs.chargebacks(), "--id", "id", "--unlisted", "negative"
    process(*nightly_job(10))
    expected = fastevals.load(OUT).metrics
    inline, joined = side_by_side(nightly_job(10), nightly_job(10, *late), runs=3)
    assert_frame_equal(fastevals.load(OUT).metrics, expected)
    work = "Nightly log, 20,000 late labels"
    yield Figure(work, joined.seconds, "labels inline", inline.seconds, at_most=2)
    yield Figure(work, joined.megabytes, "labels inline", inline.megabytes, "MB", at_most=2)


def start_up():
    path = logs.card_fraud_path()
    job = FASTEVALS, "evaluate", path, "--label", "label", "--score", "logistic", "--out", OUT
    ours, theirs = side_by_side(job, peer("one_kernel", path))
    assert_allclose(written("accuracy")[0], float(theirs.output))
    yield Figure(
        "Card fraud, defaults", ours.seconds, "one cached kernel", theirs.seconds, at_most=1.5
    )
    with tempfile.TemporaryDirectory() as empty:
        first = process(*job, NUMBA_CACHE_DIR=empty)
    yield Figure(
        "Card fraud, a later run", ours.seconds, "the first, which compiles", first.seconds
    )


def hundred_million():
    small, big = side_by_side(nightly_job(10), nightly_job(100), runs=2)
    work = "Nightly log of 100 million rows"
    yield Figure(work, big.seconds, "10 million", small.seconds, at_most=12)
    yield Figure(work, big.megabytes, "10 million", small.megabytes, "MB", at_most=2.5)
    yield Figure(work, big.megabytes, "the limit", 1500, "MB", at_most=1)

    flags = [word for name in CONFUSION for word in ("--metric", name)]
    ours, theirs = side_by_side(
        nightly_job(100, *flags, "--resamples", 0), peer("group_by", logs.nightly(100)), runs=5
    )
    assert_allclose(written("accuracy")[0], float(theirs.output))
    work += ", confusion metrics, no intervals"
    yield Figure(work, ours.seconds, "one Polars group-by", theirs.seconds, at_most=1.1)
