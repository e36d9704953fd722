import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import MultiLabelBinarizer

from tests.asking import ask, refusal
from tests.formats.support import as_csv, as_parquet, refused, scored

TRUTH, GUESS = [["red", "big"], ["red"], ["old"], []], [["big", "red"], ["red", "old"], [], ["big"]]
BINARIZER = MultiLabelBinarizer().fit(TRUTH)
EXPECTED = f1_score(BINARIZER.transform(TRUTH), BINARIZER.transform(GUESS), average=None).tolist()


@pytest.mark.parametrize(
    ("write", "query"),
    [
        (str, ""),
        (lambda tags: str(tuple(tags)), ""),
        (lambda tags: str(set(tags)), ""),
        (lambda tags: str(np.array(tags)), ""),
        (lambda tags: str(tags).replace("'", '"'), ""),
        (lambda tags: f"[{', '.join(tags)}]", ""),
        (lambda tags: "{" + ",".join(tags) + "}", ""),
        ("|".join, "&tag_separator=|"),
        (", ".join, "&tag_separator=,"),
    ],
)
def test_tags_in_a_cell(write, query):
    table = {"id": range(4), "y_true": list(map(write, TRUTH)), "y_pred": list(map(write, GUESS))}
    reply = scored("f1", as_csv(table), f"average=none{query}")
    assert (reply["labels"], reply["values"]) == (["big", "old", "red"], pytest.approx(EXPECTED))


def test_lists_of_tags():
    assert ask("f1", y_true=TRUTH, y_pred=GUESS, average="none")["values"] == pytest.approx(EXPECTED)
    assert scored("f1", as_parquet({"y_true": TRUTH, "y_pred": GUESS}), "average=none")["values"] == pytest.approx(
        EXPECTED
    )
    assert ask("f1", y_true=[[3, 7], [3]], y_pred=[[7], [3, 9]], average="micro")["value"] == pytest.approx(2 / 3)


def test_labels_give_the_order_of_the_scores_of_tags():
    scores, order = np.random.default_rng(0).random((4, 3)), ["red", "old", "big"]
    expected = roc_auc_score(MultiLabelBinarizer(classes=order).fit_transform(TRUTH), scores)
    assert ask("roc_auc", y_true=TRUTH, y_score=scores, labels=order)["value"] == pytest.approx(expected)
    frame = pd.DataFrame(scores, columns=order).assign(y_true=TRUTH)
    assert scored("roc_auc", frame.to_csv(), "y_score=red,old,big")["value"] == pytest.approx(expected)


@pytest.mark.parametrize("write", [str, lambda row: str(np.array(row)), lambda row: repr(list(np.array(row)))])
def test_printed_arrays_are_matrices(write):
    truth, scores = [[1, 0, 1], [0, 1, 0], [1, 1, 0]], [[0.9, 0.2, 0.4], [0.3, 0.1, 1e-05], [0.2, 0.8, 0.5]]
    table = {"y_true": list(map(write, truth)), "y_score": list(map(write, scores))}
    assert scored("roc_auc", as_csv(table))["value"] == pytest.approx(roc_auc_score(truth, scores))


@pytest.mark.parametrize("cells", [("red|big", "red", "big"), ("a;b", "b;a", "c"), ("a, b", "a", "b")])
def test_what_looks_like_sets_needs_a_word(cells):
    body = as_csv({"id": range(3), "y_true": cells, "y_pred": cells[::-1]})
    assert refused("accuracy", body).field == "tag_separator"
    assert scored("accuracy", body, "tag_separator=none")["value"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("cells", [("[CLS]", "[SEP]"), ("[0, 10)", "[10, 20)"), ("Paris, FR", "Paris, US")])
def test_classes_with_marks_in_their_names_stay_whole(cells):
    assert ask("confusion_matrix", y_true=cells, y_pred=cells)["labels"] == list(cells)


def test_a_label_for_each_token_is_no_set():
    sentences = [["O", "O", "B-PER"], ["O", "B-LOC"]]
    assert "sequences" in refusal(ask, "f1", y_true=sentences, y_pred=sentences, average="micro").detail
