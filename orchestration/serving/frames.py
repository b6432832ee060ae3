"""Frames written as a source's files, so that they get the reading and the checks of files."""

from collections.abc import Mapping
from pathlib import Path, PurePath

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_scalar
from pyarrow import parquet

from practica.errors import InputError
from practica.transforms.files.numbers import as_text

type Frames = pd.DataFrame | Mapping[str, pd.DataFrame]


def write_frames(frames: Frames, folder: Path) -> tuple[Path, dict[str, str]]:
    """The path to read, and what a message should say in place of each path under it."""
    folder.mkdir()
    if isinstance(frames, pd.DataFrame):
        _write(frames, folder / "frame.parquet", "the frame")
        return folder / "frame.parquet", {
            str(folder / "frame.parquet"): "the frame",
            "frame.parquet": "the frame",
        }
    if not isinstance(frames, Mapping) or not frames:
        raise InputError("Give a path, a pandas frame, or a dict of frames by their tables' names.")
    names = {}
    for name, frame in frames.items():
        table = PurePath(str(name))
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"'{name}' must be a pandas frame, not a {type(frame).__name__}.")
        if table.is_absolute() or ".." in table.parts or not table.name:
            raise InputError(f"'{name}' is no name of a table within the source's folder.")
        # A folder of parts may stand for a table, whatever ending the study gives its name.
        file = folder / table / f"{table.name.split('.')[0]}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        names[str(file)] = f"the frame '{name}'"
        _write(frame, file, names[str(file)])
    return folder, names | {str(folder): "the frames"}


def _write(frame: pd.DataFrame, file: Path, name: str) -> None:
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels)
    header = pd.Index(map(str, frame.columns))
    for column in header[header.duplicated()]:
        raise InputError(f"In {name}, two columns are called '{column}'. Rename one.")
    columns = [_cells(values) for _, values in frame.items()]
    parquet.write_table(pa.table(columns, list(header)), file, compression="none")


def _cells(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    if values.dtype.kind in "iufMU" or isinstance(values.dtype, pd.StringDtype):
        if not isinstance(values.dtype, pd.SparseDtype):
            return pa.array(values, from_pandas=True)
    elif values.dtype == bool:
        return pa.array(values)
    # Objects may be of any types, and as text each is read as it would be in a CSV file.
    texts = [as_text(cell) if is_scalar(cell) else str(cell) for cell in values.astype(object)]
    return pa.array(texts, pa.string())
