"""`run --label` names machines within a row."""

from support.records import HEALTHY, matrix_of, matrix_page, record, site_page
from wheelproof.pages.rows import RowView, provenance


def pages(matrix):
    return matrix_page(matrix), site_page(matrix)


def test_labels_say_where_a_stage_fails_and_split_no_row():
    matrix = matrix_of(
        record(machine="m1", machine_label="node10"),
        record(machine="m1"),
        record(machine="m2", machine_label="node9"),
        record(stages=HEALTHY | {"matmul": "fail"}, machine="m3", machine_label="node2"),
    )
    (row,) = matrix.rows
    assert (row.machines, RowView(row).labels) == (3, ["node2", "node9", "node10"])
    assert "node" not in provenance(row)
    for page in pages(matrix):
        assert "Machines: node2, node9, node10." in page
        assert "It fails on node2." in page
        assert "It passes on node9, node10." in page


def test_a_label_stays_text():
    for page in pages(matrix_of(record(stages={"matmul": "fail"}, machine_label="<img src=x>"))):
        assert "&lt;img src=x&gt;" in page
        assert "<img src=x>" not in page
