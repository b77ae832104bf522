"""Logs drawn from card fraud, which stands for the truth. A row counts for `n` transactions."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from bench.logs import card_fraud
from bench.simulate import Errors, normal_grid

MODELS = ["boosted", "logistic"]


@cache
def _distinct_rows():
    """Negatives' scores under 0.03 are rounded to powers of 3, so that a log has few rows."""
    score, is_fraud = pl.col(MODELS).cast(pl.Float64), pl.col("label") == 1
    rounded = pl.lit(3.0).pow(score.clip(1e-5).log(3).round())
    rows = card_fraud().select(
        pl.when(is_fraud | (score >= 0.03)).then(score).otherwise(rounded),
        label=is_fraud,
        amount=pl.col("amount") * is_fraud,
    )
    return rows.group_by(pl.all()).len("n").sort(pl.all())


@dataclass(frozen=True)
class CardFraud:
    frauds: int = 492  # in a log, on average
    kept: float = 1  # the share of negatives that the log keeps, weighted up
    model: str = "boosted"
    has_rival: bool = False
    days: int = 1
    day_effect: float = 0  # the deviation of a day's recall and fpr, on the logit
    is_clustered: bool = False  # by day

    def options(self):
        models = ["model", "rival"] if self.has_rival else ["model"]
        return {"score": models, "amount": "amount", "profit": ["tp=amount - 5", "fp=-5"]}

    def design(self):
        clustered = {"cluster": "day"} if self.is_clustered else {}
        return {"count": "n"} | clustered | ({"weight": "weight"} if self.kept < 1 else {})

    def _rows(self):
        (rival,) = set(MODELS) - {self.model}
        return _distinct_rows().rename({self.model: "model", rival: "rival"})

    def _expected(self, normals):
        """For each pair of a day's two effects, how many of each row it has on average."""
        label, score, n = (self._rows()[name].to_numpy() for name in ("label", "model", "n"))
        odds = n * np.exp(self.day_effect * normals[:, label.astype(int)] * (score >= 0.5))
        for members in (label, ~label):
            odds[:, members] *= n[members].sum() / odds[:, members].sum(axis=1, keepdims=True)
        return odds * self.frauds / n[label].sum() / self.days

    def logs(self, trials, random):
        rows = self._rows().with_columns(weight=pl.when("label").then(1).otherwise(1 / self.kept))
        expected = self._expected(random.normal(size=(trials * self.days, 2)))
        counts = random.poisson(expected / rows["weight"].to_numpy())
        day, row = np.nonzero(counts)
        return rows[row].with_columns(n=counts[day, row], day=day, trial=day // self.days)

    def population(self):
        expected = self._expected(np.repeat(normal_grid(200)[:, None], 2, axis=1))
        return self._rows().with_columns(weight=self.days * expected.mean(axis=0))


class Amounts(Errors):
    """A regression whose errors are the transactions' amounts."""

    def _rows(self, size, random):
        label = random.normal(size=size)
        errors = random.choice(card_fraud()["amount"].to_numpy(), size)
        return pl.DataFrame({"label": label, "model": label + errors})
