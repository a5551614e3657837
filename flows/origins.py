"""Keeping other sites' pages, in the operator's browser, away from the server.

CORS is not enough: it only hides the answer to a simple POST, and does not apply to websockets.
"""

import contextlib
import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_ADVICE = "to allow it, list its origin in PREFECT_SERVER_CORS_ALLOWED_ORIGINS"


class OwnOriginOnly:
    """Refuses requests that come from a page which is neither the UI nor in `allowed`.

    A site can also point its own name at this machine, and so share the UI's origin. So the server
    answers only to addresses, `names` and the hosts of `allowed`. With None, any name will do.
    """

    def __init__(
        self, app: ASGIApp, allowed: Collection[str], names: Collection[str] | None
    ) -> None:
        self._app = app
        self._allowed = allowed
        self._names = names and {*map(str.lower, names), *map(_host_name, allowed)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (refusal := self._refusal(Headers(scope=scope))):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(f"{refusal}; {_ADVICE}\n", 403)(scope, receive, send)

    def _refusal(self, headers: Headers) -> str:
        if "*" in self._allowed:
            return ""
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _host_name(f"//{host}")
        if self._names and name not in self._names and not _is_address(name):
            return "this server does not answer to that host name"
        if origin not in (None, f"http://{host}", f"https://{host}", *self._allowed):
            return "this server does not answer pages of another origin"
        return ""


def _host_name(url: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
