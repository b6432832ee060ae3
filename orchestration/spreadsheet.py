"""CSV that a spreadsheet opens as data, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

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
