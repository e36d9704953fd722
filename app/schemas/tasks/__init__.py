"""The request fields of each task."""

from app.schemas.tasks.base import TaskFields
from app.schemas.tasks.classification import ClassificationFields
from app.schemas.tasks.clustering import ClusteringFields

FIELDS: dict[str, type[TaskFields]] = {
    "classification": ClassificationFields,
    "clustering": ClusteringFields,
}
