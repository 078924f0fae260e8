"""Headers, totals and footnotes are not data, and no row of data is taken for one."""

from pathlib import Path

import pytest

from vicinal.io.reading import read_table, table_parts
from vicinal.notes import Notes

pytestmark = pytest.mark.usefixtures("folder")
HEADER = "id,town,age,rent\n"
ROWS = "".join(f"p{k},Ayr,{20 + k},{100 * k}\n" for k in range(10))


def read(text, name="t.csv", role="nodes"):
    Path(name).write_text(text, "utf-8")
    notes = Notes()
    return read_table(name, role, "utf-8", notes).frame.rows(), " ".join(notes.lines)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS + "Total,,245,4500\n",
        HEADER + ROWS + "Grand Total,,,\n",
        HEADER + ROWS + ",TOTAL:,,4500\n",
        HEADER + ROWS + ",,245,4500\n",
        HEADER + ROWS + "Total,,245,4500\n\nSource: the census\n",
        HEADER + ROWS + "Total,,245,4500\nAverage,,24.5,450\n",
        HEADER + ROWS + "(10 rows)\n",
        HEADER + HEADER + ROWS,
        HEADER + ",,-,-\n" + ROWS,
        "```csv\n" + HEADER + ROWS + "```\n",
        HEADER + ROWS[:12] + "\ufeff" + HEADER + ROWS[12:],
        HEADER + "Name,Town,years,EUR\n" + ROWS,
        HEADER + ",,,EUR\n" + ROWS,
    ],
)
def test_what_is_not_data_is_left_out_with_a_warning(text):
    rows, said = read(text)
    assert (rows, "left out" in said) == (read(HEADER + ROWS)[0], True)
    Path("t.csv").write_text(text, "utf-8")
    assert sum(map(len, table_parts("t.csv", "edges", "utf-8", Notes(), rows=8))) == 10


@pytest.mark.parametrize(
    "text",
    [
        ROWS + "Total,Paris,99,70\n",
        ROWS + "Total,,55,\n",
        ROWS + "Max,,,\n",
        ROWS + ",,245,7\n",
        "q,,<1,<2\n" + ROWS,
        "q,Ayr,<5,<0.1\n" + ROWS,
        "q,Ayr,old,5\n" + ROWS,
        "q,,NA,NA\n" + ROWS,
    ],
)
def test_an_unusual_row_of_data_stays(text):
    assert len(read(HEADER + text)[0]) == 11


def test_a_first_row_with_measurements_is_no_header():
    assert len(read("ann,0.5,a\nbob,1.5,b\n")[0]) == 2
    assert len(read("sample,400.5,401.5,402.5\nann,1,2,3\n")[0]) == 1


def test_a_name_in_a_smiles_file_is_all_that_follows_the_first_space():
    rows, _ = read(
        'CCO ethanol\nCC(=O)O acetic acid\nClCCCl 1,2-"di" chloroethane\nCCN\n', "m.smi", "graphs"
    )
    assert rows[-3:] == [
        ("CC(=O)O", "acetic acid"),
        ("ClCCCl", '1,2-"di" chloroethane'),
        ("CCN", None),
    ]
    assert read("smiles name y\nCCO ethanol 1\n", "m.smi", "graphs")[0] == [("CCO", "ethanol", "1")]


def test_a_row_that_names_groups_of_columns_is_no_header():
    assert read("Who,,Amounts,\n" + HEADER + ROWS)[0] == read(HEADER + ROWS)[0]


def test_a_last_row_of_means_is_left_out():
    assert len(read(HEADER + ROWS + "Mean,,24.5,\n")[0]) == 10
