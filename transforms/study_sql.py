"""SQL from a study file: one expression on one row's columns, and nothing else.

DuckDB's own parser reads the text, and only the checked tree is turned back into SQL. There is no
way in for a second statement, a table, a file, or a window that could see a later row.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from practica.errors import InputError, suggest
from practica.transforms.database import connect, identifier
from practica.transforms.files.headers import find_column

ALLOWED = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION"),
    *("CONSTANT", "FUNCTION", "OPERATOR", "TYPE"),
}
NEXT = "next_"


class StudySql:
    """`setting` says where in the study file the text came from."""

    def __init__(self, text: str, setting: str) -> None:
        self.text, self.setting = text, setting

    def mentions(self) -> list[str]:
        """Every name that could be a column here, before the columns are known."""
        try:
            names = [_name(node) for node in _column_references(self._parse())]
        except InputError:
            names = []
        names.append(self.text)
        return names + [name[len(NEXT) :] for name in names if name.lower().startswith(NEXT)]

    def compile(
        self, columns: Iterable[str], struct: str | None = None, reward: bool = False
    ) -> str:
        """The expression on `columns`, which are fields of `struct` if that is given.

        A `reward` can also use `is_last`, and `next_X` from the struct `next_fields`.
        """
        known = list(columns)

        def locate(name: str, exact: bool = False) -> list[str] | None:
            if column := find_column(name, known, exact):
                return [struct, column] if struct else [column]
            follows = reward and name.lower().startswith(NEXT)
            if follows and (column := find_column(name[len(NEXT) :], known, exact)):
                return ["next_fields", column]
            return ["is_last"] if reward and name.lower() == "is_last" else None

        # A bare column name needs no quotes, whatever it looks like. Loose matching is kept for
        # plain words, since it would take `-cost` for the column `cost`.
        plain = all(c.isalnum() or c in " _" for c in self.text)
        if path := locate(self.text, exact=not plain):
            return ".".join(map(identifier, path))
        tree = self._parse()
        for node in _column_references(tree):
            name = _name(node)
            if not (path := locate(name)):
                choices = known + [NEXT + column for column in known] * reward
                raise self._error(
                    f"there is no column '{name}' here. {suggest(name, choices)} "
                    "Text values go in single quotes."
                )
            node["column_names"] = path
        _keep_unknown_outcomes(tree)
        return (
            f"({_ask('json_deserialize_sql(?::json)', json.dumps(tree)).removeprefix('SELECT ')})"
        )

    def _parse(self) -> dict[str, Any]:
        tree: dict[str, Any] = json.loads(_ask("json_serialize_sql(?)", f"select ({self.text}\n)"))
        if tree["error"]:
            raise self._error(f"it is neither a column nor valid SQL: {tree['error_message']}.")
        statements = tree["statements"]
        if len(statements) != 1 or _shape(statements[0]["node"]) != _bare_select():
            raise self._error("it must be a single expression.")
        for node in _nodes(statements, lambda node: "class" in node):
            if node["class"] not in ALLOWED:
                kind = node["class"].lower().replace("_", " ")
                raise self._error(f"it can use only the columns of one row, not a {kind}.")
            if node.get("function_name", "").lower() in _barred_functions():
                raise self._error(
                    f"{node['function_name']}() does not depend on one row's values alone."
                )
        return tree

    def _error(self, problem: str) -> InputError:
        return InputError(f"Cannot use `{self.text}` for {self.setting}: {problem}")


def _nodes(tree: Any, wanted: Callable[[dict[str, Any]], bool]) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and wanted(tree):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child, wanted)


def _keep_unknown_outcomes(tree: dict[str, Any]) -> None:
    """CASE, if, least and greatest turn an unknown into an answer; for `next_X` they must not.

    Otherwise `case when next_cdai <= 10 then 1 else 0 end` would call every last visit a failure.
    """

    def unless_unknown(expression: dict[str, Any]) -> list[dict[str, Any]]:
        if not any(
            node["column_names"][0] == "next_fields" for node in _column_references(expression)
        ):
            return []
        (check,) = _template("case when x is null then null end")["case_checks"]
        check["when_expr"]["children"] = [expression]
        return [check]

    for node in reversed(list(_nodes(tree, lambda node: "class" in node))):
        if node["class"] == "CASE":
            checks = node["case_checks"]
            node["case_checks"] = [
                c for check in checks for c in (*unless_unknown(check["when_expr"]), check)
            ]
        elif (function := node.get("function_name", "").lower()) in ("if", "least", "greatest"):
            deciding = node["arguments"][:1] if function == "if" else node["arguments"]
            guards = [c for argument in deciding for c in unless_unknown(argument["expression"])]
            if guards:
                guarded = _template("case when x then x end") | {
                    "case_checks": guards,
                    "else_expr": dict(node),
                }
                node.clear()
                node.update(guarded)


def _template(expression: str) -> dict[str, Any]:
    tree = json.loads(_ask("json_serialize_sql(?)", f"select {expression}"))
    return dict(tree["statements"][0]["node"]["select_list"][0])


def _column_references(tree: Any) -> list[dict[str, Any]]:
    return list(_nodes(tree, lambda node: node.get("class") == "COLUMN_REF"))


def _name(reference: dict[str, Any]) -> str:
    return ".".join(reference["column_names"])


def _shape(select: dict[str, Any]) -> dict[str, Any]:
    """Everything about a query but what its expressions are."""
    return select | {"select_list": len(select.get("select_list", []))}


@cache
def _bare_select() -> dict[str, Any]:
    return _shape(json.loads(_ask("json_serialize_sql(?)", "select 1"))["statements"][0]["node"])


@cache
def _barred_functions() -> set[str]:
    with connect() as db:
        rows = db.execute(
            "select function_name from duckdb_functions() group by all "
            "having bool_or(function_type = 'aggregate') or bool_and(stability <> 'CONSISTENT') "
            "or bool_or(macro_definition ilike '%select%')"
        ).fetchall()
    return {name for (name,) in rows} | {"current_setting", "getvariable", "unnest", "unlist"}


@cache
def _ask(function: str, argument: str) -> str:
    with connect() as db:
        return str(db.execute(f"select {function}", [argument]).fetchall()[0][0])
