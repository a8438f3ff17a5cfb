"""What every request must pass, and the headers on every response."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Guard:
    """With `names`, the desk is shared: it also answers to those, and to any IP address."""

    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self.app = app
        self.names = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
            await send(message)

        app = self._refusal(scope) if scope["type"] == "http" else None
        await (app or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        if not self._answers_to(headers.get("host", "")):
            return PlainTextResponse(
                "The desk doesn't answer to this name. See `pcl review --allow-host`.", 400
            )
        if scope["method"] not in ("GET", "HEAD") and not _from_here(headers, scope["path"]):
            return PlainTextResponse("This request did not come from the desk's own pages.", 403)
        return None

    def _answers_to(self, header: str) -> bool:
        """Another site can point its own name at this machine, and would then count as the same origin."""
        try:
            host = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return is_loopback(host) or host in self.names or bool(self.names and _address(host))


def _from_here(headers: Headers, path: str) -> bool:
    """Browsers say where a request began, which no page can forge. Programs don't, and use the API."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := headers.get("origin"):
        return origin.partition("://")[2].lower() == headers["host"].lower()
    return path.startswith("/api/")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
