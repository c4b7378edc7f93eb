"""Puts each connection to meshdog, which holds the rule on private addresses."""

import contextlib
import socket
import sys
import urllib.parse
from collections.abc import Iterable
from typing import Any, NoReturn

from yt_dlp.networking.exceptions import RequestError

from . import curl
from .channel import Channel

SCHEMES = {"http", "https", "ws", "wss"}
PROXY_PORTS = {"http": 80, "https": 443}
SOCKS_PORT = 1080


class Forbidden(RequestError):  # type: ignore[misc]
    """Not an OSError or a TransportError, which yt-dlp would retry."""


class Guard:
    """Hands out only the allowed addresses of a name, and lets sockets connect only to those."""

    def __init__(self, channel: Channel, *, enforced: bool) -> None:
        self._channel = channel
        self._enforced = enforced
        self._getaddrinfo = socket.getaddrinfo
        self._proxies: set[tuple[str | None, int]] = set()
        self._approved: set[tuple[str, int]] = set()
        self.has_refused = False
        if enforced:
            socket.getaddrinfo = self._look_up  # type: ignore[assignment]
        sys.addaudithook(self._audit)
        self._watch_requests()
        curl.watch(self.check_url)

    def begin(self, proxies: Iterable[str]) -> None:
        """Starts a job. Its proxies may be at private addresses, since the operator chose them."""
        self._proxies = set(map(endpoint_of, proxies))
        self._approved.clear()
        self.has_refused = False

    def check_url(self, url: str) -> None:
        """For each request and redirect. Behind a proxy there is no connection of ours to check."""
        parts = urllib.parse.urlsplit(url)
        if parts.scheme == "data":  # It holds its own content, so nothing is opened.
            return
        # Parsers disagree on where the host is, if a backslash or a second @ comes before the path.
        if parts.scheme not in SCHEMES or "\\" in parts.netloc or parts.netloc.count("@") > 1:
            self._refuse()
        if self._enforced and self._proxies:
            host = parts.hostname or ""
            self._allowed(host, self._addresses_of(host))

    def _look_up(self, host: str, port: Any, *args: Any, **kwargs: Any) -> list[Any]:
        found = self._getaddrinfo(host, port, *args, **kwargs)
        if (host, port) not in self._proxies:
            allowed = self._allowed(host, [str(entry[4][0]) for entry in found])
            found = [entry for entry in found if entry[4][0] in allowed]
        self._approved.update((str(entry[4][0]), int(entry[4][1])) for entry in found)
        return found

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            sock, address = args
            is_internet = sock.family in (socket.AF_INET, socket.AF_INET6)
            if self._enforced and is_internet and address[:2] not in self._approved:
                # The system looks this name up by itself, and may take any of its addresses.
                addresses = self._addresses_of(address[0])
                if self._allowed(address[0], addresses) != addresses:
                    self._refuse()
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

    def _addresses_of(self, host: str) -> list[str]:
        """Empty for a name that is unknown here, which a proxy may still know."""
        with contextlib.suppress(OSError, UnicodeError):
            found = self._getaddrinfo(host, None, type=socket.SOCK_STREAM)
            return [str(entry[4][0]) for entry in found]
        return []

    def _allowed(self, host: str, addresses: list[str]) -> list[str]:
        question = {"may_reach": {"host": host, "addresses": addresses}}
        allowed: list[str] | None = self._channel.ask(question)
        return self._refuse() if allowed is None else allowed

    def _refuse(self) -> NoReturn:
        self.has_refused = True
        raise Forbidden("meshdog does not connect to private addresses or other schemes")


def endpoint_of(proxy: str) -> tuple[str | None, int]:
    parts = urllib.parse.urlsplit(proxy)
    return parts.hostname, parts.port or PROXY_PORTS.get(parts.scheme, SOCKS_PORT)
