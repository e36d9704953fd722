"""Binary, multiclass and multilabel predictions."""

from functools import partial

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario, declared

OPTIONS = {
    "fbeta": {"beta": 2},
    "top_k_accuracy": {"k": 1},
    "roc_auc, max_fpr 0.2": {"name": "roc_auc", "max_fpr": 0.2},
    "roc_auc, micro": {"name": "roc_auc", "average": "micro"},
    "average_precision, micro": {"name": "average_precision", "average": "micro"},
    "average_precision, weighted": {"name": "average_precision", "average": "weighted"},
    "average_precision, all_points": {"name": "average_precision", "interpolation": "all_points"},
    "cohen_kappa, quadratic": {"name": "cohen_kappa", "weights": "quadratic"},
}
ALL = declared("classification")
LABELS = ["accuracy", "precision", "recall", "f1"]
SCORES = ["roc_auc", "average_precision"]
USUAL = [*LABELS, "balanced_accuracy", "matthews_corrcoef", *SCORES, "log_loss", "brier_score_loss"]
AVERAGED = ["f1_micro", "f1_weighted", "jaccard", "specificity", "roc_auc_ovr_weighted", "roc_auc, micro"]
AVERAGED += ["average_precision, micro", "average_precision, weighted"]

scenario = partial(Scenario, "classification", options=OPTIONS)
SCENARIOS = [
    scenario("balanced", draw.binary, [*ALL, "roc_auc, max_fpr 0.2", "average_precision, all_points"]),
    scenario("weighted", draw.weighted(partial(draw.binary, prevalence=0.3), 0), USUAL),
    scenario("4 classes", draw.multiclass, [*USUAL, *AVERAGED, "cohen_kappa", "cohen_kappa, quadratic", "roc_auc_ovo"]),
    scenario("multilabel", draw.multilabel, [*LABELS, "hamming_loss", *SCORES, *AVERAGED, "f1_samples"]),
    scenario("30 units", partial(draw.binary, unit_rows=10), USUAL),
    scenario("6 units", partial(draw.binary, unit_rows=50), USUAL, ordinary=False),
    scenario("rare class", partial(draw.binary, prevalence=1 / 30, separation=2.33), ALL, ordinary=False),
    scenario("20 classes", partial(draw.multiclass, shares=[0.05] * 20), USUAL[:6], ordinary=False),
    scenario("30 rows", draw.binary, USUAL, ordinary=False, rows=30),
]
