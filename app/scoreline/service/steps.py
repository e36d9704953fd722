"""The two steps of every request: `prepare` decodes and validates it, and the `Prepared` request is then run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from scoreline.core.errors import Invalid, Refusal, TooLarge, quote
from scoreline.datasets.backend import Backend
from scoreline.readers.fields import fields_of
from scoreline.readers.payload import Account, Payload, open_upload
from scoreline.readers.upload import Upload
from scoreline.schemas.analyses import AnalysisFields
from scoreline.schemas.strict import refusal_from
from scoreline.service.sources import gathering_job
from scoreline.service.verb import Answer, Job, Verb
from scoreline.writers.formats import File, Format

T = TypeVar("T")
NO_FILES = Backend()


@dataclass(frozen=True)
class Prepared(Generic[Answer]):
    job: Job[Answer]
    format: Format[Answer]
    account: Account
    has_passed: Callable[[Answer], bool]

    @property
    def kind(self) -> str | None:
        """For a request that asks only for the values of all its rows, its options. Those of one kind run one code."""
        request = self.job.request
        if not isinstance(request, AnalysisFields) or request.analyses() or getattr(request, "group_by", None):
            return None
        columns = fields_of(type(request)).columns
        options = [name in columns or getattr(request, name) for name in sorted(request.model_fields_set)]
        return repr((self.format.media_type, sorted(request.model_fields_set), options))

    def run(self) -> Answer:
        return self.account.noted(_refusing(self.job.run, self.account))

    def reply(self) -> File:
        answer = self.run()
        return File(self.format.write(answer), self.format.media_type, self.has_passed(answer))


def prepare(
    verb: Verb[Any, Answer], subject: Any, upload: Upload, backend: Backend = NO_FILES, preferred: str = ""
) -> Prepared[Answer]:
    """`subject` is what `verb.find` gave. A request that names no format gets the `preferred` one, if any."""
    payload = open_upload(upload, verb.request(subject) if verb.request else None)
    return prepare_payload(verb, subject, payload, backend, preferred)


def prepare_payload(
    verb: Verb[Any, Answer], subject: Any, payload: Payload, backend: Backend = NO_FILES, preferred: str = ""
) -> Prepared[Answer]:
    chosen = _take_format(verb, payload, preferred)
    gathering = gathering_job(verb, subject, payload, backend)
    job = gathering or _refusing(partial(verb.prepare, subject, payload, backend), payload.account)
    return Prepared(job, chosen, payload.account, verb.has_passed)


def as_refusal(error: Refusal | MemoryError) -> Refusal:
    """Each door passes what it catches through here, since memory can run out at any step."""
    if isinstance(error, Refusal):
        return error
    detail = "Memory ran out. Send fewer rows or columns, or score Parquet files in place with source."
    return TooLarge("memory_limit", detail)


def _take_format(verb: Verb[Any, Answer], payload: Payload, preferred: str) -> Format[Answer]:
    if (name := payload.take("format")) is None:
        return verb.formats.get(preferred) or next(iter(verb.formats.values()))
    if not isinstance(name, str) or name not in verb.formats:
        raise Invalid("invalid_option", f"There is no format {quote(name)}. Use {', '.join(verb.formats)}.", "format")
    return verb.formats[name]


def _refusing(step: Callable[[], T], account: Account) -> T:
    """Pydantic's complaints become refusals, and each speaks of the table as it was sent."""
    try:
        return step()
    except ValidationError as error:
        raise refusal_from(error.errors(include_url=False)) from None
    except Invalid as refusal:
        raise account.explained(refusal) from None
