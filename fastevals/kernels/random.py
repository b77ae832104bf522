"""Random numbers from a counter (SplitMix64), so that any stream starts anywhere for free.

NumPy's generators would need a Python object for each slice and resample.
A function that draws an unknown number of words returns the stream's new state too.
"""

import math
from typing import Any

import numpy as np

from fastevals.arrays import Array
from fastevals.kernels.compile import helper, inlined

State = Any  # a uint64
STRIDE = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.float64(1).view(np.uint64)


@helper
def scramble(state: State) -> State:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@helper
def stream(key: State, resample: int) -> State:
    """Return the first state of one resample's stream."""
    return scramble(key + np.uint64(resample) * STRIDE)


@helper
def uniform(state: State) -> float:
    """Return a uniform draw strictly between 0 and 1."""
    one_to_two = np.uint64(scramble(state) >> np.uint64(12) | _ONE).view(np.float64)
    return float(one_to_two - (1 - 2.0**-53))


@helper
def binomial(state: State, trials: float, chance: float) -> tuple[float, State]:
    rarer = min(chance, 1 - chance)
    if trials * rarer <= 0:
        hits = 0.0
    elif trials * rarer < 10:
        hits, state = _binomial_by_inversion(state, trials, rarer)
    else:
        hits, state = _binomial_by_rejection(state, trials, rarer)
    return (hits if chance <= 0.5 else trials - hits), state


@helper
def _binomial_by_inversion(state: State, n: float, p: float) -> tuple[float, State]:
    state += STRIDE
    left, hits, odds = uniform(state), 0.0, p / (1 - p)
    mass = math.exp(n * math.log1p(-p))
    while left > mass and mass > 1e-17 and hits < n:
        left -= mass
        hits += 1
        mass *= odds * (n - hits + 1) / hits
    return hits, state


@helper
def _binomial_by_rejection(state: State, n: float, p: float) -> tuple[float, State]:
    """Draw a binomial with n p of 10 or more, by Hörmann's transformed rejection (BTRS, 1993)."""
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = uniform(state + STRIDE) - 0.5, uniform(state + STRIDE + STRIDE)
        state += STRIDE + STRIDE
        edge = 0.5 - abs(u)
        hits = np.floor((2 * a / edge + b) * u + n * p + 0.5)
        if hits < 0 or hits > n:
            continue
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return hits, state
        mode = np.floor((n + 1) * p)
        log_mass_over_mode = (
            (hits - mode) * math.log(p / (1 - p))
            - _log_factorial_ratio(hits, mode)
            - _log_factorial_ratio(n - hits, n - mode)
        )
        if math.log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)) <= log_mass_over_mode:
            return hits, state


@helper
def _stirling_tail(x: float) -> float:
    return x * (1 / 12 - x * x * (1 / 360 - x * x * (1 / 1260 - x * x / 1680)))


@helper
def _log_factorial_ratio(top: float, bottom: float) -> float:
    """Return ln(top! / bottom!). Stirling's series keeps digits that a difference of logs loses."""
    if min(top, bottom) < 16:
        return math.lgamma(top + 1) - math.lgamma(bottom + 1)
    gap = top - bottom
    tail = _stirling_tail(1 / top) - _stirling_tail(1 / bottom)
    return (top + 0.5) * math.log1p(gap / bottom) + gap * (math.log(bottom) - 1) + tail


def _ziggurat(layers: int = 256, edge: float = 3.6541528853610088) -> Array:
    """Return the widths of equal layers under the normal density (Marsaglia and Tsang, 2000)."""
    height = math.exp(-(edge**2) / 2)
    area = edge * height + math.sqrt(math.pi / 2) * math.erfc(edge / math.sqrt(2))
    widths = [area / height, edge]  # the lowest stands for the tail too
    while len(widths) < layers:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _ziggurat()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)


@inlined
def _normal(word: State) -> float:
    """Return a normal draw, which 98 times in 100 needs only the word's top 32 and low 8 bits."""
    layer = word & np.uint64(255)
    x = (np.int64(word) >> 32) * 2.0**-31 * _WIDTHS[layer]
    return float(x) if abs(x) < _WIDTHS[layer + np.uint64(1)] else _normal_at_edge(word, x)


@helper
def _normal_at_edge(word: State, x: float) -> float:
    while True:
        layer, state = np.int64(word & np.uint64(255)), ~word
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        while layer == 0:
            state += STRIDE + STRIDE
            beyond = -math.log(uniform(state - STRIDE)) / _WIDTHS[1]
            if -2 * math.log(uniform(state)) > beyond * beyond:
                return math.copysign(_WIDTHS[1] + beyond, x)
        low, high = _HEIGHTS[layer], _HEIGHTS[layer + 1]
        if low + (high - low) * uniform(state) < math.exp(-x * x / 2):
            return x
        word = scramble(state + STRIDE)
        x = (np.int64(word) >> 32) * 2.0**-31 * _WIDTHS[word & np.uint64(255)]


@helper
def gammas(key: State, first: int, shape: float, drawn: Array) -> None:
    """Draw gammas of scale 1 for the replicates from `first` on (Marsaglia and Tsang, 2000)."""
    d = shape + (shape < 1) - 1 / 3
    c = 1 / math.sqrt(9 * d)
    squeeze = 0.0158 / d  # tighter than theirs; it bounds the log below wherever v > 1/8
    for replicate in range(len(drawn)):
        word = stream(key, first + replicate)
        x = _normal(word)
        if shape == 0.5:  # the usual pseudo-row
            drawn[replicate] = x * x / 2 + 1e-20  # never 0, which no metric could divide by
            continue
        while True:
            u, v = (
                (np.int64(word >> np.uint64(8) & np.uint64(2**24 - 1)) + 0.5) * 2.0**-24,
                1 + c * x,
            )
            v, square = v * v * v, x * x
            if u < 1 - squeeze * square * square and v > 0.125:
                break
            if v > 0 and math.log(u) < square / 2 + d * (1 - v + math.log(v)):
                break
            word = scramble(word + STRIDE)
            x = _normal(word)
        drawn[replicate] = d * v
    for replicate in range(len(drawn) if shape < 1 and shape != 0.5 else 0):
        drawn[replicate] *= math.exp(math.log(uniform(stream(~key, first + replicate))) / shape)
