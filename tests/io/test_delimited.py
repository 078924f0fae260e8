"""Separators, titles and headers are found where a general-purpose sniffer goes wrong."""

import pytest

from vicinal.io.reading import read_table
from vicinal.notes import Notes

FILMS = "id;title\n1;Heat\n2;Postman, The\n3;Good, the Bad, the Ugly\n4;Casino\n"


@pytest.mark.parametrize(
    ("text", "columns", "last_row"),
    [
        ("a b\n1   2\n3\t4\n", ["a", "b"], ("3", "4")),
        (FILMS, ["id", "title"], ("4", "Casino")),
        ("id,a,b\n1,2,3\n4,5,6\n7,8\n", ["id", "a", "b"], ("7", "8", None)),
        ("id,a\n1,2\n   \n3,4\n", ["id", "a"], ("3", "4")),
        ("Report,,\n,,\nid,a,b\n1,2,3\n", ["id", "a", "b"], ("1", "2", "3")),
        ("id,2020,2021\nx,1,2\ny,3,4\n", ["id", "2020", "2021"], ("y", "3", "4")),
        ("% Notes\n#id,a\n1,2\n", ["#id", "a"], ("1", "2")),
    ],
    ids=["spaces", "commas", "short row", "blank line", "padded title", "years", "comment"],
)
def test_the_layout_is_detected(tmp_path, text, columns, last_row):
    path = tmp_path / "nodes.csv"
    path.write_text(text)
    table = read_table(path, "nodes", "utf-8", Notes())
    assert table.columns == columns
    assert table.frame.row(-1) == last_row
