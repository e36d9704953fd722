"""What a request may ask to know about its results, beyond their values."""

from app.core.results import Addition
from app.schemas.strict import Strict


class AdditionFields(Strict):
    def additions(self) -> list[Addition]:
        return []
