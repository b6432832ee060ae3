import duckdb
import pandas as pd
import pytest

from practica.transforms.borrowed import attached, sealed
from practica.transforms.database import connect


def test_a_borrower_finds_nothing_of_another_and_a_sealed_one_reaches_no_file(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    with sealed() as db:
        db.register("given", pd.DataFrame({"x": [1]}))
        with sealed() as inner:
            assert inner.execute("show all tables").fetchall() == []
    with sealed() as db:
        assert db.execute("show all tables").fetchall() == []
        with pytest.raises(duckdb.PermissionException):
            db.execute(f"from '{tmp_path / 'a.csv'}'")


def test_a_file_is_let_go_even_after_an_error_and_is_read_anew(tmp_path):
    file = tmp_path / "one.duckdb"
    for value in range(3):
        with connect(file) as db:
            db.execute(f"create or replace table t as select {value}")
        with attached(file) as db:
            assert db.execute("from warehouse.t").fetchall() == [(value,)]
        if value:
            with pytest.raises(duckdb.Error, match="read-only"), attached(file) as db:
                db.execute("drop table warehouse.t")
