"""The two jobs of docs/guide/nightly.md, night after night, on a log that grows and breaks."""

import re
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fastevals.cli.app import run

PAGE = Path(__file__).parents[3] / "docs" / "guide" / "nightly.md"
FIRST_NIGHT, BREAK = date(2026, 5, 1), date(2026, 5, 12)


def payments():
    """JP has always been weak. The champion loses a feature in BR, and chargebacks take days."""
    random = np.random.default_rng(0)
    days = np.datetime64(FIRST_NIGHT) + np.arange(-120, 30)
    day = days.repeat(np.where(np.is_busday(days), 400, 250))
    rows = len(day)
    country = random.choice(["US", "BR", "JP"], rows, p=[0.45, 0.4, 0.15])
    is_fraud = random.random(rows) < 0.15
    evidence = random.normal(is_fraud * np.where(country == "JP", 3.4, 4.4))
    lost = 4 * is_fraud * (country == "BR") * (day >= np.datetime64(BREAK))
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "ts": day.astype("datetime64[ms]") + random.integers(0, 86_400_000, rows),
            "country": country,
            "champion": expit(evidence - lost + random.normal(0, 0.6, rows) - 3.5).round(2),
            "challenger": expit(evidence - 3.2).round(2),
            "is_fraud": is_fraud,
            "charged_back": day + random.integers(1, 14, rows),
        }
    )


@pytest.mark.slow
def test_thirty_nights_are_silent_until_the_break_and_then_name_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for config in re.findall(r"^```toml\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S):
        Path(config.splitlines()[0].removeprefix("# ")).write_text(config)
    jobs = re.findall(r"bin/fastevals (\w+) --config /opt/fraud/(\S+) --quiet", PAGE.read_text())
    log, mails = payments(), {command: {} for command, _ in jobs}
    for night in (FIRST_NIGHT + timedelta(n) for n in range(30)):
        scores = log.filter(pl.col("ts") < night).drop("is_fraud", "charged_back")
        scores.write_parquet("scores/all.parquet", mkdir=True, compression="uncompressed")
        known = log.filter("is_fraud", pl.col("charged_back") < night)
        known.select("id").write_csv("chargebacks.csv")
        for command, config in jobs:
            flags = ["--resamples", "400"] * (command == "evaluate")  # only to save time
            code = run([command, "--config", config, "--quiet", "--as-of", str(night), *flags])
            if (mail := "".join(capsys.readouterr())) or code:
                mails[command][night] = code, mail

    assert mails["evaluate"] == {}
    nights = list(mails["monitor"])
    assert nights == [BREAK + timedelta(n) for n in range(2, 19)]
    for night, (code, mail) in mails["monitor"].items():
        assert code == 3
        assert mail.splitlines()[0] == "Incidents: fail, 1 open"
        metric = "recall" if night >= BREAK + timedelta(14 + 2) else "alert_rate"
        assert re.search(rf"{metric} in country=BR fell from \S+ to \S+ since {BREAK}", mail)
