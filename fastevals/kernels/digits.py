"""Sums without rounding, which are therefore the same in any order.

A float is a whole number times a power of two. It is cut into digits of 20 bits at fixed positions,
and the digits of each position are added up. That is exact for up to 2^33 rows.
"""

import numpy as np

from fastevals.arrays import Array
from fastevals.kernels.compile import Floats, Ints2, OutFloats2, kernel

_BITS, _POSITIONS = 20, 106
_MASK, _FRACTION = (1 << _BITS) - 1, (1 << 52) - 1


@kernel
def _add_digits(bits: Ints2, counts: Floats, digits: OutFloats2) -> None:
    for row in range(len(bits)):
        own = digits[row]
        for column in range(len(counts)):
            word = bits[row, column]
            exponent = (word >> 52) & 2047
            whole = (word & _FRACTION) | (min(exponent, 1) << 52)
            position, shift = divmod(max(exponent, 1), _BITS)
            times, rest = -counts[column] if word < 0 else counts[column], whole >> (_BITS - shift)
            own[position] += times * ((whole << shift) & _MASK)
            own[position + 1] += times * (rest & _MASK)
            own[position + 2] += times * ((rest >> _BITS) & _MASK)
            own[position + 3] += times * (rest >> 2 * _BITS)


def digits_of(values: Array, counts: Array) -> Array:
    """Return the digits of each row's sum, with each column counted so many times."""
    digits = np.zeros((len(values), _POSITIONS))
    _add_digits(np.ascontiguousarray(values).view(np.int64), counts, digits)
    return digits


def totals_of(digits: Array) -> Array:
    return np.asarray(np.ldexp(digits, _BITS * np.arange(_POSITIONS) - 1075).sum(axis=1))
