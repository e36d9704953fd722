"""The request fields of each task."""

from app.schemas.tasks.base import TaskFields
from app.schemas.tasks.classification import ClassificationFields

FIELDS: dict[str, type[TaskFields]] = {
    "classification": ClassificationFields,
}
