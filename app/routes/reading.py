"""An upload to a validated request."""

import json
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from app.core.columns import Role
from app.core.errors import Unreadable
from app.formats.lists import from_list
from app.formats.upload import Upload

M = TypeVar("M", bound=BaseModel)


def read(upload: Upload, model: type[M]) -> M:
    try:
        document = json.loads(upload.body)
    except (ValueError, RecursionError) as error:
        raise Unreadable("invalid_json", f"The body is not valid JSON: {error}.") from None
    return model.model_validate(_with_columns(document, model))


def _with_columns(document: Any, model: type[BaseModel]) -> Any:
    if not isinstance(document, dict):
        return document
    for name, field in model.model_fields.items():
        value = document.get(name)
        role = next((item for item in field.metadata if isinstance(item, Role)), None)
        if name in ("group_by", "pair_by") and isinstance(value, dict):
            document[name] = {key: from_list(items, Role.KEYS, name) for key, items in value.items()}
        elif role and isinstance(value, list):
            document[name] = from_list(value, role, name)
        elif name == "models" and isinstance(value, list) and (inner := _inner_model(field.annotation)):
            document[name] = [_with_columns(item, inner) for item in value]
    return document


def _inner_model(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner_model, get_args(annotation))), None)
