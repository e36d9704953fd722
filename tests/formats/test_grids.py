"""What surrounds the data in a CSV file: its encoding, its header, and rows of totals."""

import numpy as np
import pytest

from scoreline.core.errors import Refusal
from tests.formats.support import CSV, XLSX, as_csv, as_workbook, plain, refused, request, scored

pytestmark = pytest.mark.usefixtures("at_any_length")
SHOPS = "shop;y_true;y_pred\nA;10,5;12\nB;20;18,5\nC;31;33\nD;44;41\nE;52;55\n"


@pytest.mark.parametrize(
    ("body", "row"),
    [
        (SHOPS + "Summe;157,5;159,5\n", 5),
        (SHOPS + "合計;157,5;159,5\n", 5),
        (SHOPS + ";157,5;159,5\n;;\n", 5),
        (SHOPS + "Moyenne;31,5;31,9\n", 5),
        (SHOPS + "Total;157,5;159,5\nAverage;31,5;31,9\nMedian;31;33\n", 5),
        (SHOPS + "Summe;157,5;\n", 5),
        (SHOPS.replace("\nA", "\nAlle;157,5;159,5\nA"), 0),
        (SHOPS + "Nord;157,5;159,5\nF;7;8\nG;9,5;6\nH;1;2\nI;2;3\nJ;3;2\nK;4;5\nSüd;26,5;26\nGesamt;184;185,5\n", 5),
        ("y_true,y_pred\n0.33,1.25\n2.67,2.5\n4.33,3.75\n7.34,7.5\n", 3),
    ],
    ids=range(9),
)
def test_a_row_of_sums_is_refused_in_any_language(body, row):
    problem = refused("mae", body)
    assert (problem.code, problem.index) == ("totals_row", row)


def test_a_total_of_labels_is_refused():
    body = "id,y_true,y_pred\n" + "".join(f"{n},{n % 2},{n % 3 > 0:d}\n" for n in range(30)) + "Summa,15,20\n"
    assert refused("accuracy", body).code == "totals_row"


@pytest.mark.parametrize(
    "body", [SHOPS + "Total;30;28\n", "y_true,y_pred\n1,1\n2,2\n3,3\n6,6\n", "s,y_true,y_pred\na,1,2\nb,3,4\nc,2,3\n"]
)
def test_a_coincidence_is_data(body):
    assert scored("mae", body)["n"] == body.count("\n") - 1


def test_data_is_hardly_ever_taken_for_a_total():
    generator, alarms = np.random.default_rng(0), 0
    for trial in range(400):
        size = generator.integers(4, 60)
        truth = [generator.poisson(3, size), generator.lognormal(2, 1.5, size), generator.normal(0, 3, size)][trial % 3]
        columns = {"y_true": truth.round(trial % 2), "y_pred": (truth + generator.normal(0, 1, size)).round(trial % 2)}
        try:
            scored("mae", as_csv({"shop": [f"s{row}" for row in range(size)], **columns}))
        except Refusal:
            alarms += 1
    assert alarms == 0


def budget(sections, rows, caption="Subtotal {}", is_above=False):
    """A table with a subtotal for each section, and the mean absolute error of its data."""
    numbers = np.random.default_rng(0).integers(50, 1200, (sections, rows, 2))
    lines = ["item,y_true,y_pred"]
    for place, section in enumerate(numbers):
        items = [f"item{row},{actual},{planned}" for row, (actual, planned) in enumerate(section)]
        total = "{},{},{}".format(caption.format(place), *section.sum(axis=0))
        lines += [total, *items] if is_above else [*items, total]
    return "\n".join(lines) + "\n", np.abs(np.diff(numbers)).mean()


@pytest.mark.parametrize(("caption", "is_above"), [("Subtotal", False), ("Subtotal", True), ("Välisumma", False)])
def test_where_leaves_totals_out(caption, is_above):
    body, error = budget(5, 4, caption, is_above)
    assert refused("mae", body).code == "totals_row"
    assert scored("mae", body, f"where.item.not={caption}")["value"] == pytest.approx(error)


def test_a_total_that_where_keeps_is_refused_by_its_row():
    problem = refused("mae", budget(3, 4)[0], "where.item.not=Subtotal 0,Subtotal 2,item1")
    assert (problem.code, problem.index) == ("totals_row", 9)


@pytest.mark.parametrize("rows", [30, 6000])
def test_one_subtotal_in_the_middle(rows):
    lines = budget(1, rows)[0].splitlines()[:-1]
    middle = rows // 2
    sums = np.array([line.split(",")[1:] for line in lines[middle - 5 : middle]], int).sum(axis=0)
    lines.insert(middle, "Zwischensumme,{},{}".format(*sums))
    assert refused("mae", "\n".join(lines)).index == middle - 1


def test_totals_in_the_truth_are_refused():
    files = {"data": "shop,y_pred\n" + "".join(f"{shop},1\n" for shop in "ABCDE"), "truth": SHOPS + "Total;157,5;1\n"}
    assert refused("mae", files, "on=shop&missing=drop").code == "totals_row"


def test_a_row_can_be_declared_data():
    assert scored("mae", SHOPS + "Summe;157,5;159,5\n", "totals=false")["n"] == 6


def test_a_brand_called_total_is_data():
    generator = np.random.default_rng(0)
    columns = {name: generator.integers(1, 30, 300) for name in ("y_true", "y_pred")}
    assert scored("mae", as_csv({"brand": generator.choice(["Total", "Esso", "Shell"], 300), **columns}))["n"] == 300


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ('"y" "p"\n0 0.1\n1 0.9\n', ["y", "p"]),
        ('"y" "p"\n"1" "cat" 0,1\n"2" "dog" 0,9\n', ["", "y", "p"]),
        ("y    p\n0    0.1\n1    NA\n", ["y", "p"]),
        ("full name\nfirst one\nsecond one\n", ["full name"]),
        ("the shop,sales\nshop 1,5\nshop 2,6\n", ["the shop", "sales"]),
    ],
)
def test_columns_splits_on_spaces(body, names):
    assert [column["name"] for column in scored("", body, verb="columns")["columns"]] == names


@pytest.mark.parametrize(
    "body", ["1,0.2\n0,0.3\n1,0.8\n", "cat,dog\ndog,dog\ncat,cat\n", "u1;True;0,5\nu2;False;0,25\n", "0.5\n0.7\n0.1\n"]
)
def test_a_first_row_that_reads_as_data_needs_a_word(body):
    assert refused("", body, verb="columns").field == "header"
    rows = body.count("\n")
    assert [scored("", body, f"header={said}", "columns")["n"] for said in ("false", "true")] == [rows, rows - 1]


@pytest.mark.parametrize(
    "body",
    [
        "y_true,0,1\n0,0.8,0.2\n1,0.3,0.7\n",
        ",0,1\n0,0.8,0.2\n1,0.3,0.7\n",
        "truth,cat,dog\ncat,1,0\n",
        "a,b\ncat,dog\nx,y\n",
    ],
)
def test_names_that_are_numbers_or_classes_are_a_header(body):
    assert scored("", body, verb="columns")["n"] == body.count("\n") - 1


def test_a_sheet_with_no_header():
    body = as_workbook(Data=[[1, 0.2], [0, 0.3]])
    assert plain(request(body, XLSX, "header=false&y_score=column_2").y_score) == [0.2, 0.3]


def test_marks_of_no_value_are_missing_among_words():
    assert plain(request("id,y_true\n1,cat\n2,\\N\n3,<NA>\n4,NA\n", CSV).y_true) == ["cat", None, None, "NA"]


def test_a_column_may_repeat_with_the_same_cells():
    assert plain(request("y_score,a,y_score\n1,0,1.0\n,0,\n", CSV).y_score) == [1, None]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16-le", "utf-16be", "euc-jp", "iso-2022-jp"])
def test_a_declared_charset_is_obeyed(encoding):
    assert plain(request("y_true\n女\n".encode(encoding), f"{CSV}; charset={encoding}").y_true) == ["女"]


def test_a_stray_byte_spoils_no_other_label():
    body = "y_true\ncafé\n猫\n".encode() + b"caf\xe9\n"
    assert plain(request(body, CSV).y_true) == ["café", "猫", "café"]
    for charset in "utf-8", "punycode":
        with pytest.raises(Refusal, match=charset):
            request(body, f"{CSV}; charset={charset}")


@pytest.mark.parametrize(
    "cells",
    [
        [str(n - 700) for n in range(1500)],
        [f"{n / 7 - 9:.4f}" for n in range(1500)] + ["NA", ""],
        [str(n) for n in range(1500)] + ["007"],
        [str(n) for n in range(1500)] + [" 7 ", "x"],
        [str(n + 2**63) for n in range(1500)],
    ],
    ids=range(5),
)
def test_many_keys_are_typed_as_few_are(cells, monkeypatch):
    body = "y_true,g\n" + "".join(f"1,{cell}\n" for cell in cells)
    many = plain(request(body, CSV, "group_by=g").group_by["g"])
    monkeypatch.setattr("scoreline.readers.cells.SAMPLE", 10**6)
    assert many == plain(request(body, CSV, "group_by=g").group_by["g"])
