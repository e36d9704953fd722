"""What an operator may set, as `SCORELINE_*` variables. docs/operations.md lists them from these declarations."""

from typing import Annotated

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

PREFIX = "SCORELINE_"
ORIGIN = r"^(\*|https?://[^/\s*]+)$"

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
CommaSeparated = BeforeValidator(
    lambda value: [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    api_keys: Annotated[tuple[SecretStr, ...], NoDecode, CommaSeparated] = Field(
        (), description="Comma-separated keys, one of which clients send as `Authorization: Bearer`. Unset means open."
    )
    cors_origins: Annotated[tuple[Annotated[str, Field(pattern=ORIGIN)], ...], NoDecode, CommaSeparated] = Field(
        (), description="Comma-separated origins (`https://host[:port]`, or `*`) whose pages may call the service."
    )
    max_body_bytes: ByteSize = Field(
        ByteSize(256 << 20), gt=0, description="The largest request body, as sent and after decompression."
    )
    max_work_seconds: Seconds = Field(
        120, description="The most estimated work (resampling, pairs) in one request, in seconds of one core."
    )
    deadline_seconds: Seconds = Field(
        300, description="How long a request may compute before it is stopped. Event streams have no deadline."
    )
    stall_seconds: Seconds = Field(
        15, description="How long an upload may pause, or take over each 64 KiB, before it gets 408."
    )
    compute_slots: int | None = Field(
        None, ge=1, description="Large jobs that run at once. Unset means the container's cores."
    )
    memory_bytes: ByteSize | None = Field(
        None, ge=256 << 20, description="The memory that the server may use. Unset means the container's limit."
    )
    queue_length: int = Field(64, ge=0, description="Requests that may wait for each resource before others get 503.")
    queue_seconds: Seconds = Field(30, description="How long a request waits for a resource before it gets 503.")
    drain_seconds: int = Field(
        0, ge=0, description="How long after SIGTERM new requests are still served, while `/readyz` fails."
    )
    access_log: bool = Field(True, description="Write one JSON line for each request to standard output.")
    data_root: str | None = Field(
        None, description="The folder or fsspec address under which `source` is read. Unset means `source` is refused."
    )
    scheduler: str | None = Field(
        None, description="The address of a Dask scheduler for `source`. Unset means in process."
    )

    @field_validator("api_keys", mode="before")
    @classmethod
    def _has_a_key(cls, value: object) -> object:
        # "$A,$B" with both unset must not leave the server open.
        if isinstance(value, str) and not value.replace(",", "").strip():
            raise ValueError("it is set but holds no key")
        return value


def load_settings() -> Settings:
    """The settings in the environment, or an exit that names each bad one and never repeats its value."""
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()]
        raise SystemExit("Scoreline cannot start.\n" + "\n".join(faults)) from None
