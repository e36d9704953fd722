"""What is simulated. Each scenario is drawn twice: with equal models, and with a lead for one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from benchmarks.significance import populations as draw

LABELS = ("accuracy", "f1", "matthews_corrcoef")
AREAS = ("roc_auc", "average_precision")
USUAL = (*LABELS, *AREAS, "log_loss")
ERRORS = ("mae", "rmse", "r2", "median_absolute_error")
SKILLS = ("r2", "explained_variance", "d2_absolute_error", "weighted_absolute_percentage_error")
CORRELATIONS = ("pearson_correlation", "spearman_correlation")
LISTS = ("ndcg@5", "mrr")
SURVIVAL = ("concordance_index", "uno_concordance", "time_dependent_auc", "integrated_brier")
PARTITIONS = ("adjusted_rand", "normalized_mutual_info")


@dataclass(frozen=True)
class Scenario:
    task: str
    title: str
    rows: int
    names: tuple[str, ...]
    population: Callable
    lead: float
    truths: Mapping[str, float] | None = field(default_factory=dict)
    """The true differences under the lead that even a large sample would miss; None if no sample gives them."""


classification, regression = partial(Scenario, "classification"), partial(Scenario, "regression")
skewed = partial(regression, "log-normal target", truths={"r2": 0.48, "explained_variance": 0.48})
SCENARIOS = [
    classification("balanced", 300, USUAL, draw.scored, 0.4),
    classification("balanced", 30, USUAL, draw.scored, 1.5),
    classification("models that mostly agree", 1000, USUAL, partial(draw.scored, own=0.1), 0.04),
    classification("4% positive", 300, (*LABELS, "recall", *AREAS), partial(draw.scored, prevalence=0.04), 1),
    classification("scores on different scales", 200, AREAS, draw.rescaled, 0.5),
    classification("scores on different scales", 50, AREAS, draw.rescaled, 1),
    classification("crossing ROC curves", 200, ("roc_auc",), draw.crossing, 1),
    classification("errors on opposite classes", 300, ("accuracy", "matthews_corrcoef"), draw.mirrored, 0.15),
    classification("one model seldom says yes", 200, ("precision",), draw.cautious, 0.7),
    classification("20 positives, nested finds", 200, ("recall", "f1"), draw.nested, 0.05),
    classification("1.5% events", 2000, ("brier_score_loss",), draw.rare_events, 0.1),
    classification("2% of the rows weigh 49", 2000, ("accuracy",), draw.heavy_weights, 0.1),
    classification("20 units of 10 rows", 200, ("accuracy", "f1", "roc_auc"), draw.linked, 1),
    classification("any of 50 slices", 3000, ("accuracy", "f1", "roc_auc", "log_loss"), draw.sliced(draw.scored), 0.5),
    regression("normal errors", 200, ERRORS, draw.amounts, 0.2),
    regression("normal errors", 30, ERRORS, draw.amounts, 0.6),
    regression("normal errors", 10, ERRORS[:3], draw.amounts, 1.5),
    regression("Laplace errors", 200, ERRORS, partial(draw.amounts, a=draw.laplace), 0.3),
    regression("gamma errors", 200, ERRORS, partial(draw.amounts, a=draw.gamma), 0.3),
    regression("models that mostly agree", 500, ERRORS, partial(draw.amounts, shared=5), 0.5),
    regression("Student's errors, 2.5 degrees", 100, ERRORS, partial(draw.amounts, a=draw.student), 0.5, None),
    regression("normal against Laplace errors", 300, ("rmse",), partial(draw.amounts, b=draw.laplace), 0.2),
    regression("different units", 100, CORRELATIONS, partial(draw.amounts, unit=9, offset=40), 0.4),
    skewed(200, SKILLS, draw.skewed_target, 1),
    skewed(2000, SKILLS[:2], draw.skewed_target, 1),
    regression("claims, sigma 1.5", 2000, ("mse", "rmse", "r2"), partial(draw.claims, sigma=1.5), 0.1, None),
    regression("claims, sigma 2", 2000, ("mse", "rmse", "r2"), partial(draw.claims, sigma=2), 0.1, None),
    regression("claims, sigma 2, varied prices", 2000, ("mse",), partial(draw.claims, sigma=2, spread=0.5), 0.1, None),
    regression("claims, sigma 2, varied prices", 500, ("mse",), partial(draw.claims, sigma=2, spread=0.5), 0.1, None),
    *(
        regression(
            f"{share:.0%} claims, {sizes}",
            rows,
            ("mse",),
            partial(draw.policies, sizes=sizes, frequency=share),
            1,
            None,
        )
        for sizes in draw.CLAIM_SIZES
        for share, rows in ((0.02, 200), (0.05, 500), (0.02, 1000), (0.15, 5000))
    ),
    regression("days correlated 0.8, with `time`", 365, ERRORS, partial(draw.days, correlation=0.8), 0.3),
    regression("independent days, with `time`", 365, ERRORS, partial(draw.days, correlation=0), 0.15),
    regression("3 times 5-fold, with `folds`", 100, ("mae", "rmse"), draw.cross_validated, 2.5, None),
    regression("any of 50 slices", 3000, ERRORS[:3], draw.sliced(draw.amounts), 0.25),
    Scenario("ranking", "few queries", 8, LISTS, draw.lists, 2),
    Scenario("ranking", "scores on different scales", 50, LISTS, draw.lists, 0.6),
    Scenario("clustering", "different ids", 300, PARTITIONS, draw.clusterings, 0.1),
    Scenario("clustering", "different ids", 40, PARTITIONS, draw.clusterings, 0.3),
    regression("orders", 100, ("kendall_tau", "normalized_gini"), partial(draw.amounts, unit=9, offset=40), 0.4),
    Scenario("survival", "cohort", 300, SURVIVAL, draw.follow_up, 1),
    Scenario("survival", "cohort", 50, SURVIVAL, draw.follow_up, 3),
    Scenario("survival", "10 events", 300, SURVIVAL, partial(draw.follow_up, scale=300), 3),
    Scenario("statistics", "ratings of 50 prompts", 200, ("mean",), draw.ratings, 0.4),
]
