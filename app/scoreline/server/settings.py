"""What an operator may set, as `SCORELINE_*` variables. The manual lists them from these declarations."""

import difflib
import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from scoreline.datasets.backend import parse_databases

PREFIX = "SCORELINE_"
ADDRESS = r"(\w+://)?[^/\s]+:\d{1,5}"
ORIGIN = r"\*|\w[\w-]*://[^/\s*]+"

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
CommaSeparated = BeforeValidator(
    lambda value: [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    api_keys: Annotated[tuple[SecretStr, ...], NoDecode, CommaSeparated] = Field(
        (), description="Comma-separated keys, one of which clients send as `Authorization: Bearer`. Unset means open."
    )
    cors_origins: Annotated[tuple[str, ...], NoDecode, CommaSeparated] = Field(
        (), description="Comma-separated origins (`https://host[:port]`, or `*`) whose pages may call the service."
    )
    max_body_bytes: ByteSize = Field(
        ByteSize(256 << 20), gt=0, description="The largest request body, as sent and after decompression."
    )
    deadline_seconds: Seconds = Field(300, description="How long a request may compute before it is stopped.")
    stall_seconds: Seconds = Field(
        15, description="How long a client may take over each 64 KiB of a body (then 408) or of a reply."
    )
    workers: int = Field(1, ge=1, description="Server processes, which share the cores and memory; also `--workers`.")
    compute_slots: int | None = Field(
        None, ge=1, description="Heavy jobs that each server process runs at once. Unset means its share of the cores."
    )
    memory_bytes: ByteSize | None = Field(
        None, ge=256 << 20, description="The memory that the server may use. Unset means the container's limit."
    )
    queue_length: int = Field(
        64,
        ge=0,
        description="Heavy requests that may wait for a pool; the next gets 503. Quick ones have eight times this.",
    )
    queue_seconds: Seconds = Field(30, description="How long a request waits for a pool before it gets 503.")
    drain_seconds: int = Field(
        0, ge=0, description="How long after SIGTERM new requests are still served, while `/readyz` fails."
    )
    access_log: bool = Field(True, description="Write one JSON line for each request to standard output.")
    data_root: str | None = Field(
        None, description="The folder or fsspec address under which `source` is read. Unset means that no file is read."
    )
    databases: Annotated[dict[str, SecretStr], NoDecode, BeforeValidator(parse_databases)] = Field(
        {},
        validate_default=False,
        description="Addresses of PostgreSQL or SQLite by name, as JSON, for `source=name:table`.",
    )
    scheduler: str | None = Field(
        None, description="The address of a Dask scheduler for `source`. Unset means in process."
    )

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(ORIGIN, origin) for origin in origins):
            raise ValueError("an origin is * or looks like https://example.com:8443, with no path or final slash")
        # A browser leaves out the scheme's own port.
        return tuple(re.sub(r"^(https://.+):443$|^(http://.+):80$", r"\1\2", origin.lower()) for origin in origins)

    @field_validator("data_root")
    @classmethod
    def _exists(cls, root: str | None) -> str | None:
        if root is None or "://" in root:
            return root
        if not Path(root).is_dir():
            raise ValueError("it is neither a folder nor an address such as s3://bucket/runs")
        # A cluster's workers have another working directory.
        return str(Path(root).absolute())

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(ADDRESS, address):
            raise ValueError("an address looks like tcp://host:8786")
        return address

    @field_validator("api_keys", mode="before")
    @classmethod
    def _has_a_key(cls, value: object) -> object:
        # "$A,$B" with both unset must not leave the server open.
        if isinstance(value, str) and not value.replace(",", "").strip():
            raise ValueError("it is set but holds no key")
        return value

    @property
    def is_loopback_only(self) -> bool:
        """Without keys, anyone who could connect could read figures from the data root or the databases."""
        return (self.data_root is not None or bool(self.databases)) and not self.api_keys


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


def load_settings() -> Settings:
    """The settings in the environment, or an exit that names each bad one and never repeats its value."""
    known = list(Settings.model_fields)
    # A misspelt SCORELINE_API_KEYS would leave the server open. Only near misses are refused, because orchestrators
    # set variables such as SCORELINE_PORT for a service of this name.
    names = (name.upper().removeprefix(PREFIX).lower() for name in os.environ if name.upper().startswith(PREFIX))
    faults = [
        (name, f"There is no such setting. Did you mean {PREFIX}{nearest[0].upper()}?")
        for name in names
        if name not in known and (nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.85))
    ]
    try:
        settings = Settings()
    except ValidationError as error:
        faults += [(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()]
    if faults:
        lines = (f"{PREFIX}{name.upper()}: {message}" for name, message in faults)
        raise SystemExit("\n".join(["Scoreline cannot start.", *lines]))
    return settings
