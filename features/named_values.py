"""Checks that the data has every value which a study compares it with.

A filter that matches nothing gives no error of its own, only a wrong answer.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import duckdb
import pandas as pd

from practica.errors import InputError, suggest
from practica.transforms.borrowed import sealed
from practica.transforms.compared_values import Comparison, comparisons, labels_given
from practica.transforms.database import identifier
from practica.transforms.misses import Miss, miss, refuse_misses
from practica.transforms.sources.plan import Labels, Sql
from practica.transforms.study_sql import Node, StudySql, sql_of
from practica.transforms.tables import Tables

# The nearest values are sought among so many of the commonest, which takes a second at most.
CANDIDATES = 20_000
# More different numbers than this are a quantity, which need not take any one value.
MAX_CODES = 12
# These count stages, so a number that they never reach is no misspelling.
COUNTERS = ("stage", "stages_on_action", "given__", "calendar_year", "time_since_previous")


def require_source_values(
    named: Iterable[Sql | Labels], tables: Tables, absent: Collection[str]
) -> None:
    """For the SQL and labels in a source's settings, its cohort rules and the endpoint."""
    distinct = {repr(one): one for one in named}.values()
    with tables.reading() as db:
        refuse_misses(
            found
            for one in distinct
            for found in (
                _label_misses(db, one, absent)
                if isinstance(one, Labels)
                else _source_misses(db, one, absent)
            )
        )


def require_feature_values(
    texts: Mapping[str, str],
    features: pd.DataFrame,
    absent: Collection[str] = (),
    actions: Sequence[str] = (),
    giving_actions: Collection[str] = (),
) -> None:
    """For SQL on history features, by its setting: rules, contraindications, subgroups, outcomes.

    Each must run on `features`, and find there every text and code that it looks for, but those in
    `absent`. The settings in `giving_actions` must give only `actions`, on whichever branch.
    """
    misses: list[Miss] = []
    with sealed() as db:
        db.register("features", features)
        for setting, text in texts.items():
            sql = StudySql(text, setting)
            sql.evaluate(features.head(1))
            tree = sql.bound(features.columns)
            for label in labels_given(tree) if setting in giving_actions else ():
                if label not in actions and label not in absent:
                    raise InputError(
                        f"The SQL for {setting} gives '{label}', which nobody in the cohort was "
                        f"given. {suggest(label, actions)}"
                    )
            found = comparisons(tree)
            checked = [c for c in found if c.is_text or _names_a_code(db, "features", c)]
            misses += _misses(db, "features", setting, checked, absent)
    refuse_misses(misses)


def _label_misses(
    db: duckdb.DuckDBPyConnection, labels: Labels, absent: Collection[str]
) -> list[Miss]:
    if not (wanted := [label for label in labels.named if label not in absent]):
        return []
    seen = _values(db, labels.model, labels.sql)
    return [miss(labels.setting, label, seen) for label in wanted if label not in seen]


def _source_misses(
    db: duckdb.DuckDBPyConnection, sql: Sql, absent: Collection[str]
) -> Iterator[Miss]:
    struct = identifier(sql.struct)
    columns = db.sql(f"select {struct}.* from {sql.model}").columns
    tree = StudySql(sql.text, sql.setting).bound(columns, sql.struct, sql.reward)
    rows = f"(from {sql.model} where {struct} is not null)"
    if sql.reward:
        # Any visit may be the next, or the last.
        rows = (
            f"(select fields, fields as next_fields, unnest([true, false]) as is_last from {rows})"
        )
    checked = [c for c in comparisons(tree) if c.is_text or sql.picks or _names_a_code(db, rows, c)]
    misses = list(_misses(db, rows, sql.setting, checked, absent))
    yield from misses
    excused = sql.text in absent or any(c.value in absent for c in checked)
    if sql.picks and len(checked) > 1 and not (misses or excused or _occurs(db, rows, tree)):
        yield Miss(f"{sql.setting}, whose parts are never true together", sql.text, None)


def is_code(column: str, seen: Collection[float]) -> bool:
    """Whether a column's different numbers stand for categories."""
    whole = all(float(value).is_integer() for value in seen)
    return whole and len(seen) <= MAX_CODES and not column.startswith(COUNTERS)


def _names_a_code(db: duckdb.DuckDBPyConnection, rows: str, compared: Comparison) -> bool:
    """A flag that is never raised is no mistake."""
    if not compared.column:
        return False
    number = f"try_cast({compared.subject_sql} as double)"
    seen = {float(value) for value in _values(db, rows, number, MAX_CODES + 1)}
    is_flag = seen | {float(compared.value)} <= {0, 1}
    return not is_flag and is_code(compared.subject["column_names"][-1], seen)


def _misses(
    db: duckdb.DuckDBPyConnection,
    rows: str,
    setting: str,
    checked: list[Comparison],
    absent: Collection[str],
) -> Iterator[Miss]:
    named = [compared.value for compared in checked]
    for compared in checked:
        if compared.value not in absent and not _occurs(db, rows, compared.match):
            yield miss(setting, compared.value, _values(db, rows, compared.subject_sql))
        elif compared.is_text and compared.is_equality:
            _refuse_other_spellings(db, rows, setting, compared, named)


def _refuse_other_spellings(
    db: duckdb.DuckDBPyConnection, rows: str, setting: str, compared: Comparison, named: list[str]
) -> None:
    """A value that is spelt in two ways would be found for only some of its patients."""
    subject = f"try({compared.subject_sql}::varchar)"
    others = db.execute(
        f"select min({subject}) from {rows} "
        f"where lower({subject}) = lower(?) and not list_contains(?, {subject})",
        [compared.value, named],
    ).fetchall()[0][0]
    if others:
        raise InputError(
            f"The SQL for {setting} looks for '{compared.value}', and the data also has "
            f"'{others}'. If they are one, write in ('{compared.value}', '{others}'). If they are "
            f"not, say so by adding a comparison <> '{others}'."
        )


def _occurs(db: duckdb.DuckDBPyConnection, rows: str, condition: Node) -> bool:
    # A text that cannot be cast to the column's type is not in the column either.
    query = f"select 1 from {rows} where try({sql_of(condition)}::boolean) limit 1"
    return bool(db.execute(query).fetchall())


def _values(
    db: duckdb.DuckDBPyConnection, rows: str, expression: str, most: int = CANDIDATES
) -> list[str]:
    found = db.execute(
        f"select try({expression}) as value from {rows} group by all order by count(*) desc, 1 "
        f"limit {most + 1}"
    ).fetchall()
    return [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for (value,) in found
        if value is not None
    ]
