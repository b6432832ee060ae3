import duckdb
import pytest

from practica.errors import InputError
from practica.transforms.study_sql import StudySql

COLUMNS = ["cost", "alk.phos", "when", "Visit Score"]


def value(text):
    sql = StudySql(text, "test").compile(COLUMNS)
    row = 'select 3 as cost, 5 as "alk.phos", 7 as "when", 9 as "Visit Score"'
    return duckdb.sql(f"select {sql} from ({row})").fetchall()[0][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("when", 7),
        ("-cost", -3),
        ("alk.phos + visit_score  -- a comment", 14),
        ("case when \"when\" > 6 then '{{ x }}' end", "{{ x }}"),
        ("greatest(COST, 1) in (3, 4)", True),
    ],
)
def test_expressions_on_one_row(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "(select count(*) from read_csv('other.csv'))",
        "1) from 'other.csv' where (true",
        "1); drop table cohort; select (1",
        "1) union select (2",
        "lead(cost) over ()",
        "avg(cost)",
        "random() < 0.5",
        "current_setting('temp_directory')",
        "columns(*)",
        "#1",
    ],
)
def test_nothing_but_one_row_can_be_read(text):
    with pytest.raises(InputError, match="Cannot use"):
        value(text)


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no column 'cots' here\. Did you mean 'cost'"):
        value("cots > 1")


@pytest.mark.parametrize(
    ("text", "known", "unknown"),
    [
        ("case when next_cdai <= 10 then 1 else 0 end", 1, None),
        ("if(next_cdai <= 10, 1, 0)", 1, None),
        ("greatest(least(next_cdai, 3), cdai - 99)", 3, None),
        ("case when cdai > 0 then -100 when next_cdai < 9 then 1 end", -100, -100),
        ("case when coalesce(next_cdai, 76) <= 10 then 1 else 0 end", 1, 0),
    ],
)
def test_an_unknown_next_value_is_no_outcome(text, known, unknown):
    sql = StudySql(text, "test").compile(["cdai"], "fields", reward=True)
    rows = "select {'cdai': 20} as fields, unnest([{'cdai': 5}, null]) as next_fields"
    assert duckdb.sql(f"select {sql} from ({rows})").fetchall() == [(known,), (unknown,)]
