"""Middleware that checks each request's host and origin, and adds security headers to each response."""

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
_PROBES = ("/healthz", "/readyz")  # load balancers call these under any host name, and they reveal nothing


def is_loopback(host: str) -> bool:
    address = _parse_ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Guard:
    """Accept only loopback hosts or, if `names` is given, also those names and any IP address."""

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

        app = self._check_request(scope) if scope["type"] == "http" else None
        await (app or self.app)(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        if scope["method"] in ("GET", "HEAD") and scope["path"] in _PROBES:
            return None
        if not self._is_allowed_host(headers.get("host", "")):
            return PlainTextResponse(
                "The desk doesn't accept this host name. See `pcl review --allow-host`.", 400
            )
        if scope["method"] not in ("GET", "HEAD") and not _is_same_origin(headers, scope["path"]):
            return PlainTextResponse("This request did not come from the desk's own pages.", 403)
        return None

    def _is_allowed_host(self, header: str) -> bool:
        """Return whether a Host header is allowed.

        This stops DNS rebinding, in which another site points its own name at this machine to get the same
        origin.
        """
        try:
            host = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return is_loopback(host) or host in self.names or bool(self.names and _parse_ip_address(host))


def _is_same_origin(headers: Headers, path: str) -> bool:
    """Return whether a request came from the desk's own pages.

    Browsers send Sec-Fetch-Site or Origin, which a page can't forge. Other programs send neither, and may use
    only the API.
    """
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := headers.get("origin"):
        return origin.partition("://")[2].lower() == headers["host"].lower()
    return path.startswith("/api/")


def _parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
