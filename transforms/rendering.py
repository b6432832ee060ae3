"""The SQL of dbt's models and tests, from dbt's own parse of them, without starting dbt.

It gives the templates those of dbt's names that this project uses. Any other is an error.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from types import CodeType, SimpleNamespace
from typing import Any

import jinja2
from duckdb import DuckDBPyConnection

# dbt's own macros behind its tests `unique` and `not_null`.
BUILT_IN_TESTS = ("default__test_unique", "default__test_not_null")


class _Unprintable(jinja2.Undefined):
    """A setting may be absent, but what is unknown must never reach the SQL as an empty text."""

    __str__ = jinja2.StrictUndefined.__str__


JINJA = jinja2.Environment(
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], undefined=_Unprintable
)


@dataclass(frozen=True)
class _Relation:
    schema: str
    name: str

    @property
    def identifier(self) -> str:
        return self.name

    def __str__(self) -> str:
        return f"memory.{self.schema}.{self.name}"


class _Returned(Exception):
    """How a macro of dbt's gives a value that is no text."""


class Renderer:
    """A model may ask `db` for the columns of those before it, so they must be there."""

    def __init__(
        self, manifest: Mapping[str, Any], variables: Mapping[str, Any], db: DuckDBPyConnection
    ) -> None:
        given = json.loads(json.dumps(variables))
        self.names: dict[str, Any] = {
            "ref": partial(_Relation, "main"),
            "source": _Relation,
            "var": given.get,
            "config": lambda **_: "",
            "execute": True,
            "run_query": lambda sql: db.execute(sql).fetchall(),
            "return": _return,
            "tojson": json.dumps,
            "should_store_failures": lambda: False,
        }
        for macro in manifest["macros"].values():
            if macro["package_name"] == "practica" or macro["name"] in BUILT_IN_TESTS:
                name = macro["name"].removeprefix("default__")
                self.names[name] = partial(self._call, macro["name"], macro["macro_sql"])
        self.names["context"] = SimpleNamespace(get=self.names.get)
        self._macros: dict[str, Callable[..., str]] = {}

    def model(self, node: Mapping[str, Any]) -> str:
        return self._template(node["raw_code"]).render()

    def test(self, node: Mapping[str, Any], model: str) -> str:
        """It selects the rows that fail."""
        test = node["test_metadata"]
        arguments = test["kwargs"] | {"model": self.names["ref"](model)}
        return str(self.names[f"test_{test['name']}"](**arguments))

    def _template(self, text: str) -> jinja2.Template:
        return jinja2.Template.from_code(JINJA, _compiled(text), JINJA.make_globals(self.names))

    def _call(self, name: str, text: str, /, *arguments: Any, **named: Any) -> Any:
        if name not in self._macros:
            text = re.sub(
                r"^\{% test (.*)\{% endtest", r"{% macro test_\1{% endmacro", text, flags=re.S
            )
            self._macros[name] = getattr(self._template(text).module, name)
        try:
            return self._macros[name](*arguments, **named)
        except _Returned as returned:
            return returned.args[0]


def _return(value: Any) -> None:
    raise _Returned(value)


@cache
def _compiled(text: str) -> CodeType:
    return JINJA.compile(text)
