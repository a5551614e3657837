"""The server's process: the application that `prefect server start` runs, and what oppflow adds."""

import ipaddress
import socket
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar

import uvicorn
from prefect.server.api.server import create_app
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import PREFECT_API_DATABASE_CONNECTION_URL, get_current_settings
from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction
from starlette.types import ASGIApp, Receive, Scope, Send

from oppflow.flows.origins import OwnOriginOnly

_IN_REQUEST = ContextVar("in_request", default=False)


def serve_forever(descriptor: int, host: str, embedded: bool) -> None:
    """In the child. `host` is the name or address that the socket was bound to."""
    listener = socket.socket(fileno=descriptor)
    database = PREFECT_API_DATABASE_CONNECTION_URL.value()
    if database.startswith("sqlite"):
        set_database_config(_WaitingSqlite(connection_url=database))
    # The names by which other machines know this one cannot be known here.
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    app = OwnOriginOnly(
        _marking_requests(create_app(ephemeral=embedded, final=True)),
        allowed=_listed_origins(),
        names=("localhost", host) if is_local else None,
    )
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


class _WaitingSqlite(AioSqliteConfiguration):
    """Takes the write lock when a request's transaction begins, which is when SQLite waits for it.

    Prefect reads first and then writes. If anything else writes in between, SQLite refuses at
    once, whatever its busy timeout, and the request gets HTTP 503.
    """

    def begin_transaction(  # type: ignore[override]
        self, session: AsyncSession, with_for_update: bool = False
    ) -> AbstractAsyncContextManager[AsyncSessionTransaction]:
        return super().begin_transaction(session, with_for_update or _IN_REQUEST.get())


def _marking_requests(app: ASGIApp) -> ASGIApp:
    """Prefect's background services try again by themselves, and need not hold up requests."""

    async def marked(scope: Scope, receive: Receive, send: Send) -> None:
        _IN_REQUEST.set(scope["type"] == "http")
        await app(scope, receive, send)

    return marked


def _listed_origins() -> list[str]:
    """The origins that the user set. Prefect's default, which is any origin, does not count."""
    api = get_current_settings().server.api
    is_set = "cors_allowed_origins" in api.model_fields_set
    return api.cors_allowed_origins.replace(",", " ").split() if is_set else []
