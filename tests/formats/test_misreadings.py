"""Files that could be taken for something else than they are."""

import io

import numpy as np
import openpyxl
import pytest
import xlsxwriter

import scoreline
from scoreline.core.errors import Refusal
from tests.formats.support import CSV, JSON, XLSX, as_csv, as_workbook, plain, refused, request, scored

pytestmark = pytest.mark.usefixtures("at_any_length")
RESULTS = [["y_true", "y_pred"], [1, 1], [0, 1], [0, 0]]


def test_an_implied_column_does_not_choose_among_sheets():
    train = [[*row, score] for row, score in zip(RESULTS, ["y_score", 0.9, 0.6, 0.1], strict=True)]
    body = as_workbook(Train=train, Test=RESULTS)
    with pytest.raises(Refusal, match="'Train', 'Test'"):
        request(body, XLSX)
    assert plain(request(body, XLSX, "y_score=y_score").y_score) == [0.9, 0.6, 0.1]


def written(write):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, RESULTS[0])
        sheet.write_column(1, 0, [1, 0])
        write(sheet)
    return file.getvalue()


def test_a_result_given_elsewhere_computes_no_other_formula():
    def write(sheet):
        sheet.write_column(1, 1, ["=A2", "=A3"])
        sheet.write_formula(1, 4, "=1+1", None, 2)

    assert plain(request(written(write), XLSX).y_pred) == [None, None]


def test_an_array_formula_that_was_never_computed_is_refused():
    with pytest.raises(Refusal, match="array formula"):
        request(written(lambda sheet: sheet.write_array_formula("B2:B3", "{=A2:A3}")), XLSX)


def test_a_name_merged_over_two_rows_of_headings():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in ["region", "Labels"], [None, "y_true", "y_pred"], ["north", 1, 0]:
        workbook.active.append(row)
    for cells in "A1:A2", "B1:C1":
        workbook.active.merge_cells(cells)
    workbook.save(file)
    assert plain(request(file.getvalue(), XLSX, "group_by=region").group_by["region"]) == ["north"]


@pytest.mark.parametrize("error", ["#WERT!", "#¡DIV/0!", "#NOM?", "#NV", "#TIMEOUT!"])
def test_an_error_in_any_language_is_no_class(error):
    assert refused("accuracy", f"y_true;y_pred\na;a\nb;{error}\n").index == 1


@pytest.mark.parametrize("title", ["Report,March 2026\n\n", "Model:,forest\nDate:,2026-03-01\n\n"])
def test_a_title_as_wide_as_the_table(title):
    assert scored("", title + "truth,forecast\n1.5,2\n3,4\n", verb="columns")["n"] == 2


def test_a_gap_in_the_first_row_of_a_file_with_no_header():
    assert refused("mae", "1,2,NA\n3,3,4\n4,5,5\n", "y_true=1&y_pred=2").field == "header"
    for body, kind in ("1,2,\n3,4,5\n6,7,8\n", CSV), (as_workbook(Data=[[1, 2], [3, 4, 5], [6, 7, 8]]), XLSX):
        assert plain(request(body, kind, "header=false&y_score=column_3").y_score) == [None, 5, 8]


def test_years_name_columns():
    assert scored("mae", "shop,2025,2026\na,10,11\nb,12,15\n", "y_true=2026&y_pred=2025")["value"] == 2
    assert refused("", "1999,2050\n350,400\n80,95\n", verb="columns").field == "header"


@pytest.mark.parametrize(
    ("label", "code"), [("yes.", "similar_labels"), ("\uff59es", "similar_labels"), ("nan", "stray_labels")]
)
def test_a_doubtful_class_gets_a_warning(label, code):
    reply = scored("accuracy", f"y_true,y_pred\nyes,{label}\nno,no\n")
    assert [warning["code"] for warning in reply["warnings"]] == [code]


def test_a_float32_is_the_same_number_wherever_python_holds_it():
    scores = np.array([0.7, 0.1], np.float32)
    for y_score, threshold in (list(scores), 0.7), (list(np.c_[1 - scores, scores]), 0.7), (scores, scores[0]):
        assert scoreline.metric("recall", y_true=[1, 0], y_score=y_score, threshold=threshold).value == 1
    assert scoreline.metric("recall", y_true=[0, 1], y_score=scores, threshold=scores[1]).value == 1


def test_round_prices_are_not_taken_for_totals():
    generator = np.random.default_rng(0)
    for _ in range(150):
        truth, other = generator.integers(1, 10, (2, 5)) * 100
        scored("mae", as_csv({"shop": "abcde", "y_true": truth, "y_pred": np.where(other > 400, truth, other)}))
    body = "shop,y_true,y_pred\na,300,200\nb,900,800\nc,100,200\nd,500,700\ne,400,400\nSomme,2200,2300\n"
    assert refused("mae", body).code == "totals_row"


@pytest.mark.parametrize(
    ("truth", "predicted", "separator", "f1"),
    [
        (["a|b", "b|c"], ["a|c", "b|c"], "|", 6 / 8),
        (["a;b", "a"], ["a", "a"], ";", 4 / 5),
        (["a b", "a", "c"], ["b a", "a c", "c"], "%20", 8 / 9),
        (['c("a", "b")', "b"], ["a", "b"], ",", 4 / 5),
        (["['a', 'b']", "b"], ["a", "b"], ",", 4 / 5),
    ],
)
def test_sets_of_tags_are_no_classes(truth, predicted, separator, f1):
    body = as_csv({"y_true": truth, "y_pred": predicted})
    assert f"tag_separator={separator} " in refused("f1", body, "average=micro").detail
    assert scored("f1", body, f"average=micro&tag_separator={separator}")["value"] == pytest.approx(f1)


@pytest.mark.parametrize(
    "classes",
    [["Paris, TX", "Paris", "TX, US"], ["ski", "mask", "ski mask", "sea lion"], ["1,000-2,000", "2,000-3,000"]],
)
def test_names_that_hold_a_separator_are_classes(classes):
    assert scored("accuracy", as_csv({"y_true": classes, "y_pred": classes}))["labels"] == sorted(classes)


def test_lists_of_ids_are_tags_when_announced():
    body = as_csv({"y_true": ["[1, 5]", "[2, 3]"], "y_pred": ["[5, 1]", "[2, 5]"]})
    assert scored("f1", body, "average=micro&tag_separator=,")["value"] == 6 / 8


def test_a_condition_in_another_letter_case_is_refused():
    body = "split,y_true,y_pred\ntrain,1,1\ntest,1,3\n"
    assert "'train'" in refused("mae", body, "where.split.not=Train").detail
    assert scored("mae", body, "where.split.not=Train,train,other")["value"] == 2


@pytest.mark.parametrize(("label", "charset"), [("é", "ibm850"), ("고양이", "ks_c_5601-1987")])
def test_any_registered_name_of_a_charset(label, charset):
    assert plain(request(f"y_true\n{label}\n".encode(charset), f"{CSV}; charset={charset}").y_true) == [label]


@pytest.mark.parametrize(("byte", "charset"), [(0xE9, "; charset=utf-8"), (0x81, "")])
def test_a_byte_that_is_not_text_is_named_with_its_line(byte, charset):
    with pytest.raises(Refusal, match=f"Line 3 holds the byte 0x{byte:02X}"):
        request(b"y_true\ncat\ncaf%c\n" % byte, CSV + charset)


def test_json_lines_as_powershell_saves_them():
    assert plain(request('{"y_true": 1}\r\n{"y_true": 0}\r\n'.encode("utf-16"), JSON).y_true) == [1, 0]


@pytest.mark.parametrize(
    ("body", "kind"),
    [('<?xml version="1.0"?>\n<svg/>', "SVG image"), ("<!DOCTYPE html>\n<p>", "web page"), ("%PDF-1.7\n", "PDF")],
)
def test_a_document_is_named_as_such(body, kind):
    with pytest.raises(Refusal, match=kind):
        request(body, CSV)


def test_an_empty_row_of_a_file_whose_lines_end_in_returns():
    assert plain(request('y_true,y_score\ra,1\r,\r"b\nc",2\r', CSV).y_score) == [1, 2]
