"""Finding a table's files."""

from pathlib import Path

from practica.errors import InputError, suggest

ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".dta", ".sas7bdat", ".xpt")


def _is_table(path: Path) -> bool:
    hidden = path.name.startswith((".", "~$"))
    return path.name.lower().removesuffix(".gz").endswith(ENDINGS) and not hidden and path.is_file()


def _stem(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).stem


def table_files(path: Path) -> list[Path]:
    """The file itself, or the parts of a table that is stored as a folder."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"There is no file or folder {path}. Check source.path, or give --data.")
    if files := sorted(filter(_is_table, path.rglob("*"))):
        return files
    raise InputError(f"The folder {path} holds no tables.")


def named_table(folder: Path, name: str) -> list[Path]:
    """A table in `folder` or a level below, by file name, name without ending, or pattern."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check source.path, or give --data.")
    if (folder / name).exists():
        return table_files(folder / name)
    if "*" in name and not Path(name).is_absolute():
        if files := sorted(filter(_is_table, folder.glob(name))):
            return files
        raise InputError(f"No file in {folder} matches {name}.")
    tables = sorted(filter(_is_table, [*folder.glob("*"), *folder.glob("*/*")]))
    matches = [file for file in tables if _stem(file) == name.lower()]
    if len(matches) > 1:
        raise InputError(f"Both {matches[0]} and {matches[1]} could be '{name}'. Keep only one.")
    if not matches:
        hint = suggest(name, (file.name for file in tables)) if tables else "It holds no tables."
        raise InputError(f"There is no table '{name}' in {folder}. {hint}")
    return matches
