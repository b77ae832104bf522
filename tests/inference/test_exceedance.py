import numpy as np
import pytest

from fastevals.inference.exceedance import bootstrap_p_value, shares_beyond_zero
from fastevals.resampling.replicates import Replicates
from tests.samples import run


@pytest.mark.parametrize(("law", "least"), [("exponential", 0.8), ("normal", 0.1)])
def test_a_share_beyond_the_replicates_keeps_its_level(law, least):
    """One more draw from the replicates' own distribution stands for 0."""
    draws = getattr(np.random.default_rng(0), law)(size=(100_000, 26))
    _, at_least = shares_beyond_zero(Replicates([draws[:, 1:] - draws[:, :1]]))
    for level in (0.01, 0.003):  # counting alone ends at 1/26
        assert least * level < (at_least <= level).mean() < 1.15 * level


def test_replicates_that_tie_or_are_undefined_are_only_counted():
    values = np.array([[2.0] * 99, [-2.0] * 99, [np.nan] * 95 + [1, 1.1, 1.2, 1.3], [np.nan] * 99])
    found = bootstrap_p_value(np.array([2, -2, 1, 1]), Replicates([values]))
    assert found[0] == pytest.approx([0.02, 0.02, 0.4, 1])


@pytest.mark.parametrize("metric", ["f1", "brier"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_plain_gap_is_significant_with_few_resamples_and_many_models(metric, sign):
    random = np.random.default_rng(0)
    label = np.arange(600) % 2
    leads = {"old": 0.3} | {f"new{n}": 0.3 + 0.25 * sign for n in range(5)}
    scores = {m: lead * label + (1 - lead) * random.random(600) for m, lead in leads.items()}
    options = {"score": list(leads), "baseline": "old", "metric": metric, "resamples": 100}
    assert run({"label": label, **scores}, **options).comparison["p_adjusted"].max() < 0.01
