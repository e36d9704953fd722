"""The order in which a request meets the guards."""

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware

from app.routes.guards.delivery import Delivery
from app.routes.guards.keys import Keys, LoopbackOnly
from app.routes.guards.log import Log
from app.routes.guards.observer import Observer
from app.routes.problems import Problems
from app.settings import Settings


def layers(settings: Settings, log: Log) -> list[Middleware]:
    """Outermost first. CORS is outside the keys and the errors: a preflight has no key, and a page must read a 401."""
    stack = [Middleware(Observer, log, settings.access_log), Middleware(Delivery, settings.stall_seconds)]
    if settings.cors_origins:
        cors = Middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            expose_headers=("Retry-After", "X-Request-Id"),
        )
        stack.append(cors)
    stack.append(Middleware(Problems))
    if settings.api_keys:
        stack.append(Middleware(Keys, settings))
    if settings.is_loopback_only:
        stack.append(Middleware(LoopbackOnly, settings))
    compression = Middleware(
        GZipMiddleware,
        minimum_size=8 << 10,
        thread_minimum_size=32 << 10,
        # Higher levels take several times as long over digits and save little more.
        compresslevel=1,
        exclude_content_types=("text/event-stream", "image/png"),
    )
    return [*stack, compression]
