"""SQL from a study file: one expression on one row's columns, and nothing else.

DuckDB's own parser reads the text, and only the checked tree is turned back into SQL. There is no
way in for a second statement, a table, a file, or a window that could see a later row.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import duckdb
import pandas as pd

from practica.errors import InputError, suggest
from practica.transforms.borrowed import sealed
from practica.transforms.files.headers import find_column

ALLOWED = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION"),
    *("CONSTANT", "FUNCTION", "OPERATOR", "TYPE"),
}
NEXT = "next_"

Node = dict[str, Any]


class StudySql:
    """`setting` says where in the study file the text came from."""

    def __init__(self, text: str, setting: str) -> None:
        self.text, self.setting = text, setting

    def mentions(self) -> list[str]:
        """Every name that could be a column here, before the columns are known."""
        names = [_name(node) for node in column_references(self.unbound())] + [self.text]
        return names + [name[len(NEXT) :] for name in names if name.lower().startswith(NEXT)]

    def unbound(self) -> Node:
        """The expression's tree as written. Empty if it is no SQL, as a column's name may be."""
        try:
            return self._parse()
        except InputError:
            return {}

    def column(self, columns: Iterable[str]) -> str | None:
        """The column that the whole text names, if it does. It needs no quotes for that."""
        # Loose matching is kept for plain words, since it would take `-cost` for `cost`.
        plain = all(c.isalnum() or c in " _" for c in self.text) and not self.text.isdigit()
        return find_column(self.text, columns, exact=not plain)

    def reads(self, columns: Iterable[str]) -> list[str]:
        """Those of the columns that it uses."""
        found = column_references(self.bound(columns))
        return list(dict.fromkeys(node["column_names"][-1] for node in found))

    def bound(
        self, columns: Iterable[str], struct: str | None = None, reward: bool = False
    ) -> Node:
        """The expression's tree on `columns`, which are fields of `struct` if that is given.

        A `reward` can also use `is_last`, and `next_X` from the struct `next_fields`.
        """
        known = list(columns)

        def locate(name: str, find: Callable[[str], str | None]) -> list[str] | None:
            if column := find(name):
                return [struct, column] if struct else [column]
            follows = reward and name.lower().startswith(NEXT)
            if follows and (column := find(name[len(NEXT) :])):
                return ["next_fields", column]
            return ["is_last"] if reward and name.lower() == "is_last" else None

        if path := locate(self.text, lambda name: StudySql(name, self.setting).column(known)):
            return template("x") | {"column_names": path}
        tree = self._parse()
        for node in column_references(tree):
            name = _name(node)
            if not (path := locate(name, lambda name: find_column(name, known))):
                choices = [*known, *(NEXT + column for column in known)] if reward else known
                raise self._error(
                    f"there is no column '{name}' here. {suggest(name, choices)} "
                    "Text values go in single quotes."
                )
            node["column_names"] = path
        return tree

    def compile(
        self,
        columns: Iterable[str],
        struct: str | None = None,
        reward: bool = False,
        measurement: bool = False,
    ) -> str:
        """As `bound`, in SQL. A `measurement` is unknown wherever what decides it is unknown."""
        tree = self.bound(columns, struct, reward)
        _keep_unknown_outcomes(tree, lambda path: measurement or path[0] == "next_fields")
        return sql_of(tree)

    def evaluate(self, rows: pd.DataFrame, result_type: str | None = None) -> pd.Series:
        """One value per row. The database that runs it holds these rows and can reach nothing."""
        expression = self.compile(rows.columns) + (f"::{result_type}" if result_type else "")
        with sealed() as db:
            read = rows[self.reads(rows.columns) or rows.columns[:1]]
            # Sums and products must not depend on how a large study stores a column.
            db.register("given", read.astype(dict.fromkeys(read.select_dtypes("float32"), float)))
            try:
                return db.execute(f"select {expression} from given").df().iloc[:, 0]
            except duckdb.Error as error:
                raise self._error(str(error).split("\n")[0]) from error

    def _parse(self) -> Node:
        tree: Node = json.loads(_ask("json_serialize_sql(?)", f"select ({self.text}\n)"))
        if tree["error"]:
            raise self._error(f"it is neither a column nor valid SQL: {tree['error_message']}.")
        statements = tree["statements"]
        if len(statements) != 1 or _shape(statements[0]["node"]) != _bare_select():
            raise self._error("it must be a single expression.")
        for node in nodes(statements, lambda node: "class" in node):
            if node["class"] not in ALLOWED:
                kind = node["class"].lower().replace("_", " ")
                raise self._error(f"it can use only the columns of one row, not a {kind}.")
            if "function_name" in node and node["function_name"].lower() in _barred_functions():
                raise self._error(
                    f"{node['function_name']}() does not depend on one row's values alone."
                )
        return dict(statements[0]["node"]["select_list"][0])

    def _error(self, problem: str) -> InputError:
        return InputError(f"Cannot use `{self.text}` for {self.setting}: {problem}")


def nodes(tree: Any, wanted: Callable[[Node], bool]) -> Iterator[Node]:
    if isinstance(tree, dict) and wanted(tree):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child, wanted)


def _keep_unknown_outcomes(tree: Node, is_outcome: Callable[[list[str]], bool]) -> None:
    """CASE, if, least and greatest turn an unknown into an answer; for `next_X` they must not.

    Otherwise `case when next_cdai <= 10 then 1 else 0 end` would call every last visit a failure.
    """

    def unless_unknown(expression: Node) -> list[Node]:
        if not any(is_outcome(node["column_names"]) for node in column_references(expression)):
            return []
        (check,) = template("case when x is null then null end")["case_checks"]
        check["when_expr"]["children"] = [expression]
        return [check]

    for node in reversed(list(nodes(tree, lambda node: "class" in node))):
        if node["class"] == "CASE":
            checks = node["case_checks"]
            node["case_checks"] = [
                c for check in checks for c in (*unless_unknown(check["when_expr"]), check)
            ]
        elif (function := node.get("function_name", "").lower()) in ("if", "least", "greatest"):
            deciding = node["arguments"][:1] if function == "if" else node["arguments"]
            guards = [c for argument in deciding for c in unless_unknown(argument["expression"])]
            if guards:
                guarded = template("case when x then x end") | {
                    "case_checks": guards,
                    "else_expr": dict(node),
                }
                node.clear()
                node.update(guarded)


def sql_of(expression: Node) -> str:
    tree = json.loads(_ask("json_serialize_sql(?)", "select 1"))
    tree["statements"][0]["node"]["select_list"] = [expression]
    return f"({_ask('json_deserialize_sql(?::json)', json.dumps(tree)).removeprefix('SELECT ')})"


def template(expression: str) -> Node:
    tree = json.loads(_ask("json_serialize_sql(?)", f"select {expression}"))
    return dict(tree["statements"][0]["node"]["select_list"][0])


def column_references(tree: Any) -> list[Node]:
    return list(nodes(tree, lambda node: node.get("class") == "COLUMN_REF"))


def _name(reference: Node) -> str:
    return ".".join(reference["column_names"])


def _shape(select: Node) -> Node:
    """Everything about a query but what its expressions are."""
    return select | {"select_list": len(select.get("select_list", []))}


@cache
def _bare_select() -> Node:
    return _shape(json.loads(_ask("json_serialize_sql(?)", "select 1"))["statements"][0]["node"])


@cache
def _barred_functions() -> set[str]:
    with sealed() as db:
        rows = db.execute(
            "select function_name from duckdb_functions() group by all "
            "having bool_or(function_type = 'aggregate') or bool_and(stability <> 'CONSISTENT') "
            "or bool_or(macro_definition ilike '%select%')"
        ).fetchall()
    return {name for (name,) in rows} | {"current_setting", "getvariable", "unnest", "unlist"}


@cache
def _ask(function: str, argument: str) -> str:
    with sealed() as db:
        return str(db.execute(f"select {function}", [argument]).fetchall()[0][0])
