"""Finding a table's files. Each file in its folder is read or named."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from practica.errors import InputError, suggest
from practica.transforms.files.inspection import remark
from practica.workspace import Workspace

TABLE = re.compile(
    r"(?i)(.*?)(?:\.(?:csv|tsv|txt|parquet|xls[xm]|dta|z?sav|sas7bdat|xpt|rds|rda|rdata)"
    r"(?:\.gz|\.bz2|\.xz|\.zip)?|\.zip)"
)
# Tables that are not read, and tables with a further ending such as .csv.part.
OTHER_DATA = re.compile(
    r"(?i).*\.(xls|xlsb|ods|numbers|por|dat|tab|psv|dbf|mdb|accdb|jsonl|ndjson|feather|arrow|avro"
    r"|orc|pq|7z|rar|tar|tgz|gz|bz2|xz|zst|(csv|tsv|parquet|xlsx)\.(?!md5|sha|crc)\w+)"
)
NOT_DATA = re.compile(
    r"(?i)(\.|~\$|__macosx|__pycache__|_success|_(common_)?metadata).*|thumbs\.db|desktop\.ini"
    r"|(readme|licen[sc]e|sha\d+sums|changelog)(\.\w+)?|.*\.ya?ml"
)
MOST_NAMED = 10


def table_name(path: PurePath) -> str | None:
    """The file's name without its endings, if it is a table."""
    found = TABLE.fullmatch(path.name)
    return found[1].casefold() if found and not NOT_DATA.fullmatch(path.name) else None


def table_files(path: Path) -> list[Path]:
    """The file itself, or the parts of a table that is given as a folder or a pattern."""
    if path.is_file():
        return [path]
    if path.is_dir():
        return [path / part for part in table_parts(str(path), _files_under(path))]
    if "*" in str(path):
        folder = next(parent for parent in path.parents if "*" not in str(parent))
        return _matching(folder, str(path.relative_to(folder)))
    raise InputError(f"There is no file or folder {path}. Check source.path, or give --data.")


def table_parts[Part: PurePath](place: str, files: Iterable[Part]) -> list[Part]:
    """The tables among the files of a folder or archive, which are given relative to it."""
    listed = sorted(file for file in files if not any(map(NOT_DATA.fullmatch, file.parts)))
    parts = [file for file in listed if table_name(file) is not None]
    others = [file for file in listed if table_name(file) is None]
    fix = "Move it away, or pick the parts with a pattern in source.path, such as folder/*.csv."
    shapes = {re.sub(r"\d+", "0", str(table_name(part))) for part in parts}
    names = {table_name(part) for part in parts}
    for file in others:
        stem = file.name.split(".")[0].casefold()
        in_series = stem not in names and re.sub(r"\d+", "0", stem) in shapes
        if in_series or OTHER_DATA.fullmatch(file.name):
            raise InputError(
                f"In {place}, {file} may be a part of the table, and its format is not read. "
                f"If it is one, save it as CSV. If not: {fix}"
            )
    if not parts:
        raise InputError(f"{place} holds no tables.")
    first: dict[tuple[PurePath, str | None], Part] = {}
    for part in parts:
        if (twin := first.setdefault((part.parent, table_name(part)), part)) is not part:
            raise InputError(f"In {place}, {part} may be a copy of {twin}. {fix}")
    if others:
        more = f" and {len(others) - MOST_NAMED:,} more" if len(others) > MOST_NAMED else ""
        shown = ", ".join(map(str, others[:MOST_NAMED]))
        remark(f"In {place}, these are no tables and are not read: {shown}{more}.")
    return parts


def _files_under(root: Path) -> Iterator[Path]:
    """Relative to `root`, and without any run's results."""
    seen, own = set(), _own_places(root)
    for place, folders, files in os.walk(root, onerror=_refuse_unlisted, followlinks=True):
        folder = Path(place)
        if folder != root and "workspace.json" in files:
            remark(f"{folder} holds a run's results, and is not read.")
            folders.clear()
        elif folder.resolve() in seen:
            folders.clear()
        else:
            seen.add(folder.resolve())
            folders[:] = [f for f in folders if not NOT_DATA.fullmatch(f) and folder / f not in own]
            for file in (folder / name for name in files if folder / name not in own):
                if table_name(file) is not None and not file.exists():
                    raise InputError(f"{file} is a link to a file that is not there.")
                yield file.relative_to(root)


def _refuse_unlisted(error: OSError) -> None:
    raise InputError(f"Cannot look into {error.filename}: {error.strerror}.") from error


def _own_places(folder: Path) -> set[Path]:
    """What a run has written, if its results went straight into this folder."""
    if not (folder / "workspace.json").exists():
        return set()
    named = [name for name, member in vars(Workspace).items() if isinstance(member, property)]
    places = [getattr(Workspace(folder), name) for name in named]
    return {folder / p.relative_to(folder).parts[0] for p in places if isinstance(p, Path)}


def _is_result(file: Path, folder: Path) -> bool:
    between = [folder / parent for parent in file.relative_to(folder).parents[:-1]]
    own = _own_places(folder)
    return any(place in own or (place / "workspace.json").exists() for place in between)


def _matching(folder: Path, pattern: str) -> list[Path]:
    # Path.glob heeds case, and would pass over 2021.CSV.
    either = "".join(
        f"[{c.lower()}{c.upper()}]" if c.isascii() and c.isalpha() else c for c in pattern
    )
    plain = "[" not in pattern
    found = [file for file in folder.glob(either if plain else pattern) if file.is_file()]
    files = [file.relative_to(folder) for file in found if not _is_result(file, folder)]
    if not files:
        raise InputError(f"No file in {folder} matches {pattern}.")
    return [folder / part for part in table_parts(str(folder), files)]


def tables_in(folder: Path) -> list[Path]:
    """The files of every table in `folder` or a level below."""
    files = [*folder.glob("*"), *folder.glob("*/*")]
    tables = (file for file in files if table_name(file) is not None and file.is_file())
    return sorted(file for file in tables if not _is_result(file, folder))


def tables_under(folder: Path) -> list[Path]:
    """The files of every table in `folder`, however deep."""
    if not folder.is_dir():
        return table_files(folder)
    files = sorted(folder / file for file in _files_under(folder) if table_name(file) is not None)
    if not files:
        raise InputError(f"{folder} holds no tables.")
    return files


def has_table(folder: Path, name: str) -> bool:
    """Whether `named_table` has anything to find under this plain name. An empty file is none."""
    files = (file for file in tables_in(folder) if file.stat().st_size)
    folders = (path.name.casefold() for path in folder.iterdir() if path.is_dir())
    return name.casefold() in {*map(table_name, files), *folders}


def named_table(folder: Path, name: str) -> list[Path]:
    """A table in `folder` or a level below, by file name, name without ending, or pattern."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check source.path, or give --data.")
    if (folder / name).exists():
        return table_files(folder / name)
    if "*" in name and not Path(name).is_absolute():
        return _matching(folder, name)
    tables, wanted = tables_in(folder), name.casefold()
    matches = [file for file in tables if wanted in (table_name(file), file.name.casefold())]
    matches = matches or [p for p in folder.iterdir() if p.is_dir() and p.name.casefold() == wanted]
    if len(matches) > 1:
        raise InputError(f"Both {matches[0]} and {matches[1]} could be '{name}'. Keep only one.")
    if not matches:
        hint = suggest(name, (file.name for file in tables)) if tables else "It holds no tables."
        raise InputError(f"There is no table '{name}' in {folder}. {hint}")
    return table_files(matches[0])
