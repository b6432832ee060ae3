"""Excel workbooks. Every cell becomes text, since one column may hold several types."""

import io
from collections.abc import Collection

import pandas as pd

from practica.errors import InputError, suggest
from practica.transforms.files.cells import Cells, kept_columns
from practica.transforms.files.headers import HEADER_SEARCH_ROWS, find_header
from practica.transforms.files.settings import FileSettings

EXACT_BELOW = 1e15  # A spreadsheet keeps 15 digits of a number.


def read_workbook(
    name: str, content: bytes, wanted: Collection[str], settings: FileSettings
) -> Cells:
    book = pd.read_excel(
        io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    sheet = settings.sheet
    if sheet is not None and sheet not in book:
        raise InputError(f"{name} has no sheet '{sheet}'. {suggest(sheet, book)}")
    sheets = {tab: book[tab].map(_cell_text).astype("str") for tab in ([sheet] if sheet else book)}
    found = {
        tab: find_header(cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist(), wanted)
        for tab, cells in sheets.items()
        if not cells.empty
    }
    if not found:
        raise InputError(f"{name} is empty.")
    best = max(found, key=lambda tab: found[tab][:2])
    rivals = [other for other in found if wanted and 0 < found[other][0] == found[best][0]]
    if len(rivals) > 1:
        raise InputError(f"In {name}, the sheets {rivals} all fit. Choose one with source.sheet.")
    cells, row = sheets[best], found[best][2]
    header = [cell.strip() for cell in cells.iloc[row]]
    frame = cells.iloc[row + 1 :].set_axis(header, axis=1)
    frame = frame.iloc[:, kept_columns(header, wanted, name)]
    return Cells(name, frame.set_axis(frame.index + 1), header)


def _cell_text(cell: object) -> str:
    if isinstance(cell, int | float) and abs(cell) >= EXACT_BELOW:
        return f"{cell:.14E}"
    if not isinstance(cell, float):
        return str(cell)
    # A fourth decimal keeps the number 1.125 from being read as 1125 under a decimal comma.
    return f"{cell:.4f}" if abs(cell) >= 1 and str(cell)[-4:-3] == "." else str(cell)
