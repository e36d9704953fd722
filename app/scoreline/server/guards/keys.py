"""Who may call, decided before any of the body is read."""

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from scoreline.server.problems import Unauthorized
from scoreline.server.settings import Settings, is_loopback

GUARDED_PATHS = ("/v1", "/metrics")
"""Other paths can be fetched by anyone: health checks, and the pages that must load before they can ask for a key."""


class Keys:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.digests = [_digest(key.get_secret_value().encode()) for key in settings.api_keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _is_guarded(scope):
            self._check(scope)
        await self.app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized("key_required", "This server needs an API key. Send it as Authorization: Bearer KEY.")
        # Digests have one length, and all are compared, so the time taken tells nothing about any key.
        offered = _digest(key.strip().encode("latin-1"))
        if not sum(hmac.compare_digest(offered, digest) for digest in self.digests):
            raise Unauthorized("key_rejected", "This API key is not one of the server's. Ask its operator for one.")


class LoopbackOnly(Keys):
    """Keeps a data root without keys private when another program than `scoreline serve` chose the address."""

    def _check(self, scope: Scope) -> None:
        host, port = scope.get("server") or ("", 0)
        is_unix_socket = port is None
        if not (is_unix_socket or is_loopback(host)):
            detail = (
                "This server has a data root and no API keys, so it answers only on loopback. Set SCORELINE_API_KEYS."
            )
            raise Unauthorized("key_required", detail)


def _is_guarded(scope: Scope) -> bool:
    path: str = scope["path"]
    paths = (path, path.removeprefix(scope.get("root_path", "")))
    return scope["method"] not in ("GET", "HEAD") or any(path.startswith(GUARDED_PATHS) for path in paths)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
