"""Sorting rows of several columns by packing their bits into one word for each row.

NumPy sorts values several times as fast as it finds their order. So a row's number rides in its
word's low bits, and only the rows that a word cannot tell apart are sorted again.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Ints

WORD = 63  # bits, so that a word is never negative


class Field(NamedTuple):
    """Whole numbers that sort as a column does, and that span `bits` bits from `lowest`."""

    numbers: Array
    lowest: Any
    bits: int

    @classmethod
    def of(cls, column: Array) -> "Field":
        if column.dtype.kind == "f":
            column = np.add(column, 0.0, dtype=np.float64).view(np.int64)  # -0 becomes 0
            if column.min() < 0:  # the bits of a negative float fall as it rises
                column ^= (column >> 63) & np.iinfo(np.int64).max
        lowest = column.min()
        return cls(column, lowest, (int(column.max()) - int(lowest)).bit_length())

    def append_to(self, words: Array) -> None:
        """Move each word's bits up, and put the row's number beneath them."""
        if self.bits:
            words <<= self.bits
            # Both steps may wrap around, and their sum fits.
            np.add(words, self.numbers, out=words, dtype=words.dtype, casting="unsafe")
            if self.lowest:
                words -= self.lowest.astype(words.dtype)

    def cut(self, bits: int) -> tuple["Field", Array]:
        """Return the field of the highest so many bits, and the numbers in the other bits."""
        rest = self.bits - bits
        numbers = np.subtract(self.numbers, self.lowest, dtype=np.uint64, casting="unsafe")
        low = numbers & np.uint64((1 << rest) - 1)
        numbers >>= rest
        return Field(numbers, 0, bits), low


def packed(fields: Sequence[Field]) -> Array:
    """Return a word for each row, in the narrowest type. The fields must fit in one."""
    bits = sum(field.bits for field in fields)
    words = np.zeros(len(fields[0].numbers), np.min_scalar_type(1 << bits))
    for field in fields:
        field.append_to(words)
    return words


def unpacked(words: Array, fields: Sequence[Field]) -> list[Array]:
    """Return the columns of whole numbers that `packed` made these words from."""
    columns, below = [], sum(field.bits for field in fields)
    for numbers, lowest, bits in fields:
        below -= bits
        column = np.zeros(len(words), f"u{numbers.itemsize}")
        if bits:
            np.right_shift(words, below, out=column, casting="unsafe")
            column &= (1 << bits) - 1
        column = column.view(numbers.dtype)
        columns.append(np.add(column, lowest, out=column) if lowest else column)
    return columns


def sorted_rows(columns: Sequence[Array]) -> tuple[Ints, Bools]:
    """Return the order that sorts the rows, and for each place whether a new row begins there."""
    if not len(columns[0]):
        return np.zeros(0, np.int64), np.zeros(0, np.bool_)
    pending = deque(columns)
    order, begins = _sorted_by_one_word(pending, slice(None), [])
    while pending and not begins.all():
        tied = np.flatnonzero(~(begins & np.append(begins[1:], True)))
        rows = order[tied]
        within, begins[tied] = _sorted_by_one_word(pending, rows, [Field.of(begins[tied].cumsum())])
        order[tied] = rows[within]
    return order, begins


def _sorted_by_one_word(
    pending: deque[Array], rows: Ints | slice, fields: list[Field]
) -> tuple[Ints, Bools]:
    """Sort some rows by the fields, and then by as many bits of the pending columns as fit."""
    height = len(pending[0])
    count = height if isinstance(rows, slice) else len(rows)
    row_bits = count.bit_length()
    while pending and (room := WORD - row_bits - sum(field.bits for field in fields)):
        field = Field.of(pending.popleft()[rows])
        if field.bits > room:
            pending.appendleft(np.empty(height, np.uint64))
            field, pending[0][rows] = field.cut(room)
        fields.append(field)
    words = np.zeros(count, np.int64)
    for field in (*fields, Field(np.arange(count, dtype=np.uint32), 0, row_bits)):
        field.append_to(words)
    if (words[1:] < words[:-1]).any():
        words.sort()
    order, begins = words & (1 << row_bits) - 1, np.ones(count, np.bool_)
    words >>= row_bits
    np.not_equal(words[1:], words[:-1], out=begins[1:])
    return order, begins
