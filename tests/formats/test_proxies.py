"""Downloads behind a proxy. Every proxy here is a mock on loopback, and forwards nothing."""

import os
import socketserver
import sys
import urllib.request
from threading import Thread

import httpx
import pytest

from pcl.formats.http.addresses import Address
from pcl.formats.http.fetching import fetch_url
from pcl.formats.http.proxies import exempt_from_proxy, find_proxy
from pcl.records.errors import InputError
from tests.formats.site import Site
from tests.support import free_port

SYSTEM_PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    others = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    monkeypatch.setattr(os, "environ", others)


@pytest.fixture(params=["macosx_sysconf", "registry"])
def system_proxy(request, monkeypatch):
    """Gives urllib the functions that it has on macOS or on Windows."""
    if sys.platform != "linux":
        pytest.skip("this machine's own system settings would be read")
    functions = vars(urllib.request)
    monkeypatch.setitem(functions, f"getproxies_{request.param}", lambda: {"https": SYSTEM_PROXY})
    monkeypatch.setitem(functions, f"proxy_bypass_{request.param}", lambda host: host == "intranet.test")


def test_no_proxy_does_not_hide_the_system_proxy(system_proxy):
    os.environ["no_proxy"] = "wire.test"
    hosts = ("news.test", "intranet.test", "wire.test", "127.0.0.1")
    assert [find_proxy("https", host) for host in hosts] == [SYSTEM_PROXY, None, None, SYSTEM_PROXY]
    exempt_from_proxy("127.0.0.1")
    assert [find_proxy("https", host) for host in hosts] == [SYSTEM_PROXY, None, None, None]
    assert urllib.request.getproxies()["https"] == SYSTEM_PROXY, "other libraries see it too"


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_download_goes_through_a_socks_proxy(scheme, tmp_path):
    class Socks(socketserver.StreamRequestHandler):
        """Answers the request itself, with the host that it was asked to connect to."""

        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\5\0")
            host = self.rfile.read(self.rfile.read(5)[-1] + 2)[:-2]
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + host)

    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        Thread(target=proxy.handle_request, daemon=True).start()
        os.environ["ALL_PROXY"] = f"{scheme}://127.0.0.1:{proxy.server_address[1]}"
        fetch_url(Address("http://news.test/feed"), tmp_path / "feed")
    assert (tmp_path / "feed").read_text() == "news.test"


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks"])
def test_prefects_own_server_is_reached_directly(scheme):
    os.environ["ALL_PROXY"] = f"{scheme}://127.0.0.1:{free_port()}"
    exempt_from_proxy("127.0.0.1")
    with Site() as server:
        server.pages["/api"] = "hello"
        assert httpx.get(server.url("/api")).text == "hello"


def test_a_proxys_fault_is_named(tmp_path):
    with Site() as proxy:
        proxy.pages["news.test:443"] = lambda _: (407, {}, "")
        for url, cause in [
            (proxy.url("", "me:hunter2@"), "the proxy refused the connection: 407"),
            (f"me:hunter2@127.0.0.1:{free_port()}", "the proxy can't be reached"),
            ("socks4://me:hunter2@127.0.0.1:1", "A socks4:// proxy can't be used"),
        ]:
            os.environ["https_proxy"] = url
            with pytest.raises(InputError, match=cause) as caught:
                fetch_url(Address("https://news.test/"), tmp_path / "feed")
            assert "hunter2" not in str(caught.value)
