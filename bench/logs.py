"""The benchmarks' logs. Those on disk are made once, in bench/data/."""

from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from fastevals.cli.demo import fraud_log

DATA = Path(__file__).with_name("data")
PUBLIC_LOG = Path(__file__).parents[2] / "shared" / "data" / "card_fraud.parquet"
DAYS, COUNTRIES, PREVALENCE = 30, 20, 0.002


def made_once(name, write):
    path = DATA / name
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        write(draft := DATA / f"draft-{name}")
        draft.rename(path)
    return path


def card_fraud_path():
    """The public card-fraud log where it lies beside the checkout, and else the demo's."""
    if PUBLIC_LOG.exists():
        return PUBLIC_LOG
    names = {"champion": "logistic", "challenger": "boosted"}
    return made_once("demo.parquet", lambda path: fraud_log().rename(names).write_parquet(path))


@cache
def card_fraud():
    log = pl.read_parquet(card_fraud_path()).rechunk()
    return log.with_columns(card=np.random.default_rng(0).integers(0, 50_000, log.height))


def balanced(rows, seed=0):
    random = np.random.default_rng(seed)
    label = random.integers(0, 2, rows, dtype=np.int8)
    return pl.DataFrame({"label": label, "score": expit(random.normal(label - 0.5))})


def regression(rows, seed=0):
    random = np.random.default_rng(seed)
    label = random.normal(100, 15, rows)
    return pl.DataFrame({"label": label, "score": label + random.normal(0.5, 5, rows)})


def in_parts(make, millions):
    def write(folder):
        folder.mkdir(exist_ok=True)
        for part in range(millions):
            make(1_000_000, part).write_parquet(folder / f"{part:03}.parquet")

    return made_once(f"{make.__name__}-{millions}", write)


def nightly(millions):
    """Daily files with 20 countries of uneven size, 0.2% positives and Float32 scores."""

    def write(folder):
        folder.mkdir(exist_ok=True)
        rows, shares = millions * 1_000_000 // DAYS, 1 / np.arange(1, COUNTRIES + 1)
        countries = pl.Series([f"C{number:02}" for number in range(COUNTRIES)])
        for day in range(DAYS):
            random = np.random.default_rng(day)
            label = (random.random(rows) < PREVALENCE).astype(np.int8)
            columns = {
                "id": day * rows + np.arange(rows),
                "date": date(2026, 3, 1) + timedelta(day),
                "country": countries.gather(
                    random.choice(COUNTRIES, rows, p=shares / shares.sum())
                ),
                "label": label,
                "score": expit(2 * random.normal(2.5 * label) - 6).astype(np.float32),
            }
            pl.DataFrame(columns).write_parquet(folder / f"{day:02}.parquet")

    return made_once(f"nightly-{millions}", write)


def chargebacks():
    """The ids of the 10-million-row nightly log's positives: about 20,000."""
    positives = pl.scan_parquet(nightly(10)).filter(label=1).select("id", "label")
    return made_once("chargebacks.parquet", positives.sink_parquet)
