"""Puts each connection to meshdog, which holds the rule on private addresses."""

import contextlib
import socket
import sys
import urllib.parse
from collections.abc import Iterable
from typing import Any

from yt_dlp.networking.common import _REQUEST_HANDLERS
from yt_dlp.networking.exceptions import RequestError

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
        if enforced:
            _REQUEST_HANDLERS.pop("CurlCFFI", None)

    def begin(self, proxies: Iterable[str]) -> None:
        """Starts a job. Its proxies may be at private addresses, since the operator chose them."""
        self._proxies = [url if "://" in url else f"http://{url}" for url in proxies]
        self.has_refused = False

    def check_url(self, url: str) -> None:
        """For each request and redirect. Behind a proxy there is no connection of ours to check."""
        parts = urllib.parse.urlsplit(url)
        if parts.scheme == "data":  # It holds its own content, so nothing is opened.
            return
        if parts.scheme not in SCHEMES:
            self._refuse()
        if self._enforced and self._proxies:
            # Parsers disagree on whether a backslash ends the host.
            if "\\" in parts.netloc:
                self._refuse()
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

    def _check_host(self, host: str) -> None:
        if not self._channel.ask({"may_reach": f"[{host}]" if ":" in host else host}):
            self._refuse()

    def _refuse(self) -> None:
        self.has_refused = True
        raise Forbidden("meshdog does not connect to private addresses or other schemes")
