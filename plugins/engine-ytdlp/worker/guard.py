"""Puts each connection to meshdog, which holds the rule on private addresses."""

import contextlib
import socket
import sys
import urllib.parse
from collections.abc import Iterable
from typing import Any

from yt_dlp.networking.exceptions import RequestError, TransportError

from . import curl
from .channel import Channel

SCHEMES = {"http", "https", "ws", "wss"}
PROXY_PORTS = {"http": 80, "https": 443}
SOCKS_PORT = 1080


class Forbidden(RequestError):  # type: ignore[misc]
    """Not an OSError or a TransportError, which yt-dlp would retry."""


class Guard:
    def __init__(self, channel: Channel, *, enforced: bool) -> None:
        self._channel = channel
        self._enforced = enforced
        self._proxies: list[str] = []
        self.has_refused = False
        sys.addaudithook(self._audit)
        self._watch_requests()
        curl.watch(self.check_url, self._allowed_addresses)

    def begin(self, proxies: Iterable[str]) -> None:
        """Starts a job. Its proxies may be at private addresses, since the operator chose them."""
        self._proxies = [url if "://" in url else f"http://{url}" for url in proxies]
        self.has_refused = False

    def check_url(self, url: str) -> None:
        """For each request and redirect. Behind a proxy there is no connection of ours to check."""
        parts = urllib.parse.urlsplit(url)
        if parts.scheme == "data":  # It holds its own content, so nothing is opened.
            return
        # Parsers disagree on where the host is, if a backslash or a second @ comes before the path.
        if parts.scheme not in SCHEMES or "\\" in parts.netloc or parts.netloc.count("@") > 1:
            self._refuse()
        if self._proxies:
            self._check_host(parts.hostname or "")

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            sock, address = args
            is_internet = sock.family in (socket.AF_INET, socket.AF_INET6)
            if self._enforced and is_internet and not self._is_proxy(*address[:2]):
                self._check_host(address[0])
        elif event == "urllib.Request":
            self.check_url(args[0])

    def _watch_requests(self) -> None:
        """The library `requests` follows redirects by itself, and raises no audit event for them."""
        if adapters := sys.modules.get("requests.adapters"):
            send = adapters.HTTPAdapter.send

            def checked_send(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
                self.check_url(request.url)
                return send(adapter, request, *args, **kwargs)

            adapters.HTTPAdapter.send = checked_send

    def _is_proxy(self, host: str, port: int) -> bool:
        for proxy in map(urllib.parse.urlsplit, self._proxies):
            with contextlib.suppress(OSError, ValueError):
                if port == (proxy.port or PROXY_PORTS.get(proxy.scheme, SOCKS_PORT)):
                    found = socket.getaddrinfo(proxy.hostname, port)
                    if host in (proxy.hostname, *(entry[4][0] for entry in found)):
                        return True
        return False

    def _allowed_addresses(self, host: str) -> list[str]:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except OSError as error:
            raise TransportError(cause=error) from error
        addresses = [str(entry[4][0]) for entry in found]
        for address in addresses:
            self._check_host(address)
        return list(map(bracketed, addresses))

    def _check_host(self, host: str) -> None:
        if self._enforced and not self._channel.ask({"may_reach": bracketed(host)}):
            self._refuse()

    def _refuse(self) -> None:
        self.has_refused = True
        raise Forbidden("meshdog does not connect to private addresses or other schemes")


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
