"""Download a URL that the user gave, or a further page of it."""

import base64
import ipaddress
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path

import httpx
import socksio

from pcl.formats import limits
from pcl.formats.http.addresses import Address
from pcl.formats.http.proxies import find_proxy
from pcl.records.errors import InputError

CONNECT_SECONDS = 10
SILENT_SECONDS = 30
TOTAL_SECONDS = 300
LONGEST_WAIT_SECONDS = 30

_MAX_REQUESTS = 10
_MAX_WAITS = 2
_LONGEST_PAUSE = timedelta(days=1)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_HEADERS = {"User-Agent": "pcl-moderation", "Accept": "*/*", "Accept-Encoding": "gzip"}


class BusyError(InputError):
    """The server's Retry-After time is too far off to wait for in this run."""

    def __init__(self, until: datetime) -> None:
        super().__init__(f"the server asked not to be called before {until:%Y-%m-%d %H:%M:%S} UTC")
        self.until = until


@dataclass(frozen=True)
class Download:
    url: str  # after redirects, without user or query
    content_type: str
    etag: str | None
    last_modified: str | None
    was_public: bool  # whether it came from a public IP address
    secret_url: str = field(repr=False)  # after redirects, with the query
    next_page: str | None = field(repr=False)  # if the headers name one


def fetch_url(
    address: Address,
    target: Path,
    etag: str | None = None,
    last_modified: str | None = None,
    previous_page: Download | None = None,
) -> Download | None:
    """Download the content to `target`, possibly still gzipped. Return None if it has not been modified.

    A further page must be on the host of `previous_page`, also after any redirect.
    """
    conditions = {"If-None-Match": etag, "If-Modified-Since": last_modified}
    try:
        visit = _Visit(address, {name: value for name, value in conditions.items() if value}, previous_page)
        for _ in range(_MAX_REQUESTS):
            with visit.request() as response:
                if response.has_redirect_location:
                    visit.redirect(response.headers["Location"])
                elif response.status_code in (429, 503) and (until := _parse_retry_after(response)):
                    visit.wait(until)
                elif response.status_code == 304 and (etag or last_modified):
                    return None
                else:
                    return visit.save(response, target)
    except httpx.TimeoutException:
        raise InputError("the server did not answer in time") from None
    except (httpx.ConnectError, socket.gaierror) as error:
        peer = "the server or the proxy" if visit.was_proxied else "the server"
        raise InputError(f"{peer} can't be reached: {address.hide(str(error))}") from None
    except (httpx.ProxyError, socksio.ProtocolError) as error:
        raise InputError(f"the proxy refused the connection: {address.hide(str(error))}") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        # The library's own message may quote the URL, with its secrets.
        raise InputError(f"the download failed ({type(error).__name__})") from None
    raise InputError(f"the server redirected {_MAX_REQUESTS} times")


class _Visit:
    """The requests made for one URL, including redirects and retries.

    Each request resolves the host once and connects to the IP address that was checked. This prevents DNS
    rebinding, where a second lookup would point into the private network.
    """

    def __init__(self, address: Address, conditions: dict[str, str], previous_page: Download | None) -> None:
        self.given = httpx.URL((address.first_page or address).secret)
        self.url, self.conditions = httpx.URL(address.secret), conditions
        self.previous_url = previous_page and httpx.URL(previous_page.url)
        self.deadline = time.monotonic() + TOTAL_SECONDS
        self.was_public = bool(previous_page and previous_page.was_public)
        self.was_proxied = False
        self.waits = 0

    @contextmanager
    def request(self) -> Iterator[httpx.Response]:
        host = self.url.raw_host.decode()
        if self.previous_url and self.url.netloc not in (self.previous_url.netloc, self.given.netloc):
            raise InputError(
                "this further page is on another host, so it is not fetched; give its URL to read it"
            )
        proxy = find_proxy(self.url.scheme, self.url.netloc.decode())
        self.was_proxied |= proxy is not None
        given_host = self.given.raw_host.decode()
        if self.was_proxied and host.removeprefix("www.") != given_host.removeprefix("www."):
            raise InputError(
                f"it redirects to {host}, which can't be checked through a proxy; give that URL instead"
            )
        ips = [host] if proxy else _resolve_host(host)
        if not proxy and self.was_public and not all(map(_is_public, ips)):
            raise InputError("it redirects from a public address to a private one, which is not followed")
        with ExitStack() as stack:
            transport = stack.enter_context(_transport(proxy))
            for ip in ips[:-1]:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    response = transport.handle_request(self._build_request(ip))
                    break
            else:
                response = transport.handle_request(self._build_request(ip := ips[-1]))
            self.was_public |= proxy is not None or _is_public(ip)
            yield stack.enter_context(closing(response))

    def redirect(self, location: str) -> None:
        self.url = self.url.join(location)
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise InputError("it redirects to something that is not a web address")

    def wait(self, until: datetime) -> None:
        seconds = (until - datetime.now(UTC)).total_seconds()
        self.waits += 1
        if seconds > LONGEST_WAIT_SECONDS or self.waits > _MAX_WAITS:
            raise BusyError(until)
        time.sleep(max(seconds, 0))

    def save(self, response: httpx.Response, target: Path) -> Download:
        if (status := response.status_code) != 200:
            raise InputError(f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip())
        too_large = InputError(
            f"it is larger than the limit of {limits.DOWNLOAD_BYTES // limits.MB} MB for a download"
        )
        if int(response.headers.get("Content-Length", 0)) > limits.DOWNLOAD_BYTES:
            raise too_large
        assert isinstance(response.stream, httpx.SyncByteStream)
        with target.open("wb") as file:
            for block in response.stream:  # raw bytes: httpx would decompress without a size limit
                if file.tell() + len(block) > limits.DOWNLOAD_BYTES:
                    raise too_large
                if time.monotonic() > self.deadline:
                    raise InputError(f"the download took longer than the limit of {TOTAL_SECONDS} seconds")
                file.write(block)
        return Download(
            str(self.url.copy_with(userinfo=b"", query=None, fragment=None)),
            response.headers.get("Content-Type", ""),
            _keep_if_sendable(response.headers.get("ETag", "")),
            _keep_if_sendable(response.headers.get("Last-Modified", "")),
            self.was_public,
            str(self.url.copy_with(userinfo=b"")),
            self._find_next_page(response),
        )

    def _find_next_page(self, response: httpx.Response) -> str | None:
        """Return the next page's URL, from the Link header or from WordPress's count of pages."""
        url = self.url.copy_with(userinfo=b"")
        if link := response.links.get("next", {}).get("url"):
            return str(url.join(link))
        number, total = url.params.get("page", "1"), response.headers.get("X-WP-TotalPages", "")
        if number.isdecimal() and total.isdecimal() and int(number) < int(total):
            return str(url.copy_set_param("page", int(number) + 1))
        return None

    def _build_request(self, ip: str) -> httpx.Request:
        headers = {"Host": self.url.netloc.decode(), **_HEADERS, **self.conditions}
        given, url = self.given, self.url
        if (
            given.userinfo
            and (url.host, url.port) == (given.host, given.port)
            and url.scheme in (given.scheme, "https")
        ):
            headers["Authorization"] = (
                f"Basic {base64.b64encode(f'{given.username}:{given.password}'.encode()).decode()}"
            )
        timeout = httpx.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS).as_dict()
        return httpx.Request(
            "GET",
            url.copy_with(host=ip, userinfo=b""),
            headers=headers,
            extensions={"sni_hostname": url.raw_host.decode(), "timeout": timeout},
        )


def _resolve_host(host: str) -> list[str]:
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


def _is_public(ip: str) -> bool:
    address = ipaddress.ip_address(ip)
    if isinstance(address, ipaddress.IPv6Address):  # it may wrap an IPv4 address
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast


def _transport(proxy: str | None) -> httpx.BaseTransport:
    """Return a bare transport. httpx's Client is avoided because it logs each URL, with its secrets."""
    return httpx.HTTPTransport(verify=_load_certificates(), proxy=proxy)


@cache
def _load_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _parse_retry_after(response: httpx.Response) -> datetime | None:
    """Return the time that the Retry-After header asks for, at most a day ahead, or None."""
    value, now = response.headers.get("Retry-After", ""), datetime.now(UTC)
    try:
        until = now + timedelta(seconds=int(value[:9])) if value.isdecimal() else parsedate_to_datetime(value)
    except ValueError:
        return None
    return min(until.replace(tzinfo=until.tzinfo or UTC), now + _LONGEST_PAUSE).astimezone(UTC)


def _keep_if_sendable(header: str) -> str | None:
    """Return the header's value if it is safe to send in a later request."""
    return header if header and header.isascii() and header.isprintable() else None
