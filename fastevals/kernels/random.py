"""Random numbers from a counter (SplitMix64), so that any stream starts anywhere for free.

NumPy's generators would need a Python object for each slice and resample.
A function that draws an unknown number of words returns the stream's new state too.
"""

import math
from typing import Any

import numpy as np

from fastevals.kernels.compile import helper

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
    """The first state of one resample's stream."""
    return scramble(key + np.uint64(resample) * STRIDE)


@helper
def uniform(state: State) -> float:
    """Strictly between 0 and 1."""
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
    """Hörmann's transformed rejection with a squeeze (BTRS, 1993), for n p of 10 or more."""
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
def _log_factorial_ratio(top: float, bottom: float) -> float:
    """ln(top! / bottom!). Stirling's series keeps the digits that a difference of logs loses."""
    if min(top, bottom) < 100:
        return math.lgamma(top + 1) - math.lgamma(bottom + 1)
    gap = top - bottom
    tail = (1 / top - 1 / bottom) / 12 - (top**-3 - bottom**-3) / 360
    return (top + 0.5) * math.log1p(gap / bottom) + gap * (math.log(bottom) - 1) + tail


@helper
def gamma(state: State, shape: float) -> tuple[float, State]:
    """With scale 1, by Marsaglia and Tsang's method (2000)."""
    state += STRIDE
    if shape == 1:
        return -math.log(uniform(state)), state
    if shape == 0.5:  # the usual pseudo-row
        x, state = _normal(state)
        return x * x / 2, state
    factor = 1.0
    if shape < 1:
        factor = math.exp(math.log(uniform(state)) / shape)
        shape += 1
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x, state = _normal(state)
        state += STRIDE
        u, v = uniform(state), (1 + c * x) ** 3
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return factor * d * v, state


@helper
def _normal(state: State) -> tuple[float, State]:
    """By Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(state + STRIDE) - 1, 2 * uniform(state + STRIDE + STRIDE) - 1
        state += STRIDE + STRIDE
        radius = x * x + y * y
        if radius < 1:
            return x * math.sqrt(-2 * math.log(radius) / radius), state
