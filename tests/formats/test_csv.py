import pytest

from scoreline.core.errors import Invalid, Refusal, Unreadable
from tests.formats.support import CSV, plain, request

pytestmark = pytest.mark.usefixtures("at_any_length")
CLEAN = "y_true,y_score\n0,0.1\n1,0.35\n1,1\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


SAVED_AS = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": 'y_true,y_score\n0,"0,1"\n1,"0,35"\n1,1\n',
    "quoted": '"y_true","y_score"\n"0","0.1"\n"1","0.35"\n"1","1"\n',
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Export, March; final\n\n" + CLEAN,
    "padded title": "Export;\n;\n" + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": "\n\ny_true,y_score\n\n0,0.1\n,\n1,0.35\n , \n1,1\n,\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": "y_true,y_score\n0,0.1,\n1,0.35,\n1,1,\n",
    "spaces": ' y_true , y_score \n 0 , 0.1 \n 1, "0.35"\n1 ,1\n',
    "upper case": CLEAN.upper(),
    "pandas": ",y_true,y_score\n0,False,0.1\n1,True,0.35\n2,True,1.0\n",
    "r write.table": '"y_true" "y_score"\n"a" FALSE 1e-01\n"b" TRUE 0.35\n"c" TRUE 1\n',
    "r row names": "y_true\ty_score\n1\t0\t0.1\n2\t1\t0.35\n3\t1\t1\n",
    "whole floats": "y_true,y_score\n0.0,.1\n1.0,0.35\n+1,1.\n",
    "whole floats with commas": "y_true;y_score\n0,0;0,1\n1,0;0,35\n1,0;1\n",
    "awkward notes": 'note,y_true,y_score\n"a,\n""b""",0,0.1\n5" disk,1,0.35\n,1,1\n',
}


@pytest.mark.parametrize("body", SAVED_AS.values(), ids=SAVED_AS)
def test_ordinary_files_read_as_a_clean_one(body):
    read = request(body, CSV)
    assert (plain(read.y_true), plain(read.y_score)) == ([0, 1, 1], [0.1, 0.35, 1])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("007 7 10", ["007", "7", "10"]),
        ("None Low NA #N/A", ["None", "Low", "NA", None]),
        ("None 1 2", ["None", "1", "2"]),
        ("1 NA #N/A", [1, None, None]),
        ("9007199254740993 9007199254740992.0 1e+05", [2**53 + 1, 2**53, 100_000]),
        ("36893488147419103233 1", ["36893488147419103233", "1"]),
        ("caf\u00e9 cafe\u0301 Caf\u00e9", ["caf\u00e9", "caf\u00e9", "Caf\u00e9"]),
        ("01 NA 02", ["01", None, "02"]),
        ("12e3456 1", ["12e3456", "1"]),
    ],
)
def test_labels(cells, expected):
    body = "y_true,y_score\n" + "".join(f"{cell},1\n" for cell in cells.split())
    assert plain(request(body, CSV).y_true) == expected


@pytest.mark.parametrize(
    ("rows", "y_true", "y_pred"),
    [
        ("1.0,1 0.0,0 NA,other", ["1", "0", None], ["1", "0", "other"]),
        ("EU,NA NA,NA", ["EU", "NA"], ["NA", "NA"]),
        ("yes,1 no,0", ["yes", "no"], [1, 0]),
        ("01,10 02,10", ["01", "02"], ["10", "10"]),
    ],
)
def test_labels_of_two_columns(rows, y_true, y_pred):
    read = request("y_true,y_pred\n" + rows.replace(" ", "\n"), CSV)
    assert (plain(read.y_true), plain(read.y_pred)) == (y_true, y_pred)


@pytest.mark.parametrize(("cell", "expected"), [("NA", None), ('"NA"', "NA")])
def test_r_marks_missing_text_by_leaving_its_quotes_off(cell, expected):
    body = f'"","y_true","y_score"\n"1","EU",0.5\n"2",{cell},0.5\n'
    assert plain(request(body, CSV).y_true) == ["EU", expected]


def test_a_row_of_classes_is_not_taken_for_the_header():
    with pytest.raises(Invalid, match="columns are 'truth', 'guess'"):
        request("truth,guess\ncat,cat\ncat,dog\ndog,dog\n", CSV, "y_true=cat&y_pred=dog")


def test_label_columns_share_a_type_and_keys_do_not():
    read = request("y_true,y_pred,fold,version\n1,1,1,1.1\n2,other,2,1.10\n", CSV, "group_by=fold,version")
    assert plain(read.y_true) == ["1", "2"]
    assert [plain(column) for column in read.group_by.values()] == [[1, 2], ["1.1", "1.10"]]


@pytest.mark.parametrize(
    ("label", "encoding", "charset"), [("€ é", "cp1252", ""), ("猫", "utf-16", ""), ("猫", "sjis", "shift_jis")]
)
def test_encodings(label, encoding, charset):
    assert plain(request(f"y_true\n{label}\n".encode(encoding), f"{CSV}; charset={charset}").y_true) == [label]


@pytest.mark.parametrize(
    ("body", "query", "expected"),
    [
        ('a,y_score\n1,"1,234.5"\n1,"2,000"\n', "", [1234.5, 2000]),
        ("a;y_score\n1;1.234,5\n1;2.000\n", "", [1234.5, 2000]),
        ("a;y_score\n1;1,234\n1;2\n", "", [1.234, 2]),
        ("a;y_score\n1;1 234,567\n1;2\u00a0000\n", "", [1234.567, 2000]),
        ("a;y_score\n1;1.234\n1;0.5\n", "", [1.234, 0.5]),
        ("a;y_score\n1;1.234\n1;2\n", "decimal=,", [1234, 2]),
        ("a;y_score\n1;0,5\n1;1,234e+22\n", "", [0.5, 1.234e22]),
        ("y_score\n0,5\n\n1,25\n", "", [0.5, 1.25]),
        ('y_score\n0.5\n""\nNA\n', "", [0.5, None, None]),
        ("a;y_score\n" + "1;2\n" * 3000 + "1;0,5\n", "", [2] * 3000 + [0.5]),
    ],
    ids=range(10),
)
def test_numbers(body, query, expected):
    assert plain(request(body, CSV, query).y_score) == expected


@pytest.mark.parametrize(
    "body", ['a,y_score\n1,"1,234"\n', "a;y_score\n1;1.234\n", 'a,y_score\n1,1.234\n1,"1,5"\n', "y_score\n1,234\n"]
)
def test_an_ambiguous_number_is_not_guessed(body):
    with pytest.raises(Invalid, match="decimal="):
        request(body, CSV)


@pytest.mark.parametrize("cell", ["about 0.8", "1_0", "35%", "0x10", "NAN(1)", "1e", "#DIV/0!"])
def test_a_bad_cell_is_named(cell):
    with pytest.raises(Invalid, match=r"'p' \(y_score\) holds .* data row 3") as refused:
        request(f"y_true,p\n0,0.1\n\n0,0.1\n1,{cell}\n", CSV, "y_score=p")
    assert (refused.value.field, refused.value.index) == ("y_score", 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (CLEAN + "1", "Line 5 has 1 cell"),
        ("y_true,y_score\n0,0,1\n1,0,35\n", "Line 2 has 3 cells"),
        (CLEAN + '1,"0.5', "never closed"),
        ('y_true,note\n0,a\n1,"b\n0,c\n1,d\n', "never closed"),
        (CLEAN + "\0\0", "NUL"),
    ],
)
def test_a_broken_file_is_never_half_read(body, message):
    with pytest.raises(Unreadable, match=message):
        request(body, CSV)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "empty"),
        ("y_true,y_score\n", "no rows"),
        (CLEAN.replace("\n", ""), "--data-binary"),
        ("truth,p\n0,1\n", "'truth', 'p'"),
        ("y_true,y_true\n0,1\n", "2 columns"),
        ("y_true,y_pred\na,b\ny_true,y_pred\nb,a\n", "repeats the header"),
        ("y_true,y_pred\n1,1\n0,#REF!\n", "'y_pred' holds '#REF!' in data row 2"),
        ("day,y_score\nMon,1.5\nTue,2\nTotal,3.5\n", "sums up"),
    ],
)
def test_a_refusal_names_the_cause(body, message):
    with pytest.raises(Refusal, match=message):
        request(body, CSV)


def test_a_last_row_called_total_that_is_not_one_is_data():
    assert plain(request("brand,y_score\nShell,1.5\nEsso,2\nTotal,1\n", CSV).y_score) == [1.5, 2, 1]


def test_a_row_with_only_unread_cells_is_kept():
    assert plain(request("id,y_true,y_score\n1,0,0.5\n2,,\n3,1,0.5\n", CSV).y_true) == [0, None, 1]


def test_a_gap_or_a_bad_cell_in_a_long_file_is_found():
    body = "id,y_score\n" + "a,0.25\nb,\n" * 10_000
    assert plain(request(body, CSV).y_score) == [0.25, None] * 10_000
    with pytest.raises(Invalid, match="'oops' in data row 20,002"):
        request(body + "c,1\nd,oops\ne,worse\n", CSV)
