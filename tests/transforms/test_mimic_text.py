import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from practica.errors import InputError
from practica.transforms.sources.mimic_tables import RawTable, stage_table

TABLE = RawTable("events", "stay_id itemid value", {})
NOTES = ["", "plain", "a, b", 'a 5" tube', "two\nlines", "x\n1,2,7,4\ny", ",,,", "é"]


def staged(folder, name, content):
    (folder / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
    stage_table([folder / name], TABLE, [5, 220045, 3_000_000], folder / "staged.parquet")
    return pd.read_parquet(folder / "staged.parquet").sort_values("stay_id", ignore_index=True)


@pytest.mark.parametrize(
    ("name", "ending", "quoting", "encoding"),
    [
        ("e.csv.gz", "\n", csv.QUOTE_MINIMAL, "utf-8"),
        ("e.csv", "\r\n", csv.QUOTE_MINIMAL, "utf-8-sig"),
        ("e.csv", "\n", csv.QUOTE_ALL, "utf-8"),
    ],
)
@pytest.mark.parametrize("first", [0, 2, 3])
def test_the_wanted_rows_are_those_that_pandas_finds(
    tmp_path, name, ending, quoting, encoding, first
):
    rng, n = np.random.default_rng(first), 60_000
    rows = pd.DataFrame(
        {
            "NOTE": rng.choice(NOTES, n),
            "stay_id": np.arange(n),
            "itemid": rng.choice(["5", "05", "7", "55", "220045", "220046", "3000000", "", "x"], n),
            "value": rng.choice(NOTES[1:5], n),
        }
    )
    text = io.StringIO()
    order = np.roll(rows.columns, -first)
    rows[order].to_csv(text, index=False, lineterminator=ending, quoting=quoting)
    found = staged(tmp_path, name, text.getvalue().encode(encoding))
    expected = rows[rows["itemid"].isin(["5", "05", "220045", "3000000"])]
    assert found["stay_id"].tolist() == expected["stay_id"].tolist()
    assert found["value"].tolist() == expected["value"].tolist()


def test_a_text_that_holds_a_whole_row_is_not_changed(tmp_path):
    content = b'stay_id,itemid,value\n1,7,a\n2,5,"b\n3,7,c\nd"\n4,7,e\n'
    assert staged(tmp_path, "e.csv", content)["value"].tolist() == ["b\n3,7,c\nd"]


def test_quotes_and_line_ends_at_every_place_in_a_step(tmp_path):
    rows = [(n, 5 + n % 3, "x" * (n % 131) + NOTES[n % 7]) for n in range(1, 6000)]
    table = pd.DataFrame(rows, columns=TABLE.columns.split())
    found = staged(tmp_path, "e.csv", table.to_csv(index=False).encode())
    assert found["value"].fillna("").tolist() == table.query("itemid == 5")["value"].tolist()


def test_a_table_with_no_wanted_rows_is_empty(tmp_path):
    for rows in (b"", b"1,7,a\n2,7,b\n"):
        assert staged(tmp_path, "e.csv", b"stay_id,itemid,value\n" + rows).empty


@pytest.mark.parametrize("line", [b"2,7\n3,7,c\n", b"2,7,b,b\n", b"2,7", b"2,5,\xe9\n"])
def test_a_damaged_row_is_refused_whatever_its_item(tmp_path, line):
    with pytest.raises(InputError, match=r"e\.csv; it may be damaged or cut short: (?!Invalid In)"):
        staged(tmp_path, "e.csv", b"stay_id,itemid,value\n1,5,a\n" + line)
