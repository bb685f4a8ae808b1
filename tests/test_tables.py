import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lib.errors import InputError
from lib.io.tables import numbers, read_table, seconds, write_table


def table_of(text, folder):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return read_table(path, ["pose", "px_per_cm"]), path


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("pose,px_per_cm,Note\na b,9.25,x\n", 2),
        ("\ufeffPose ; PX per cm;Note;;\r\n a b ;9,25;x;;\r\n;;;;\r\n", 2),
        ('Cohort 3, May\n\npose\tpx_per_cm\tNote\n\n"a b"\t9.25\tx', 5),
        ('sep=,\rpose, px_per_cm, Note\ra b, "9,25", x\r', 3),
    ],
)
def test_saved_forms_give_one_table(tmp_path, text, line):
    table, path = table_of(text, tmp_path)
    assert list(table.columns) == ["pose", "px_per_cm", "Note"]
    assert (list(table.index), table["pose"][line], table["Note"][line]) == ([line], "a b", "x")
    assert numbers(table, "px_per_cm", path).tolist() == [9.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column pose"),
        ("pose,fps\n", "no column px_per_cm"),
        ("pose,px_per_cm,Pose\n", "two columns called pose"),
        ("pose,px_per_cm\na,9,25\n", "line 2 has 3 cells"),
        ('pose,px_per_cm\n"a,9\nb,8\n', "line 2 opens a quotation mark"),
        ("pose,px_per_cm\na,9\nb", r"last line \(3\)"),
        ("pose,px_per_cm\na,9\nb,1_0\n", "line 3: px_per_cm is '1_0'"),
        ("pose,px_per_cm\na,inf\n", "not a number"),
        ('pose,px_per_cm\na,"1,234"\n', "thousands or decimals"),
        ("pose;px_per_cm\na;9,5\nb;1.234\n", "line 3.*thousands or decimals"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table, path = table_of(text, tmp_path)
        numbers(table, "px_per_cm", path)


def test_numbers_and_clock_times(tmp_path):
    table, path = table_of("pose;px_per_cm\n1:30;29,970\n0:01:02,5;1.234,5\n7;NA\n", tmp_path)
    np.testing.assert_equal(numbers(table, "px_per_cm", path), [29.97, 1234.5, np.nan])
    assert seconds(table, "pose", path).tolist() == [90, 62.5, 7]


def test_text_that_is_not_utf8_is_refused(tmp_path):
    (tmp_path / "table.csv").write_bytes("pose\nkäfig\n".encode("cp1252"))
    with pytest.raises(InputError, match="UTF-8"):
        read_table(tmp_path / "table.csv", ["pose"])


@given(st.lists(st.text("=+-@'\",;\t\n é1a", max_size=6).map(str.strip), min_size=1, max_size=5))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(pd.DataFrame({"id": range(len(cells)), "=text": cells}), path)
    assert read_table(path, ["id"])["=text"].tolist() == cells
    saved = pd.read_csv(path, dtype=str, keep_default_na=False, header=None)[1]
    assert pd.to_numeric(saved[saved.str.match("[=+@-]")].str.replace(",", "."), errors="coerce").notna().all()
