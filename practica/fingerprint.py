"""Fingerprints of settings, files and code: the only keys that results are cached under."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from practica.errors import InputError
from practica.workspace import write_atomically


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(parts)).encode()).hexdigest()[:20]


@cache
def code_fingerprint(*names: str) -> str:
    """Of practica's own folders, given as `practica.models`, and of libraries' versions."""
    parts: list[Any] = []
    for name in names:
        if name.startswith("practica"):
            folder = Path(__file__).parent
            layer, *rest = name.split(".")[1:] or [""]
            # A checkout has the layers beside the package; a wheel has them inside it.
            root = folder / layer if (folder / layer).is_dir() else folder.parent / layer
            files = [f for f in sorted(root.joinpath(*rest).rglob("*.*")) if f.suffix != ".pyc"]
            files = [f for f in files if "__pycache__" not in f.parts]
            parts += [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
        else:
            parts.append(version(name))
    return fingerprint(parts)


def code_version() -> str:
    layers = ("transforms", "features", "models", "reports", "orchestration")
    code = code_fingerprint("practica", *(f"practica.{layer}" for layer in layers))
    return f"{version('practica')}+{code[:8]}"


class FileFingerprints:
    """Hashes of file contents, read again only when the file system reports a change."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.known = json.loads(store.read_bytes()) if store.exists() else {}

    def __call__(self, path: Path) -> str:
        try:
            status = path.stat()
            # The change time moves on any write, even one that restores the modification time.
            signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
            if self.known.get(str(path), [None])[0] == signature:
                return str(self.known[str(path)][1])
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        self.known[str(path)] = [signature, digest]
        write_atomically(self.store, json.dumps(self.known).encode())
        return digest
