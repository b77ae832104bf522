"""Joining the entries of --labels to the rows of a log.

The join runs once, in a pass that reads only the ids. Each part of the log then takes along the
entries of its own rows, so later passes neither join nor need all of --labels.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fastevals.errors import InputError, Note, counted, quoted
from fastevals.read.formats.reader import BATCH_ROWS
from fastevals.read.keys import to_id
from fastevals.read.label_files import LabelFiles
from fastevals.read.late_labels import HAS_ENTRY, ID, LABEL, ROW, ZEROS, late_name, split_zeros
from fastevals.read.log import Log, Part
from fastevals.read.repeated_ids import PART, IdSample, has_repeats, merge_agreeing
from fastevals.runtime.runner import Runner

_ENTRY, _HASH = "\0entry", "\0hash"
_MANY_UNMATCHED = 0.05
_ROUNDED = r"^[0-9]([.,][0-9]+)?E\+[0-9]{2}$"  # as a spreadsheet writes a long number


Joins = dict[Hashable, tuple[pl.DataFrame, IdSample]]


def join_labels(log: Log, files: LabelFiles, runner: Runner, known: Joins) -> tuple[Log, bool]:
    """Return the log with each part's entries, and whether some id was seen in several rows.

    `known` keeps the join for a further choice of columns from the same rows and entries.
    """
    entries = _one_for_each_id(files, log)
    keys = entries.select(ID, pl.col(ID).hash().alias(_HASH)).with_row_index(_ENTRY)
    # A join hashes all the entries, so it waits for at least as many rows.
    numbered, size = list(enumerate(log.parts)), 1 + 2 * entries.height // BATCH_ROWS
    tasks = [numbered[at : at + size] for at in range(0, len(numbered), size)]
    shares = ((part.name, *(each.reader.rows for each in part.fragments)) for part in log.parts)
    if (identity := (keys.drop(ID).hash_rows().sum(), *shares)) not in known:
        found, sample = [], IdSample()
        for pairs, seen in runner.map("Joining labels", partial(_join, keys), tasks):
            found.append(pairs)
            sample = IdSample.merge([sample, seen])
        known[identity] = pl.concat(found), sample
    pairs, sample = known[identity]
    pairs = _without_false_matches(pairs, entries, log, files)

    rows_of_each = np.bincount(pairs[_ENTRY].drop_nulls().to_numpy(), minlength=entries.height)
    unmatched = entries[ID].filter(pl.Series(rows_of_each == 0))
    notes = _check_matches(log, files, unmatched, entries.height - len(unmatched))
    if without_id := pairs[_ENTRY].null_count():
        notes.append(f"{_id_name(log)!r} is empty in {counted(without_id)}, so no entry is theirs.")

    values = entries.select(LABEL, *map(late_name, files.late.columns))
    # A row without an id gets an entry of nulls, as it is not known to be unlisted.
    joined = pairs.hstack(values[pairs[_ENTRY]]).with_columns(pl.lit(True).alias(HAS_ENTRY))
    if entries[ZEROS].max():
        joined = _one_for_each_row(joined, entries, files, log)
    by_part = joined.partition_by(PART, as_dict=True)
    parts = [
        _with_entries(part, by_part.get((at,), joined.clear()), entries[ID])
        for at, part in numbered
    ]
    log = replace(
        log,
        parts=parts,
        notes=[*log.notes, *(Note(text, kind="log") for text in (*files.notes, *notes))],
    )
    return log, sample.has_repeats or rows_of_each.max(initial=0) > 1


def _one_for_each_id(files: LabelFiles, log: Log) -> pl.DataFrame:
    """Return the entries with their ids in the log's type, or null where they cannot be."""
    entries = files.entries.drop_nulls(ID)
    if entries[ID].dtype != files.log_id_type:
        entries = entries.with_columns(to_id(entries[ID], files.log_id_type))
    if has_repeats(entries[ID].drop_nulls().hash().to_numpy()):
        with_id, without = entries.drop_nulls(ID), entries.filter(entries[ID].is_null())
        entries = pl.concat([_merged(with_id, [ID], files, log), without], how="diagonal")
    return entries.with_columns(split_zeros(entries[ID])).rechunk()


def _one_for_each_row(
    joined: pl.DataFrame, entries: pl.DataFrame, files: LabelFiles, log: Log
) -> pl.DataFrame:
    """Merge the entries that found one row, as 007 does from one file and 7 from another."""
    if not has_repeats(joined.select(PART, ROW).hash_rows().to_numpy()):
        return joined
    joined = joined.with_columns(entries[ID].gather(joined[_ENTRY])).sort(_ENTRY)
    return _merged(joined, [PART, ROW, ID], files, log).drop(ID)


def _merged(entries: pl.DataFrame, keys: list[str], files: LabelFiles, log: Log) -> pl.DataFrame:
    columns = {late_name(name): name for name in files.late.columns}
    if files.late.time:
        entries = entries.with_columns(pl.col(late_name(files.late.time)).first().over(keys))
    classes = {LABEL} if entries.schema[LABEL] == pl.Enum else set()
    return merge_agreeing(entries, keys, columns, classes, files.late.name, _id_name(log))


def _join(keys: pl.DataFrame, parts: Sequence[tuple[int, Part]]) -> tuple[pl.DataFrame, IdSample]:
    """Return the rows that have an entry or no id, and a sample of all the ids."""
    found, sample = [], IdSample()
    for rows in _numbered_ids(parts, keys.schema[ID], keys.height):
        rows = rows.with_columns(split_zeros(rows[ID]))
        # Joining the hashes and comparing the ids afterwards is twice as fast for text.
        hashes = rows[ID].hash().alias(_HASH)
        sample = IdSample.merge([sample, IdSample.of(hashes.filter(rows[ID].is_not_null()))])
        query = rows.with_columns(hashes).lazy().join(keys.lazy().drop(ID), _HASH).drop(_HASH)
        matched = query.collect(engine="streaming")  # in no fixed order
        is_same = matched[ID] == keys[ID].gather(matched[_ENTRY])
        found += [matched.drop(ID).filter(is_same), rows.filter(rows[ID].is_null()).drop(ID)]
    return pl.concat(found, how="diagonal"), sample


def _numbered_ids(
    parts: Sequence[tuple[int, Part]], dtype: pl.DataType, at_least: int
) -> Iterator[pl.DataFrame]:
    """Yield the ids with their parts and positions, in frames of at least so many rows."""
    held = [pl.DataFrame(schema={ROW: pl.UInt32, ID: dtype, PART: pl.UInt32})]
    for number, part in parts:
        start = 0
        for ids in part.ids():
            if sum(map(len, held)) > at_least:
                yield pl.concat(held)
                held = []
            rows = ids.to_frame(ID).with_row_index(ROW, start)
            held.append(rows.with_columns(pl.lit(number, pl.UInt32).alias(PART)))
            start += len(ids)
    yield pl.concat(held)


def _without_false_matches(
    pairs: pl.DataFrame, entries: pl.DataFrame, log: Log, files: LabelFiles
) -> pl.DataFrame:
    """Drop the matches that hold only without leading zeros, where those tell two ids apart."""
    is_exact = (pairs[ZEROS] == entries[ZEROS].gather(pairs[_ENTRY])).fill_null(True)
    if is_exact.all():
        return pairs
    spellings = pairs.select(_ENTRY, ZEROS).drop_nulls().unique().sort(_ENTRY, ZEROS)
    if not len(alike := spellings.filter(pl.col(_ENTRY).is_duplicated())):
        return pairs
    if entries[ZEROS].max():  # so no spreadsheet has stripped them
        return pairs.filter(is_exact)
    id = entries[ID][alike[_ENTRY][0]]
    first, second = (quoted("0" * zeros + id) for zeros in alike[ZEROS][:2])
    raise InputError(
        f"{log.name} has the ids {first} and {second}, and {quoted(id)} in {files.late.name} may "
        "be either, as none of its ids has a zero in front. Export them again as text, or write "
        "the ids of the log in one way."
    )


def _check_matches(log: Log, files: LabelFiles, unmatched: pl.Series, matched: int) -> list[str]:
    """Refuse entries that cannot be trusted to find their rows, and note when many find none."""
    name, written = files.late.name, files.entries[ID].drop_nulls()
    as_written = unmatched if unmatched.dtype == written.dtype else written
    if written.dtype == pl.String and (is_rounded := as_written.str.contains(_ROUNDED)).any():
        raise InputError(
            f"{name} has ids such as {quoted(as_written.filter(is_rounded)[0])}, which a "
            "spreadsheet has rounded. Export them again as text."
        )
    advice = f"Check that {_id_name(log)!r} is written alike in both, and that their days overlap."
    if not matched:
        problem = f"{name} has no entry with an id."
        if len(written):
            problem = f"No id of {name}, such as {quoted(written[0])}, is in {log.name}. {advice}"
        if files.late.unlisted_is_negative:
            raise InputError(f"--unlisted negative would make every row a negative. {problem}")
        return [problem]
    total = matched + len(unmatched)
    if log.is_pruned or len(unmatched) <= max(1, _MANY_UNMATCHED * total):
        return []
    return [f"Only {matched:,} of the {counted(total, 'id')} in {name} are in the log. {advice}"]


def _with_entries(part: Part, joined: pl.DataFrame, ids: pl.Series) -> Part:
    if part.has_fixed_order:
        return replace(part, entries=joined.drop(PART, ZEROS, _ENTRY))
    by_id = joined.with_columns(ids.gather(joined[_ENTRY])).unique([ID, ZEROS])
    return replace(part, entries=by_id.drop(PART, ROW, _ENTRY))


def _id_name(log: Log) -> str:
    return log.projection.columns[ID].name
