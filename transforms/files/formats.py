"""A file of any format to tables of cells. Text stays text; no type is guessed here."""

import bz2
import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path, PurePath, PurePosixPath
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineError

from practica.errors import InputError
from practica.transforms.databases.extract import Extract, TableFile
from practica.transforms.files.blanks import PADDING
from practica.transforms.files.cells import Cells, as_frame, kept_columns
from practica.transforms.files.delimited import read_delimited
from practica.transforms.files.headers import HEADER_SEARCH_ROWS
from practica.transforms.files.locate import table_parts
from practica.transforms.files.margins import without_margins
from practica.transforms.files.r_data import read_r
from practica.transforms.files.settings import FileSettings
from practica.transforms.files.statistical import READERS, read_statistical
from practica.transforms.files.workbook import read_workbook

UNREADABLE = (OSError, EOFError, zlib.error, BadZipFile, csv.Error, KeyError, pa.ArrowException)
PACKED: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def read_cells(path: TableFile, wanted: Collection[str], settings: FileSettings) -> list[Cells]:
    """One table, or each in an archive, without blank rows. With nothing `wanted`, every column."""
    try:
        if isinstance(path, Extract):
            cells = _read_parquet(str(path), path.copied.file, wanted, settings)
            return [_without_blank_rows(replace(cells, header=path.copied.header))]
        if path.suffix.lower() == ".parquet":  # Its other columns need never be loaded.
            return [_without_blank_rows(_read_parquet(str(path), path, wanted, settings))]
        parts = _unpacked(str(path), path.read_bytes())
        return [_read(name, content, wanted, settings) for name, content in parts]
    except UnicodeError as error:
        raise InputError(
            f"Some text in {path} is not {getattr(error, 'encoding', 'readable')}. Name its "
            "encoding with source.encoding, such as cp1252."
        ) from error
    except (*UNREADABLE, lzma.LZMAError, CalamineError) as error:
        raise InputError(f"Cannot read {path}; it may be damaged or cut short: {error}") from error


def read_header(path: Path, wanted: Collection[str], settings: FileSettings) -> list[str]:
    """The names of all columns. Of plain text, which may be long, only the start is read."""
    if is_plain_text(path):
        with suppress(*UNREADABLE, ValueError):  # The cut may fall within a cell or a character.
            return read_start(path, wanted, settings).header
    return read_cells(path, wanted, settings)[0].header


def is_plain_text(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".txt"))


def read_start(path: Path, wanted: Collection[str], settings: FileSettings) -> Cells:
    """The first rows of plain text, up to a line that ends outside quotes."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        lines = list(islice(stream, HEADER_SEARCH_ROWS))
    quotes = list(accumulate(line.count(b'"') for line in lines))
    whole = max((n for n, count in enumerate(quotes, 1) if count % 2 == 0), default=len(lines))
    return read_delimited(str(path), b"".join(lines[:whole]), wanted, settings)


def _unpacked(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    ending = PurePath(name).suffix.lower()
    try:
        if ending in PACKED:
            yield name[: -len(ending)], PACKED[ending](content)
        elif ending == ".zip":
            archive = ZipFile(io.BytesIO(content))
            members = [PurePosixPath(m.filename) for m in archive.infolist() if not m.is_dir()]
            for member in table_parts(name, members):
                yield from _unpacked(f"{name}/{member}", archive.read(str(member)))
        else:
            yield name, content
    except InputError:
        raise
    except (RuntimeError, ValueError) as error:  # A password, or an unknown method.
        raise InputError(f"Cannot unpack {name}: {error}. Unpack it yourself.") from error


def _read(name: str, content: bytes, wanted: Collection[str], settings: FileSettings) -> Cells:
    ending = PurePath(name).suffix.lower()
    if ending == ".parquet":
        return _without_blank_rows(_read_parquet(name, pa.BufferReader(content), wanted, settings))
    if ending in READERS:
        return _without_blank_rows(read_statistical(name, content, wanted, settings))
    if ending in (".rds", ".rda", ".rdata"):
        return _without_blank_rows(read_r(name, content, wanted, settings))
    if ending in (".xls", ".xlsb", ".ods"):
        raise InputError(f"{name} is a kind of workbook that is not read. Save it as .xlsx.")
    read = read_workbook if ending in (".xlsx", ".xlsm") else read_delimited
    return without_margins(_without_blank_rows(read(name, content, wanted, settings)))


def _read_parquet(
    name: str, source: Path | pa.BufferReader, wanted: Collection[str], settings: FileSettings
) -> Cells:
    with parquet.ParquetFile(source) as file:
        header = file.schema_arrow.names
        table = file.read([header[i] for i in kept_columns(header, wanted, name)])
    frame = as_frame(table, 1)
    for field in table.schema:
        if pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type):
            frame[field.name] = frame[field.name].str.decode(settings.encoding or "utf-8")
    return Cells(name, frame, header)


def _without_blank_rows(cells: Cells) -> Cells:
    blank = np.ones(len(cells.frame), bool)
    for _, column in cells.frame.items():
        if not blank.any():
            return cells
        empty = column.str.strip(PADDING) == "" if column.dtype == "str" else False
        blank &= (column.isna() | empty).to_numpy()
    return replace(cells, frame=cells.frame[~blank])
