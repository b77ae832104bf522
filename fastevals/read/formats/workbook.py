"""An Excel workbook, which is read whole."""

import io
import zipfile
from typing import Any

import polars as pl

from fastevals.errors import InputError, import_extra, listing
from fastevals.read.files import File
from fastevals.read.formats.dialect import column_names, count_named, find_header, refuse_totals
from fastevals.read.formats.frames import Frame

MOST_BYTES = 1 << 30  # unpacked


def read_workbook(file: File, named: frozenset[str]) -> Frame:
    """Read the sheet whose header has the most of the `named` columns."""
    with file.open() as stream:
        is_zip = stream.read(2) == b"PK"
        members = zipfile.ZipFile(stream).infolist() if is_zip else []
        if is_zip and not any(each.filename.startswith("xl/") for each in members):
            raise InputError(f"{file.name} is a zip archive, and no Excel workbook. Unpack it.")
        if max(file.size, sum(each.file_size for each in members)) > MOST_BYTES:
            raise InputError(
                f"{file.name} unpacks to over {MOST_BYTES >> 20:,} MB, and a workbook is read "
                "whole. Save its sheet as CSV."
            )
        stream.seek(0)
        content = stream.read()
    import_extra("fastexcel", "excel")

    def read(**options: Any) -> Any:
        options |= {"drop_empty_rows": False, "drop_empty_cols": False, "raise_if_empty": False}
        return pl.read_excel(io.BytesIO(content), **options)

    # As text a number keeps only nine decimals, so only the header is found that way.
    top = {"n_rows": 200, "skip_rows": 0}
    headers = {}
    for sheet, cells in read(
        sheet_id=0, has_header=False, infer_schema_length=0, read_options=top
    ).items():
        if rows := [
            (at, [c or "" for c in row]) for at, row in enumerate(cells.rows()) if any(row)
        ]:
            headers[sheet] = rows[find_header(rows, named)]
    hits = {sheet: count_named(header, named) for sheet, (_, header) in headers.items()}
    if len(best := [sheet for sheet in hits if hits[sheet] == max(hits.values())]) != 1:
        found = f"tables in the sheets {listing(best)}" if best else "no rows"
        raise InputError(f"{file.name} has {found}. Save the log in a file of its own.")
    line, header = headers[best[0]]
    frame = read(sheet_name=best[0], infer_schema_length=None, read_options={"header_row": line})
    frame.columns = column_names(header + [""] * (frame.width - len(header)))
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    refuse_totals(file.name, frame.to_series().cast(pl.String).fill_null("").to_list())
    return Frame(frame, file.name)
