"""One column's cells as ids, labels, numbers or times, or the reason why they are none."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.transforms.files.blanks import (
    NO_VALUE,
    PADDING,
    Rows,
    spelt_as,
    without,
    without_blanks,
)
from practica.transforms.files.codes import coded_numbers
from practica.transforms.files.numbers import NumberReadings, as_text, distinct_texts, numbers_among
from practica.transforms.files.settings import FileSettings

ZERO_FRACTION = r"[.,](?:0{1,2}|0{4,})$"  # Three zeros may be thousands.
ZERO_LED = r"0\d{2,}(?:\.\d+)?"  # A quantity may well be padded to two digits.
TOO_LONG = r"\d{16,}"  # For a floating-point number to keep it.
TRUTH = {"true": "1", "false": "0"}


class CellError(InputError):
    """Some cells of a column cannot be read."""

    rows: Rows
    codes: Sequence[str] = ()
    """What they hold, if that looks like a code for no value."""


@dataclass(frozen=True)
class Column:
    """Each distinct text is read once, and `codes` leads from the rows to them."""

    name: str
    cells: pd.Series
    settings: FileSettings
    place: Callable[[int], tuple[str, int]]
    """The file and row number of a position."""
    usual_marks: Callable[[], set[str]]
    """The decimal marks that the table's other columns show."""
    delimiter: str | None

    @cached_property
    def _distinct(self) -> tuple[np.typing.NDArray[np.intp], pd.Series]:
        codes, texts = distinct_texts(self.cells)
        return codes, without_blanks(texts)

    @property
    def spelt(self) -> pd.Series:
        """The distinct texts, whatever the study calls missing."""
        return self._distinct[1]

    @property
    def codes(self) -> np.typing.NDArray[np.intp]:
        return self._distinct[0]

    @cached_property
    def _spelt(self) -> pd.Series:
        """The distinct texts, missing where the study lists that very spelling."""
        declared = {text.strip(PADDING).lower() for text in self.declared("missing")}
        texts = self._distinct[1]
        return without(texts, spelt_as(texts, declared)) if declared else texts

    @cached_property
    def texts(self) -> pd.Series:
        """The distinct texts, missing also where the study lists their number."""
        texts = self._spelt
        if not (declared := numbers_among(self.declared("missing"))):
            return texts
        numbers = NumberReadings(texts).values(self.settings.decimal or ".")
        return texts.mask(numbers.isin(declared) & ~texts.str.fullmatch(ZERO_LED))

    @cached_property
    def filled(self) -> pd.Series:
        """The distinct texts, if they are to be numbers or dates."""
        return without(self.texts, spelt_as(self.texts, NO_VALUE))

    @cached_property
    def readings(self) -> NumberReadings:
        """Of the texts before any is missing by its number, which needs the decimal mark."""
        texts = self._spelt.str.lower()
        return NumberReadings(
            texts.replace(TRUTH) if spelt_as(texts, TRUTH.keys()).any() else texts
        )

    def declared(self, setting: str) -> list[str]:
        return self.settings.declared(setting, self.name)

    def expand(self, distinct: pd.Series) -> pd.Series:
        return pd.Series(distinct.array.take(self.codes), name=distinct.name, copy=False)

    def mostly(self, fits: pd.Series) -> bool:
        """Whether most filled rows have one of these distinct texts."""
        rows = np.bincount(self.codes, minlength=len(fits))
        filled = self.filled.notna().to_numpy()
        return bool(rows[fits.to_numpy() & filled].sum() * 2 > rows[filled].sum())

    def refuse(self, rows: Rows | pd.Series, problem: str) -> CellError:
        rows = np.asarray(rows)
        first = int(np.argmax(rows))
        file, row = self.place(first)
        others = f" (and {rows.sum() - 1:,} more rows)" if rows.sum() > 1 else ""
        error = CellError(
            f"In {file}, column '{self.name}', row {row}{others}: "
            f"'{as_text(self.cells.iloc[first])}' {problem}"
        )
        error.rows = rows
        return error

    def ids(self) -> pd.Series:
        """Text, exactly, but for the .0 that a whole number gets from some exports."""
        texts = self._distinct[1]
        self._refuse_rounded(texts, r"\d[.,]\d+[eE]\+\d+", "an id")
        if not texts.str.fullmatch(r"\d+[.,]\d*[1-9]\d*").any():  # Beside 1.1, 1.0 is a name.
            texts = texts.str.replace(r"^(\d+)[.,]00?$", r"\1", regex=True)
        return self.expand(texts)

    def labels(self) -> pd.Series:
        """Text, with a number spelled the same way whatever saved it."""
        texts = self.texts
        self._refuse_rounded(texts, r"\d[.,]\d+[eE]\+(?:1[1-9]|2\d)", "a code")
        if texts.dropna().str.fullmatch(r"-?\d+(?:[.,]\d+)?").all() and not self._is_diagnoses():
            texts = texts.str.replace(ZERO_FRACTION, "", regex=True)
            texts = texts.str.replace(r",(\d{1,2})$", r".\1", regex=True)
        if texts.dropna().str.lower().isin(TRUTH).all():
            texts = texts.str.lower()
        return self.expand(texts)

    def _is_diagnoses(self) -> bool:
        """Codes such as 250.00 beside 401.9 or 008.45, whose zeros all count."""
        texts = self.texts.dropna()
        uneven = texts.str.contains(r"\.\d0$").any() and texts.str.contains(r"\.\d$").any()
        named = self.settings.lists("categorical", self.name)
        return bool(texts.str.fullmatch(r"0\d\d\.\d*[1-9]\d*").any() or (named and uneven))

    def _refuse_rounded(self, texts: pd.Series, spelling: str, what: str) -> None:
        rounded = self.expand(texts.str.fullmatch(spelling))
        if self.cells.dtype in (np.float32, np.float64):
            rounded |= self.cells.abs() > 2 ** (np.finfo(self.cells.dtype).nmant + 1)
        if rounded.any():
            problem = f"is {what} that a spreadsheet has rounded, or that was stored as a float. "
            raise self.refuse(rounded, problem + "Export the column as text.")

    def holds_names(self) -> bool:
        """Whether its digits are codes, which as numbers would lose zeros or last digits."""
        if self.cells.dtype.kind in "iu":
            return bool((self.cells >= 10**15).any())
        if self.cells.dtype.kind in "bfM":
            return False
        return bool(self.filled.str.fullmatch(f"{ZERO_LED}|{TOO_LONG}").any()) and self.mostly(
            self.filled.str.fullmatch(r"[A-Za-z]?[\d.]+")
        )

    def numbers(self) -> pd.Series | None:
        """Numbers if most cells are, in which case all must be. An empty column counts."""
        if self.cells.dtype.kind == "M":
            return None
        if self.cells.dtype.kind in "biuf":
            # By way of text, a single-precision 2.6 becomes 2.6 and not 2.5999999.
            exact = self.cells.astype("str") if self.cells.dtype == np.float32 else self.cells
            numbers = exact.astype(float)
        else:
            readings = self.readings
            if self.filled.notna().any() and not self.mostly(readings.readable):
                return None
            if (unreadable := self.filled.notna() & ~readings.readable).any():
                raise self.refuse(
                    self.expand(unreadable),
                    "is not a number, as most of the column is. Correct it, list it under "
                    "source.missing, or list the column under source.categorical.",
                )
            numbers = self.expand(readings.values(self._decimal_mark(readings)))
        declared = numbers_among(self.declared("missing"))
        return numbers.mask(numbers.isin(declared)) if declared else numbers

    def _decimal_mark(self, readings: NumberReadings) -> str:
        if self.settings.decimal or not readings.ambiguous.any():
            return self.settings.decimal or "."
        # Where commas part the cells, another column's "1,2" is more likely a list than a number.
        unlikely = {","} if self.delimiter in (",", None) else set()
        marks = readings.marks or self.usual_marks() - unlikely
        if (
            not marks
            and self.delimiter != ";"
            and (readings.point.abs() < readings.comma.abs()).any()
        ):
            marks = {"."}
        if len(marks) != 1:
            raise self.refuse(
                self.expand(readings.ambiguous),
                "has either a decimal mark or a thousands separator. Say which mark is the "
                "decimal one with source.decimal: '.' or ','.",
            )
        return marks.pop()

    def refuse_codes(self, groups: Iterable[pd.Series], short: bool = True) -> None:
        """Stop at codes that the study has not explained. Each group is one measurement's rows."""
        real = numbers_among(self.declared("real"))
        for numbers in groups:
            if codes := [code for code in coded_numbers(numbers, short) if code not in real]:
                coded = numbers.isin(codes)
                low, high = numbers[~coded].min(), numbers[~coded].max()
                among = f", among values from {low:g} to {high:g}" if pd.notna(low) else ""
                raise self.refuse_as_codes(
                    coded.reindex(self.cells.index, fill_value=False),
                    [f"{code:.15g}" for code in codes],
                    f"looks like a code for no value{among}.",
                )

    def refuse_as_codes(self, rows: pd.Series, codes: list[str], problem: str) -> CellError:
        name = self.name if re.fullmatch(r"\w[\w .]*", self.name) else repr(self.name)
        error = self.refuse(
            rows,
            f"{problem} If it is one, set source.missing to {{{name}: [{', '.join(codes)}]}}. "
            "If it is a true value, list it under source.real instead.",
        )
        error.codes = codes
        return error
