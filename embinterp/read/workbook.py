"""`.xlsx` workbooks. A worksheet is converted to CSV, so that the rules for text tables apply to it."""

import csv
import io
import re
import zipfile
from functools import partial

from embinterp.read import limits
from embinterp.read.ambiguity import Reading
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.node_tokens import format_value
from embinterp.utils.formatting import format_names


def convert_workbook(file: InputFile, name_pattern: str, sheet: str | None = None) -> InputFile:
    """Return a worksheet of `file` as CSV, or `file` itself if it is not a workbook.

    The default `sheet` is the only one with a table, or else the only one whose name matches `name_pattern`.
    """
    if not (file.data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in file.data):
        if sheet is not None:
            raise file.build_error(f"--sheet {quote_value(sheet)} applies only to an .xlsx workbook")
        return file
    from python_calamine import CalamineWorkbook

    with file.wrap_errors(".xlsx"):
        _check_workbook_size(file)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        names, get_sheet = workbook.sheet_names, partial(workbook.get_sheet_by_name, load_merged_cells=True)
        if sheet is None:
            names = [name for name in names if get_sheet(name).width > 1] or names[:1]
            matching_names = [name for name in names if re.search(name_pattern, name, re.IGNORECASE)]
            if len(names) > 1 and len(matching_names) != 1:
                if "edge" not in name_pattern:  # only read_graph has the option
                    raise file.build_error(f"has the sheets {format_names(names)}; save one of them as CSV")
                readings = [Reading(f"the sheet {quote_value(name)}", {"sheet": name}) for name in names]
                raise file.build_ambiguity_error("several sheets have data", readings)
            sheet = (matching_names or names)[0]
        if sheet not in names:
            raise file.build_error(f"--sheet must be one of {format_names(names)}, got {quote_value(sheet)}")
        rows = (worksheet := get_sheet(sheet)).to_python(skip_empty_area=False)
        for (top, column), (bottom, _) in worksheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:  # a vertically merged cell applies to each of its rows
                row[column] = rows[top][column]
    csv.writer(text := io.StringIO()).writerows(map(format_value, row) for row in rows)
    notes = [f"sheet {quote_value(sheet)}"] if len(names) > 1 else []
    data = text.getvalue().encode()
    return InputFile(file.name, data, "utf-8", "row", None, True, notes, {"format": "xlsx"})


def _check_workbook_size(file: InputFile) -> None:
    """Check the uncompressed size, and each sheet's bounding box, which calamine allocates densely."""
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        limits.check_size(file.name, sum(member.file_size for member in archive.infolist()), len(file.data))
        for xml in (archive.read(name) for name in archive.namelist() if "worksheets/" in name):
            n_rows = max(map(int, re.findall(rb""" r=["'][A-Z]*(\d+)""", xml)), default=0)
            column = max(re.findall(rb""" r=["']([A-Z]{2,})""", xml), key=lambda x: (len(x), x), default=b"A")
            n_columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(column)))
            limits.check_size(file.name, 8 * n_rows * n_columns, len(file.data))
