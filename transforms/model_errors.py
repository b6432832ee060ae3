"""What to tell a user when one of dbt's models or tests fails."""

import re
from collections.abc import Mapping
from typing import Any

from practica.errors import DataCheckError, InputError, PracticaError


def failed_model(name: str, meta: Mapping[str, Any], message: str) -> PracticaError:
    """`message` is DuckDB's."""
    lines = [line.strip() for line in message.strip().split("\n")[:2]]
    detail = " ".join(line for line in lines if not line.startswith("LINE")).strip()
    if "practica: " in detail:
        return InputError(detail.split("practica: ", 1)[1])
    setting = meta.get("study_sql")
    if setting and re.match(
        r"(Binder|Conversion|Catalog|Invalid Input|Out of Range) Error", detail
    ):
        return InputError(f"The SQL in {setting} does not fit the data: {detail}")
    return PracticaError(f"Building {name} failed: {message}")


def failed_test(name: str, meta: Mapping[str, Any], rows: int) -> DataCheckError:
    """`meta` is that of the model that it tests."""
    where = f" Look for repeated rows in {meta['tests_blame']}." if "tests_blame" in meta else ""
    return DataCheckError(f"The test {name} failed on {rows} rows.{where}")
