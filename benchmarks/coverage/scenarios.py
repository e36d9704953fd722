"""What is simulated: for each task, the kinds of data and the metrics scored on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.coverage import populations as draw
from scoreline.core.catalogue import TASKS, find_scorer

OPTIONS = {
    "fbeta": {"beta": 2},
    "top_k_accuracy": {"k": 1},
    "adjusted_r2": {"n_features": 0},
    "mean_tweedie_deviance": {"power": 1.5},
    "d2_tweedie": {"power": 1.5},
    "d2_pinball": {"alpha": 0.9},
    "mean_pinball_loss": {"alpha": 0.9},
    "power_mean": {"power": 3},
    "quantiles": {"q": [0.9]},
    "mean_roc_auc": {"no_relevant": "skip"},
}
VARIANTS = {
    "roc_auc, max_fpr 0.2": ("roc_auc", {"max_fpr": 0.2}),
    "roc_auc, micro": ("roc_auc", {"average": "micro"}),
    "average_precision, micro": ("average_precision", {"average": "micro"}),
    "average_precision, weighted": ("average_precision", {"average": "weighted"}),
    "average_precision, all_points": ("average_precision", {"interpolation": "all_points"}),
    "cohen_kappa, quadratic": ("cohen_kappa", {"weights": "quadratic"}),
    "r2, variance_weighted": ("r2", {"multioutput": "variance_weighted"}),
}


@dataclass(frozen=True)
class Scenario:
    task: str
    title: str
    population: Callable
    names: list[str]
    ordinary: bool = True
    """Whether every metric must pass."""

    rows: int = 300

    def scorers(self):
        for key in self.names:
            name, options = VARIANTS.get(key, (key, OPTIONS.get(key, {})))
            yield find_scorer(name).given(options, key)


def declared(task):
    return [metric.name for metric in TASKS[task].metrics if metric.interval]


LABELS = ["accuracy", "precision", "recall", "f1"]
SCORES = ["roc_auc", "average_precision"]
USUAL = [*LABELS, "balanced_accuracy", "matthews_corrcoef", *SCORES, "log_loss", "brier_score_loss"]
AVERAGED = ["f1_micro", "f1_weighted", "jaccard", "specificity", "roc_auc_ovr_weighted", "roc_auc, micro"]
AVERAGED += ["average_precision, micro", "average_precision, weighted"]
ERRORS = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2", "median_absolute_error"]
ERRORS += ["weighted_absolute_percentage_error", "mean_absolute_percentage_error", "mean_error"]
CUT = ["ndcg@10", "precision@10", "recall@10", "hit_rate@10"]

classification, regression, ranking = (partial(Scenario, task) for task in ("classification", "regression", "ranking"))
SCENARIOS = [
    classification(
        "balanced", draw.binary, [*declared("classification"), "roc_auc, max_fpr 0.2", "average_precision, all_points"]
    ),
    classification("weighted", draw.weighted(partial(draw.binary, prevalence=0.3), 0), USUAL),
    classification(
        "4 classes",
        draw.multiclass,
        [*USUAL, *AVERAGED, "cohen_kappa", "cohen_kappa, quadratic", "roc_auc_ovo"],
    ),
    classification("multilabel", draw.multilabel, [*LABELS, "hamming_loss", *SCORES, *AVERAGED, "f1_samples"]),
    classification("30 units", partial(draw.binary, unit_rows=10), USUAL),
    classification("6 units", partial(draw.binary, unit_rows=50), USUAL, ordinary=False),
    classification(
        "rare class", partial(draw.binary, prevalence=1 / 30, separation=2.33), declared("classification"), False
    ),
    classification("20 classes", partial(draw.multiclass, shares=[0.05] * 20), USUAL[:6], ordinary=False),
    classification("30 rows", draw.binary, USUAL, ordinary=False, rows=30),
    regression("normal", draw.amounts, declared("regression")),
    regression("weighted", draw.weighted(draw.amounts, 17), ERRORS),
    regression("2 outputs", partial(draw.amounts, outputs=(2,)), [*ERRORS, "r2, variance_weighted"]),
    regression("30 units", partial(draw.amounts, unit_rows=10), ERRORS),
    regression("6 units", partial(draw.amounts, unit_rows=50), ERRORS, ordinary=False),
    regression("heavy tails", draw.heavy_amounts, declared("regression"), ordinary=False),
    regression("30 rows", draw.amounts, ERRORS, ordinary=False, rows=30),
    ranking("graded", draw.queries, [*declared("ranking"), *CUT]),
    ranking("rare relevant", partial(draw.queries, relevant=0.005), [*declared("ranking"), *CUT], ordinary=False),
    ranking("15 queries", draw.queries, [*declared("ranking"), *CUT], ordinary=False, rows=15),
    Scenario("clustering", "related", draw.clusters, declared("clustering")),
    Scenario("clustering", "unrelated", partial(draw.clusters, agreement=0), declared("clustering")),
    Scenario("statistics", "mild skew", draw.measurements, declared("statistics")),
    Scenario("statistics", "heavy tails", draw.heavy_measurements, declared("statistics"), ordinary=False),
]
