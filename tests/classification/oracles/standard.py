"""An independent answer for each classification metric: scikit-learn, PyCM, SciPy, or the definition written out."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pycm
from fairlearn.metrics import selection_rate
from scipy import optimize, stats
from sklearn import isotonic
from sklearn import metrics as sk

BINARY, SINGLE, ALL = ("binary",), ("binary", "multiclass"), ("binary", "multiclass", "multilabel")
AVERAGES = [{"average": average} for average in ("micro", "macro", "weighted", "none")]
ORACLES = {}


@dataclass
class Oracle:
    answer: Callable
    """From a case, its scores and the options to the expected part of the reply. None skips the combination."""

    kinds: tuple = ALL
    options: list = field(default_factory=lambda: [{}])
    scores: str = "decisions"


def oracle(name, **facts):
    def register(answer):
        ORACLES[name] = Oracle(answer, **facts)
        return answer

    return register


def number(result):
    return {"values" if np.ndim(result) else "value": result}


def sk_average(case, options):
    average = options.get("average", "binary" if case.kind == "binary" else "macro")
    return None if average == "none" else average


def on_labels(function):
    def answer(case, scores, **options):
        return number(function(case.truth, case.predicted, sample_weight=case.weight, **options))

    return answer


def on_scores(function):
    def answer(case, scores, **options):
        return number(function(case.truth, scores, sample_weight=case.weight, **options))

    return answer


def averaged_labels(function):
    def answer(case, scores, **options):
        if options.get("average") == "samples" and case.kind != "multilabel":
            return None
        return on_labels(function)(case, scores, **{**options, "average": sk_average(case, options)})

    return answer


for name, function in {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
}.items():
    oracle(name, options=[{}, *AVERAGES, {"average": "samples"}])(averaged_labels(function))
oracle("fbeta", options=[{"beta": 2}, {"beta": 0, "average": "none"}, {"beta": 0.3, "average": "samples"}])(
    averaged_labels(sk.fbeta_score)
)
oracle("accuracy", options=[{}, {"normalize": False}])(on_labels(sk.accuracy_score))
oracle("zero_one_loss", options=[{}, {"normalize": False}])(on_labels(sk.zero_one_loss))
oracle("hamming_loss")(on_labels(sk.hamming_loss))
oracle("balanced_accuracy", kinds=SINGLE, options=[{}, {"adjusted": True}])(on_labels(sk.balanced_accuracy_score))
oracle("matthews_corrcoef", kinds=SINGLE)(on_labels(sk.matthews_corrcoef))
oracle("cohen_kappa", kinds=SINGLE, options=[{}, {"weights": "linear"}, {"weights": "quadratic"}])(
    on_labels(sk.cohen_kappa_score)
)
PROBABILITIES = {"kinds": SINGLE, "scores": "probabilities"}
oracle("log_loss", options=[{}, {"normalize": False}], **PROBABILITIES)(on_scores(sk.log_loss))
oracle("brier_score_loss", options=[{}, {"scale_by_half": False}, {"scale_by_half": True}], **PROBABILITIES)(
    on_scores(sk.brier_score_loss)
)
oracle("d2_log_loss", **PROBABILITIES)(on_scores(sk.d2_log_loss_score))
oracle("d2_brier", **PROBABILITIES)(on_scores(sk.d2_brier_score))
oracle("hinge_loss", kinds=SINGLE)(on_scores(sk.hinge_loss))


def pycm_of(case):
    return pycm.ConfusionMatrix(case.truth, case.predicted, sample_weight=case.weights.tolist())


def pycm_rate(statistic):
    def answer(case, scores, average=None):
        matrix = pycm_of(case)
        values = [getattr(matrix, statistic)[label] for label in case.classes]
        if average == "micro":
            tp, fn, fp, tn = (sum(part.values()) for part in (matrix.TP, matrix.FN, matrix.FP, matrix.TN))
            pooled = pycm.ConfusionMatrix([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=[tp, fn, fp, tn])
            return number(getattr(pooled, statistic)[1])
        if average == "none":
            return number(values)
        if average is None and case.kind == "binary":
            return number(values[1])
        return number(
            np.average(values, weights=[matrix.P[c] for c in case.classes] if average == "weighted" else None)
        )

    return answer


for name, statistic in {
    "specificity": "TNR",
    "negative_predictive_value": "NPV",
    "false_positive_rate": "FPR",
    "false_negative_rate": "FNR",
    "youden_j": "Y",
    "false_discovery_rate": "FDR",
    "false_omission_rate": "FOR",
    "markedness": "MK",
}.items():
    oracle(name, kinds=SINGLE, options=[{}, *AVERAGES])(pycm_rate(statistic))
oracle("class_balanced_accuracy", kinds=SINGLE)(lambda case, scores: number(pycm_of(case).CBA))
oracle("one_vs_rest_balanced_accuracy", kinds=SINGLE)(
    lambda case, scores: number(np.mean([*pycm_of(case).AUC.values()]))
)


def ratios(case):
    return sk.class_likelihood_ratios(case.truth, case.predicted, sample_weight=case.weight)


oracle("positive_likelihood_ratio", kinds=BINARY)(lambda case, scores: number(ratios(case)[0]))
oracle("negative_likelihood_ratio", kinds=BINARY)(lambda case, scores: number(ratios(case)[1]))


@oracle("class_likelihood_ratios", kinds=BINARY)
def _(case, scores):
    positive, negative = ratios(case)
    return {"table": {"positive_likelihood_ratio": [positive], "negative_likelihood_ratio": [negative]}}


@oracle("prevalence")
def _(case, scores):
    shares = np.average(case.indicator(case.truth), axis=0, weights=case.weight)
    return number(shares[1] if case.kind == "binary" else shares)


@oracle("selection_rate")
def _(case, scores):
    shares = [selection_rate(side, side, sample_weight=case.weight) for side in case.indicator(case.predicted).T]
    return number(shares[1] if case.kind == "binary" else shares)


@oracle("post_test_probability", kinds=BINARY, options=[{}, {"pre_test_probability": 0.03, "result": "negative"}])
def _(case, scores, pre_test_probability=None, result="positive"):
    before = pre_test_probability or np.average(case.truth, weights=case.weight)
    odds = before / (1 - before) * ratios(case)[result == "negative"]
    return number(odds / (1 + odds))


@oracle("confusion_matrix", kinds=SINGLE, options=[{}, *({"normalize": how} for how in ("true", "pred", "all"))])
def _(case, scores, **options):
    return {"matrix": sk.confusion_matrix(case.truth, case.predicted, sample_weight=case.weight, **options)}


@oracle("multilabel_confusion_matrix", options=[{}, {"samplewise": True}])
def _(case, scores, **options):
    if options and case.kind != "multilabel":
        return None
    cells = sk.multilabel_confusion_matrix(case.truth, case.predicted, sample_weight=case.weight, **options)
    return {"table": dict(zip(("tn", "fp", "fn", "tp"), cells.reshape(-1, 4).T, strict=True))}


@oracle("precision_recall_fscore_support", options=[{}, {"beta": 2}, {"average": "weighted"}])
def _(case, scores, **options):
    found = sk.precision_recall_fscore_support(case.truth, case.predicted, sample_weight=case.weight, **options)
    columns = zip(("precision", "recall", "f1", "support"), found, strict=True)
    return {"table": {name: np.atleast_1d(column) for name, column in columns if column is not None}}


@oracle("classification_report")
def _(case, scores):
    report = sk.classification_report(case.truth, case.predicted, sample_weight=case.weight, output_dict=True)
    report.setdefault("micro avg", dict.fromkeys(report["0"], report.get("accuracy")) | {"support": case.weights.sum()})
    averages = ["micro", "macro", "weighted"] + ["samples"] * (case.kind == "multilabel")

    def table(rows):
        return {column.removesuffix("-score"): [report[row][column] for row in rows] for column in report["0"]}

    return {
        "table": table([str(label) for label in case.classes]),
        "averages": {"average": averages, **table([f"{average} avg" for average in averages])},
    }


@oracle(
    "roc_auc",
    options=[
        {},
        *AVERAGES,
        {"average": "samples"},
        {"max_fpr": 0.3},
        {"multi_class": "ovo"},
        {"multi_class": "ovo", "average": "weighted"},
    ],
)
def _(case, scores, multi_class="ovr", average="macro", **options):
    if (average == "samples" and case.kind != "multilabel") or (multi_class == "ovo" and case.kind != "multiclass"):
        return None
    if multi_class == "ovo":
        return number(one_vs_one(case, scores, average))
    if case.kind == "binary" and average == "none":
        return number([sk.roc_auc_score(case.truth, scores, sample_weight=case.weight)] * 2)
    truth = case.truth if case.kind == "binary" else case.indicator(case.truth)
    average = None if average == "none" else average
    return number(sk.roc_auc_score(truth, scores, sample_weight=case.weight, average=average, **options))


def one_vs_one(case, scores, average):
    areas, shares = [], []
    for pair in itertools.combinations(case.classes, 2):
        rows = np.isin(case.truth, pair)
        both = [
            sk.roc_auc_score(case.truth[rows] == c, scores[rows, c], sample_weight=case.weights[rows]) for c in pair
        ]
        areas.append(np.mean(both))
        shares.append(case.weights[rows].sum())
    return np.average(areas, weights=shares if average == "weighted" else None)


@oracle(
    "average_precision",
    options=[
        {},
        *AVERAGES,
        {"average": "samples"},
        {"interpolation": "all_points"},
        {"interpolation": "eleven_points"},
    ],
)
def _(case, scores, average="macro", interpolation=None):
    if interpolation and case.kind == "binary":
        precision, recall, _ = sk.precision_recall_curve(case.truth, scores, sample_weight=case.weight)
        precision, recall = precision[:-1], recall[:-1]
        if interpolation == "eleven_points":
            return number(np.mean([precision[recall >= level / 10 - 1e-12].max() for level in range(11)]))
        levels = np.unique(recall)
        return number(np.diff(levels, prepend=0) @ [precision[recall >= level].max() for level in levels])
    if interpolation or (average == "samples" and case.kind != "multilabel"):
        return None
    if case.kind == "binary" and average == "none":
        sides = ((1 - case.truth, -scores), (case.truth, scores))
        return number([sk.average_precision_score(*side, sample_weight=case.weight) for side in sides])
    average = None if average == "none" else average
    return number(sk.average_precision_score(case.truth, scores, sample_weight=case.weight, average=average))


@oracle("top_k_accuracy", kinds=("multiclass",), options=[{}, {"k": 1}, {"k": 3, "normalize": False}])
def _(case, scores, k=2, normalize=True):
    def chance(row, true):
        places = [place for place, score in enumerate(sorted(row, reverse=True)) if score == row[true]]
        return np.mean([place < k for place in places])

    total = case.weights @ [chance(row, true) for row, true in zip(scores, case.truth, strict=True)]
    return number(total / case.weights.sum() if normalize else total)


@oracle("brier_decomposition", kinds=BINARY, scores="probabilities")
def _(case, scores):
    fitted = isotonic.IsotonicRegression().fit_transform(scores, case.truth, sample_weight=case.weight).clip(0, 1)
    score, refinement = (sk.brier_score_loss(case.truth, p, sample_weight=case.weight) for p in (scores, fitted))
    return {"table": {"calibration": [score - refinement], "refinement": [refinement]}}


@oracle("kolmogorov_smirnov", kinds=BINARY)
def _(case, scores):
    if (case.weights % 1).any():
        return None
    sides = (scores[case.truth == c].repeat(case.weights[case.truth == c].astype(int)) for c in (0, 1))
    return number(stats.ks_2samp(*sides, method="asymp").statistic)


@oracle("equal_error_rate", kinds=BINARY)
def _(case, scores):
    fpr, tpr, _ = sk.roc_curve(case.truth, scores, sample_weight=case.weight)
    steps = np.arange(len(fpr))
    where = optimize.brentq(lambda step: np.interp(step, steps, fpr + tpr) - 1, 0, steps[-1], xtol=1e-14)
    return number(np.interp(where, steps, fpr))


@oracle(
    "best_threshold",
    kinds=BINARY,
    options=[{}, {"maximize": "recall", "at_least": {"precision": 0.7}}, {"cost_fp": 1, "cost_fn": 3}],
)
def _(case, scores, maximize=None, at_least=None, cost_fp=None, cost_fn=None):
    tn, fp, fn, tp, cuts = sk.confusion_matrix_at_thresholds(case.truth, scores, sample_weight=case.weight)
    merit = tp / (tp + fn) - (0 if maximize else fp / (fp + tn))
    if at_least:
        merit[tp / (tp + fp) < at_least["precision"] - 1e-12] = -np.inf
    if cost_fp:
        merit = -(cost_fp * fp + cost_fn * fn)
    if merit.max() == -np.inf:
        return number(None)
    best = merit.round(10).argmax()
    return {"value": cuts[best], "table": {"tp": [tp[best]], "fp": [fp[best]], "fn": [fn[best]], "tn": [tn[best]]}}


def curve_oracle(function, columns):
    def answer(case, scores, **options):
        def draw(truth, scores, weight):
            found = list(function(truth, scores, sample_weight=weight, **options))
            found[-1] = np.append(found[-1], [np.nan] * (len(found[0]) - len(found[-1])))
            return dict(zip(columns, found, strict=True))

        # Rounding in scikit-learn's running sums decides which of its points look collinear.
        if options.get("drop_intermediate") and function is sk.roc_curve and (case.weights % 1).any():
            return None
        if case.kind == "binary":
            return {"curve": draw(case.truth, scores, case.weight)}
        truth = case.indicator(case.truth)
        each = [draw(truth[:, c], scores[:, c], case.weight) for c in case.classes]
        return {"curve": {column: np.concatenate([curve[column] for curve in each]) for column in columns}}

    return answer


DROPPING = [{"drop_intermediate": True}, {"drop_intermediate": False}]
oracle("roc_curve", options=DROPPING)(curve_oracle(sk.roc_curve, ("fpr", "tpr", "threshold")))
oracle("det_curve", options=DROPPING)(curve_oracle(sk.det_curve, ("fpr", "fnr", "threshold")))
oracle("precision_recall_curve", options=DROPPING)(
    curve_oracle(sk.precision_recall_curve, ("precision", "recall", "threshold"))
)
oracle("confusion_matrix_at_thresholds")(
    curve_oracle(sk.confusion_matrix_at_thresholds, ("tn", "fp", "fn", "tp", "threshold"))
)


@oracle(
    "metric_at_thresholds",
    kinds=BINARY,
    options=[
        {"metric": "balanced_accuracy"},
        {"metric": "matthews_corrcoef", "thresholds": [0, 99, -99, 0.5]},
        {"metric": "cohen_kappa", "thresholds": [0.1]},
        {"metric": "fbeta", "metric_params": {"beta": 2}, "thresholds": [1, 0]},
    ],
)
def _(case, scores, metric, metric_params=None, thresholds=None):
    function = getattr(sk, metric, None) or getattr(sk, f"{metric}_score")
    cuts = thresholds or np.unique(scores)[::-1]
    values = [function(case.truth, scores >= cut, sample_weight=case.weight, **metric_params or {}) for cut in cuts]
    return {"curve": {"value": values, "threshold": cuts}}


@oracle("gain_curve", kinds=BINARY)
def _(case, scores):
    cuts = np.unique(scores)[::-1]
    fraction = np.array([np.average(scores >= cut, weights=case.weight) for cut in cuts])
    gain = np.array([np.average(scores >= cut, weights=case.weights * case.truth) for cut in cuts])
    return {
        "curve": {
            "fraction": [0, *fraction],
            "gain": [0, *gain],
            "lift": [None, *gain / fraction],
            "threshold": [None, *cuts],
        }
    }


@oracle("precision_recall_gain_curve", kinds=BINARY)
def _(case, scores):
    _, fp, _, tp, _ = sk.confusion_matrix_at_thresholds(case.truth, scores, sample_weight=case.weight)
    prevalence, positives = np.average(case.truth, weights=case.weight), tp[-1]
    tp, fp, start = np.r_[0, tp], np.r_[0, fp], prevalence * positives
    first = np.flatnonzero(tp >= start)[0]
    start_fp = np.interp(start, tp[first - 1 : first + 1], fp[first - 1 : first + 1])
    tp, fp = np.r_[start, tp[first:]], np.r_[start_fp, fp[first:]]
    recall, precision = ((x - prevalence) / ((1 - prevalence) * x) for x in (tp / positives, tp / (tp + fp)))
    return {"value": np.trapezoid(precision, recall)}
