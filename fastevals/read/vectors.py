"""A model's probabilities in one column: a list, Spark's vector, or a list of labelled ones."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from fastevals.errors import listing
from fastevals.read.classes import class_of, meanings
from fastevals.read.columns import Column
from fastevals.read.conversion import ConversionError, refuse_any, wrong_type
from fastevals.read.numbers import to_number
from fastevals.read.strings import TEXT_TYPES, as_text, blanked, present

_SPARK = ["type", "size", "indices", "values"]
_LABEL_FIELDS = ("label", "class", "name")
_ONE_HOT = r"^\[\s*(0\.?0*[,\s]+)*1\.?0*([,\s]+0\.?0*)*\s*\]$"
_WANTED = "a list of scores"


def is_vector(values: pl.Series) -> bool:
    if values.dtype.base_type() in TEXT_TYPES:
        first = present(as_text(values.drop_nulls().head(100)))
        return first.str.contains(r"^[\[{]").any()
    return values.dtype.is_nested()


def as_lists(values: pl.Series) -> pl.Series:
    """Return the values as lists of numbers, or of structs with a `label` and a `score`."""
    if isinstance(values.dtype, pl.Struct) and values.struct.fields == _SPARK:
        values = _dense(values.struct.unnest())
    elif isinstance(values.dtype, pl.Array):
        values = values.arr.to_list()
    elif values.dtype.base_type() in (*TEXT_TYPES, pl.Null):
        values = _parsed(present(as_text(values)))
    if not isinstance(values.dtype, pl.List):
        raise wrong_type(values.dtype, _WANTED)
    if not isinstance(inner := values.dtype.inner, pl.Struct):
        return values
    fields = inner.to_schema()
    labels = [name for name in fields if name.lower() in _LABEL_FIELDS]
    if len(fields) != 2 or len(labels) != 1:
        raise wrong_type(values.dtype, _WANTED)
    label, score = (pl.element().struct[name] for name in sorted(fields, key=labels.count)[::-1])
    return values.list.eval(pl.struct(label=label, score=score))


def classes_in(lists: pl.Series) -> list[str]:
    """Return the labels in lists of scores, or else the positions in the first list."""
    if _is_labelled(lists):
        return sorted(as_text(_items(lists).struct["label"]).drop_nulls().unique())
    return [str(at) for at in range(lists.list.len().drop_nulls().head(1).sum())]  # type: ignore[arg-type]


def score_of(lists: pl.Series, column: Column) -> pl.Series:
    """Return the sum of the column's classes' scores. Position i is `among[i]`, or else class i."""
    wanted, order = column.of, column.among
    if _is_labelled(lists):
        return _by_label(lists, wanted, order)
    sizes = lists.list.len()
    if not (sizes > 1).any() and column.option != "class_scores":
        return to_number(lists.list.first())
    if order:
        odd = lists.filter(sizes != len(order)).cast(pl.List(pl.String)).list.join(", ")
        refuse_any(odd, f"has not one score for each of {listing(order)}", "Check --classes.")
    known = [class_of(name) for name in order or map(str, range(sizes.max()))]  # type: ignore[arg-type]
    if unknown := [name for name in wanted if class_of(name) not in known]:
        raise ConversionError(
            f"is a list, and does not say where the class {unknown[0]!r} stands in it. Name the "
            "classes in the list's order, as in --classes A,B."
        )
    positions = sorted({known.index(class_of(name)) for name in wanted})
    first, *rest = (to_number(lists.list.get(at, null_on_oob=True)) for at in positions)
    return sum(rest, first)


def one_hot_classes(values: pl.Series, classes: Sequence[str]) -> pl.Series:
    """Return the class of each label such as [0, 1, 0], and any other labels as they are."""
    if values.dtype.base_type() in (pl.String, pl.Categorical):
        first = values.drop_nulls().head(1).to_list()
        if not (first and re.fullmatch(_ONE_HOT, first[0])):
            return values
        is_one_hot = as_text(values).str.contains(_ONE_HOT)
        found = one_hot_classes(as_lists(blanked(as_text(values), ~is_one_hot)), classes)
        return found.fill_null(as_text(values))
    if values.dtype.base_type() not in (pl.List, pl.Array):
        return values
    lists = as_lists(values).cast(pl.List(pl.Float64))
    is_odd = (lists.list.sum() != 1) | (lists.list.max() != 1) | (lists.list.len() < 2)
    is_odd |= bool(classes) & (lists.list.len() != len(classes))
    odd = lists.filter(is_odd).cast(pl.List(pl.String)).list.join(", ")
    refuse_any(odd, "is a list, but not a single 1 among 0s", "Log each row's class.")
    positions = lists.list.arg_max()
    return pl.Series(classes).gather(positions) if classes else positions.cast(pl.String)


def _by_label(lists: pl.Series, wanted: Collection[str], order: Sequence[str]) -> pl.Series:
    """Return the wanted labels' score, or null where a list of the likeliest lacks them."""
    labels = _items(lists).struct["label"].drop_nulls().unique()
    folded = meanings(labels).str.to_lowercase()
    if order:
        others = labels.filter(~folded.is_in([(class_of(name) or "").lower() for name in order]))
        refuse_any(others, f"has a label that is none of {listing(order)}", "Give --classes.")
    own = labels.filter(folded.is_in([(class_of(name) or "").lower() for name in wanted]))
    if len(labels) > 1 and not len(own) and not order:
        raise ConversionError(
            f"has scores for {listing(labels.sort())}, and none for {listing(wanted)}. "
            "Name the positive class, in the labels' and the list's spelling, with --positive."
        )
    is_own = pl.element().struct["label"].is_in(own.implode())
    scores = lists.list.eval(pl.element().struct["score"].filter(is_own))
    first = to_number(scores.list.first())
    if not (scores.list.len() > 1).any():
        return first
    return blanked(scores.cast(pl.List(first.dtype)).list.sum(), first.is_null())


def _is_labelled(lists: pl.Series) -> bool:
    return isinstance(getattr(lists.dtype, "inner", None), pl.Struct)


def _items(lists: pl.Series) -> pl.Series:
    return lists.filter(lists.list.len() > 0).explode()


def _parsed(text: pl.Series) -> pl.Series:
    """Parse lists as JSON, Python, NumPy and PostgreSQL print them."""
    refuse_any(text.filter(~text.str.contains(r"(?s)^[\[{].*[\]}]$")), "is no list", "Correct it.")
    if not text.str.contains(":", literal=True).any():
        return text.str.extract_all(r"[^\s,\[\]{}]+")
    text = text.zip_with(text.str.contains('"'), text.str.replace_all("'", '"'))
    return text.str.json_decode(infer_schema_length=None)


def _dense(vectors: pl.DataFrame) -> pl.Series:
    """Turn Spark's vectors into lists.

    One of type 0 leaves zeros out and says where the rest are.
    """
    is_sparse = (vectors["type"] == 0).fill_null(False)
    if not is_sparse.any():
        return vectors["values"]
    if (sizes := vectors["size"].filter(is_sparse).unique()).len() > 1:
        raise ConversionError(f"has vectors of the sizes {listing(sizes.sort())}. Give them one.")
    entries = vectors.with_row_index().filter(is_sparse & (vectors["indices"].list.len() > 0))
    entries = entries.explode("indices", "values")
    dense = np.zeros((vectors.height, sizes.item()))
    dense[entries["index"], entries["indices"]] = entries["values"]
    return pl.Series("value", dense).arr.to_list().zip_with(is_sparse, vectors["values"])
