"""CSV that a spreadsheet opens as data, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

FORMULA = re.compile(r"(?![+-]?[\d.]+$)\s*[=+\-@]")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Text that could start a formula gets a leading apostrophe."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row
        )
    return stream.getvalue()


def frame_to_csv(table: pd.DataFrame) -> str:
    cells = table.astype(object).where(table.notna(), None)
    return to_csv(list(table.columns), cells.itertuples(index=False))
