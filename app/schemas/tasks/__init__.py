"""The request fields of each task."""

from app.schemas.tasks.base import TaskFields
from app.schemas.tasks.classification import ClassificationFields
from app.schemas.tasks.clustering import ClusteringFields
from app.schemas.tasks.ranking import RankingFields
from app.schemas.tasks.regression import RegressionFields
from app.schemas.tasks.statistics import StatisticsFields

FIELDS: dict[str, type[TaskFields]] = {
    "classification": ClassificationFields,
    "regression": RegressionFields,
    "clustering": ClusteringFields,
    "ranking": RankingFields,
    "statistics": StatisticsFields,
}
