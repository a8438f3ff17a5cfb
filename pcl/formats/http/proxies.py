"""Find the proxy for a URL, in the environment or in the system settings of macOS and Windows.

Python ignores the system settings as soon as any proxy variable is set, even `no_proxy` alone.
"""

import os
import urllib.request
from collections.abc import Callable

from pcl.records.errors import InputError

_URL_SCHEMES = ("http", "https", "all")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")  # those that httpx supports


def find_proxy(scheme: str, host: str) -> str | None:
    """Return the URL of the proxy to use for a host, or None to connect directly."""
    proxies = _list_proxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(host):
        return None
    list_system_proxies, is_system_exception = _get_system_settings()
    if proxy in list_system_proxies().values() and is_system_exception(host):
        return None
    return _parse_proxy(proxy)


def exempt_from_proxy(host: str) -> None:
    """Add a host to `no_proxy` for this process and its children. Other hosts keep their proxy.

    Raises `InputError` for an unsupported kind of proxy, with which httpx can't make any client at all.
    """
    for scheme, proxy in _list_proxies().items():
        os.environ[f"{scheme}_proxy"] = _parse_proxy(proxy)
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt != "*":  # Python knows this wildcard only when it stands alone
        os.environ["no_proxy"] = f"{exempt},{host}" if exempt else host


def _list_proxies() -> dict[str, str]:
    """Return the proxies by URL scheme: those in the environment, or else the system's."""
    list_system_proxies, _ = _get_system_settings()
    for list_all in (urllib.request.getproxies_environment, list_system_proxies):
        if proxies := {scheme: proxy for scheme, proxy in list_all().items() if scheme in _URL_SCHEMES}:
            return proxies
    return {}


def _get_system_settings() -> tuple[Callable[[], dict[str, str]], Callable[[str], bool]]:
    """Return urllib's functions that list the system's proxies, and that test for its exceptions."""
    functions = vars(urllib.request)
    for store in ("macosx_sysconf", "registry"):
        if f"getproxies_{store}" in functions:
            return functions[f"getproxies_{store}"], functions[f"proxy_bypass_{store}"]
    return dict, lambda _host: False


def _parse_proxy(proxy: str) -> str:
    scheme, _, address = proxy.rpartition("://")
    scheme = {"": "http", "socks": "socks5"}.get(scheme.lower(), scheme.lower())  # GNOME writes socks://
    if scheme not in _PROXY_SCHEMES:
        raise InputError(
            f"A {scheme}:// proxy can't be used. "
            "In http_proxy, https_proxy and all_proxy, give an http://, https:// or socks5:// proxy."
        )
    return f"{scheme}://{address}"
