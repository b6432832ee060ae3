"""What a step is, and how it leaves its results."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

if TYPE_CHECKING:
    from practica.orchestration.pipeline import Pipeline

Layer = Literal["trajectories", "features", "models", "evaluation", "report"]
LAYERS: tuple[Layer, ...] = ("trajectories", "features", "models", "evaluation", "report")
Metadata = dict[str, Any]

DATA_CHECKS = "data_checks"
FEATURE_TABLES = ("cohort", "trajectories", "history_features")
MODEL_CODE = ("practica.features", "practica.models", "numpy", "scipy", "scikit-learn", "numba")


@dataclass(frozen=True)
class Step:
    """`run` fills a folder, and may depend only on what the other fields name.

    Those are the dbt `tables` that it reads, the steps that it comes `after`, its `settings`, and
    the folders and libraries of its `code`. What it returns is shown beside its asset.
    """

    name: str
    layer: Layer
    description: str
    run: Callable[["Pipeline", Path], Metadata]
    tables: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    settings: Any = None
    code: tuple[str, ...] = ()


def write_tables(folder: Path, **tables: pd.DataFrame) -> None:
    """Tables for the warehouse. Those of one name from several steps are stacked."""
    (folder / "tables").mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_parquet(folder / "tables" / f"{name}.parquet", index=False)


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
