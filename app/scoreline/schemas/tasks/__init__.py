"""The request fields of each task."""

from scoreline.schemas.tasks.base import TaskFields
from scoreline.schemas.tasks.classification import ClassificationFields
from scoreline.schemas.tasks.clustering import ClusteringFields
from scoreline.schemas.tasks.ranking import RankingFields
from scoreline.schemas.tasks.regression import RegressionFields
from scoreline.schemas.tasks.statistics import StatisticsFields

FIELDS: dict[str, type[TaskFields]] = {
    "classification": ClassificationFields,
    "regression": RegressionFields,
    "clustering": ClusteringFields,
    "ranking": RankingFields,
    "statistics": StatisticsFields,
}
