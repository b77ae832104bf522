"""Text, however it is stored, and the words that stand for a missing value."""

import json

import polars as pl

from fastevals.read.conversion import ConversionError

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum, pl.Binary)
# Text that repeats, such as a key. Polars reads it from a Parquet dictionary without hashing it.
CODED = pl.Categorical(pl.Categories("fastevals"))
# As R, Excel, pandas, SQL and Hive write them. "None" is left out, as it is often a real class.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL", "\\N", "\\\\N")
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NO_VALUE = [*MISSING, "", "None", "Null", "na", "NaT"]
# UTF-8 with no control character, in hex.
_PRINTABLE = r"^([2-7].|(c[2-9a-f]|d.)[89ab].|e.([89ab].){2}|f0([89ab].){3})*$"


def as_text(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.Extension):
        return _extension_as_text(values, values.dtype)
    try:
        return _with_uuids(values) if values.dtype == pl.Binary else values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise ConversionError(
            "holds bytes that are not UTF-8 text. Store it as text or as hex."
        ) from None


def _extension_as_text(values: pl.Series, dtype: pl.Extension) -> pl.Series:
    """Return what pd.cut and to_period make, as the text that pandas prints."""
    stored = values.ext.storage()
    if dtype.ext_name() not in ("pandas.interval", "pandas.period"):
        return as_text(stored)
    details = json.loads(dtype.ext_metadata() or "{}")
    if closed := details.get("closed"):
        left, right = (end.cast(pl.String) for end in stored.struct.unnest())
        opening = "[" if closed in ("left", "both") else "("
        return opening + left + ", " + right + ("]" if closed in ("right", "both") else ")")
    try:
        import pandas
    except ImportError:
        raise ConversionError("holds pandas' periods. Install pandas, or store dates.") from None
    ordinals = stored.unique().drop_nulls()
    periods = pandas.PeriodIndex.from_ordinals(ordinals.to_numpy(), freq=details["freq"])
    return stored.replace_strict(ordinals, list(map(str, periods)), return_dtype=pl.String)


def _with_uuids(values: pl.Series) -> pl.Series:
    """Return bytes as text, with UUIDs spelled out.

    Polars gives a UUID as bare bytes: 16 of them that do not spell printable text.
    """
    digits = values.filter(values.bin.size() == 16).unique().bin.encode("hex")
    digits = digits.filter(~digits.str.contains(_PRINTABLE))
    uuids = digits.str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return values.replace(digits.str.decode("hex"), uuids.cast(pl.Binary)).cast(pl.String)


def present(text: pl.Series) -> pl.Series:
    """Trim text that should be numbers or times, and make it null where it says there is none."""
    trimmed = text.str.strip_chars()
    return blanked(trimmed, trimmed.is_in(_NO_VALUE))


def blanked(values: pl.Series, where: pl.Series) -> pl.Series:
    """Return the values, with null where the mask is true."""
    blank = pl.when(where.fill_null(False)).then(None).otherwise(values)
    return pl.select(blank).to_series().alias(values.name)


def is_blank(keys: pl.Series) -> pl.Series:
    if keys.dtype == pl.String:
        return (keys.str.strip_chars() == "").fill_null(True)
    return (keys.fill_nan(None) if keys.dtype.is_float() else keys).is_null()
