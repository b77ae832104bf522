"""The level at which each of many looks at a log is judged, so that they share one risk."""

import math

from fastevals.intervals.days import FEWEST_DAYS

YEAR = 365  # days
_MANY_DAYS = 30


def tail_of_a_look(tail: float, looks: int, days: int) -> float:
    """Return the one-sided level at which all looks together err with a chance of at most `tail`.

    Each look sees the last `days` days. Looks are a day apart, or where they are fewer than a
    year's days, spread over a year. Neighbours then correlate by the share of days that they have
    in common, and the chance that one crosses a bound which the other did not is a value of Owen's
    T. The sum of those chances bounds the risk. Looks that share no day get about Bonferroni's
    level, and a window that grows shares more than one that slides, so the bound holds there too.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtr, ndtri, owens_t, stdtrit

    correlation = max(1 - max(YEAR / looks, 1) / days, 0)
    slope = math.sqrt((1 - correlation) / (1 + correlation))

    def excess(z: float) -> float:
        return float(ndtr(-z) + (looks - 1) * 2 * owens_t(z, slope) - tail)

    level = ndtr(-brentq(excess, -ndtri(tail) - 1, 1 - ndtri(tail / looks)))
    if FEWEST_DAYS <= days < _MANY_DAYS:
        # On some night a few days look alike by chance, so reach out as Student's t does.
        level = ndtr(ndtri(tail) * stdtrit(days - 1, level) / stdtrit(days - 1, tail))
    return float(level)
