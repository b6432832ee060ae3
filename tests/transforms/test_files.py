"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from practica.errors import InputError
from practica.transforms.files.settings import FileSettings
from practica.transforms.files.source_table import SourceTable

CLEAN = "id,visit_date,drug,score\n007,2024-02-25,Méthotrexate,2.6\n008,2023-11-03,none,\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008"],
        "visit_date": pd.to_datetime(["2024-02-25", "2023-11-03"]).as_unit("us"),
        "drug": ["Méthotrexate", "none"],
        "score": [2.6, np.nan],
    }
)


def table(path, **settings):
    return SourceTable([path], list(EXPECTED), FileSettings(path=path, **settings))


def read(path, **settings):
    found = table(path, **settings)
    values = found.ids("id"), found.times("visit_date"), found.actions("drug")[0]
    return pd.DataFrame(dict(zip(EXPECTED, [*values, found.numbers("score")], strict=True)))


def saved(tmp_path, content, name="visits.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def dated(first, second):
    return CLEAN.replace("2024-02-25", first).replace("2023-11-03", second)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("2.6", "2,6"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("id,visit_date", " ID ,Visit Date"),
        "Registry export,,,\nmade on Monday\n\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN.replace("\n008", "\n\n,,,\n008") + ",,\n\n",
        CLEAN.replace("none,", "none,N/A"),
        CLEAN.replace("none,", "none, - "),
        CLEAN.replace(",", " , "),
        dated("25/02/2024", "03/11/2023"),
        dated("2/25/2024 12:00 AM", "11/3/2023"),
        dated("25.02.2024", "2023-11-03"),
        dated("25FEB2024", "3-Nov-23"),
        dated('"February 25, 2024"', "3rd November 2023"),
        dated("45347", "45233"),
        dated("20240225", "20231103"),
        dated("2024-02-25T01:00:00+01:00", "2023-11-03T00:00:00Z"),
    ],
    ids=range(22),
)
def test_spellings_of_one_table(tmp_path, content):
    pd.testing.assert_frame_equal(read(saved(tmp_path, content)), EXPECTED)


@pytest.mark.parametrize("name", ["v.csv.gz", "v.parquet", "v.xlsx", "v.dta", "v.xpt"])
def test_formats_of_one_table(tmp_path, name):
    path = tmp_path / name
    {
        ".gz": lambda: path.write_bytes(gzip.compress(CLEAN.encode())),
        ".parquet": lambda: EXPECTED.astype({"score": np.float32}).to_parquet(path),
        ".xlsx": lambda: EXPECTED.to_excel(path, index=False, startrow=2),
        ".dta": lambda: EXPECTED.to_stata(path, write_index=False, version=118),
        ".xpt": lambda: pyreadstat.write_xport(EXPECTED, str(path)),
    }[path.suffix]()
    pd.testing.assert_frame_equal(read(path), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dated("01/02/2003", "04/05/2006"), "'visit_date', row 2.*source.date_order to dmy or mdy"),
        (dated("25/02/24", "03/11/23"), "source.date_order to dmy or ymd"),
        (dated("25/02/2024", "02/25/2024"), "another order of day and month"),
        (dated("2024-02-30", "2023-11-03"), "'2024-02-30' is not a date"),
        (CLEAN.replace("2.6", '"1,234"'), "'score', row 2.*source.decimal"),
        (CLEAN + "009,2024-01-01,none,<5\n010,2024-01-01,none,3\n", "row 4: '<5' is not a number"),
        (CLEAN + "009,2024-01-01\n", "row 4 has 2 cells but the header has 4"),
        (CLEAN + '009,2024-01-01,none,"3\n010,2024-01-01,none,3\n', "quote in row 4 is not closed"),
        (CLEAN.replace("007", "1.23E+15"), "spreadsheet has rounded"),
        (CLEAN.replace("none", "MÉTHOTREXATE"), "source.relabel"),
        (CLEAN.replace("score", "scores"), "no column 'score'. Did you mean 'scores'"),
        (CLEAN.replace("score", "drug"), "More than one column"),
        (CLEAN.split("\n")[0], "header but no rows"),
        ("", "is empty"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_safely_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content))


def test_settings_resolve_what_is_ambiguous(tmp_path):
    content = dated("25/02/24", "03/11/23").replace("2.6", '"2,600"').replace("none,", "none,-99.0")
    found = read(saved(tmp_path, content), date_order="dmy", decimal=",", missing=["-99"])
    pd.testing.assert_frame_equal(found, EXPECTED)


def test_a_late_decimal_is_not_rounded(tmp_path):
    content = "id,score\n" + "1,2\n" * 30_000 + "1,2.6\n"
    assert table(saved(tmp_path, content)).numbers("score").iloc[-1] == 2.6


def test_other_values_settle_a_thousands_separator(tmp_path):
    content = "id;score\n1;1.234\n2;7,5\n"
    assert list(table(saved(tmp_path, content)).numbers("score")) == [1234, 7.5]


def test_a_file_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match="cut short"):
        read(saved(tmp_path, gzip.compress(CLEAN.encode())[:-9], "v.csv.gz"))


def test_too_many_actions_are_refused(tmp_path):
    content = "id,drug\n" + "".join(f"1,dose {i}\n" for i in range(201))
    with pytest.raises(InputError, match="201 different actions"):
        table(saved(tmp_path, content)).actions("drug")


def test_numbers_with_units_do_not_become_categories_unasked(tmp_path):
    path = saved(tmp_path, "id,score,drug\n1,2.5 mg,Na\n2,3 mg,3a\n")
    with pytest.raises(InputError, match="number with a unit"):
        table(path).covariate("score")
    assert list(table(path, categorical=["score"]).covariate("score")) == ["2.5 mg", "3 mg"]
    assert list(table(path).covariate("drug")) == ["Na", "3a"]


def test_values_that_only_look_alike_stay_apart(tmp_path):
    content = 'id,drug,score,visit_date\n99,"5,000",1.234,"1,2"\n98,5,99,3\n'
    found = table(saved(tmp_path, content), missing=["99"])
    assert list(found.ids("id")) == ["99", "98"]
    assert list(found.actions("drug")[0]) == ["5,000", "5"]
    assert found.numbers("score").fillna(0).tolist() == [1.234, 0]
    assert table(saved(tmp_path, content), missing={"drug": ["99"]}).numbers("score")[1] == 99
    with pytest.raises(InputError, match="'2020-11' is not a date"):
        table(saved(tmp_path, "id,visit_date\n1,2020-11\n")).times("visit_date")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("label", ["Humira®", "Enbrel® 50 µg ±½", "Östra"])
def test_symbols_are_not_taken_for_noise(tmp_path, encoding, label):
    content = "id,drug\n" + f"1,{label}\n" * 300
    assert table(saved(tmp_path, content.encode(encoding))).labels("drug")[0] == label


def test_a_workbooks_errors_are_missing_and_a_date_that_excel_cannot_show_is_refused(tmp_path):
    dates = pd.to_datetime(["2020-01-05", "1890-01-05", "2020-02-05"])
    cells = {"id": [1, 2, 3], "score": [1.5, "#DIV/0!", "#N/A"], "visit_date": dates}
    pd.DataFrame(cells).to_excel(tmp_path / "v.xlsx")
    np.testing.assert_array_equal(
        table(tmp_path / "v.xlsx").numbers("score"), [1.5, np.nan, np.nan]
    )
    with pytest.raises(InputError, match="row 3"):
        table(tmp_path / "v.xlsx").times("visit_date")


def test_a_workbooks_numbers_keep_their_value_beside_typed_ones(tmp_path):
    pd.DataFrame({"id": [1, 2], "score": [1.125, "0,9"]}).to_excel(tmp_path / "v.xlsx")
    assert list(table(tmp_path / "v.xlsx").numbers("score")) == [1.125, 0.9]
