"""The request fields of each task."""

from app.schemas.tasks.base import TaskFields
from app.schemas.tasks.classification import ClassificationFields
from app.schemas.tasks.clustering import ClusteringFields
from app.schemas.tasks.ranking import RankingFields

FIELDS: dict[str, type[TaskFields]] = {
    "classification": ClassificationFields,
    "clustering": ClusteringFields,
    "ranking": RankingFields,
}
