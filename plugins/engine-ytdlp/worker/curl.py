"""libcurl, with which yt-dlp impersonates browsers, connects out of Python's sight.

So it is told to follow no redirect and to look up no name, and both are done here.
"""

import socket
import sys
import urllib.parse
from collections.abc import Callable
from typing import Any

from yt_dlp.networking._helper import get_redirect_method
from yt_dlp.networking.exceptions import HTTPError, TransportError
from yt_dlp.utils.networking import select_proxy

MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)


def watch(check_url: Callable[[str], None]) -> None:
    module = sys.modules.get("yt_dlp.networking._curlcffi")
    if not module:
        return
    send, get_instance = module.CurlCFFIRH._send, module.CurlCFFIRH._get_instance
    pins: list[str] = []

    def pinned_instance(handler: Any, **kwargs: Any) -> Any:
        session = get_instance(handler, **kwargs)
        session.curl_options |= {module.CurlOpt.FOLLOWLOCATION: 0, module.CurlOpt.RESOLVE: pins}
        return session

    def send_one(handler: Any, request: Any) -> Any:
        check_url(request.url)
        parts = urllib.parse.urlsplit(request.url)
        pins.clear()
        if not select_proxy(request.url, handler._get_proxies(request)):
            port = parts.port or (443 if parts.scheme == "https" else 80)
            pins.append(f"*:{port}:{','.join(addresses_of(parts.hostname or ''))}")
        return send(handler, request)

    def send_all(handler: Any, request: Any) -> Any:
        for _ in range(MAX_REDIRECTS):
            try:
                return send_one(handler, request)
            except HTTPError as error:
                location = error.response.get_header("Location")
                if error.status not in REDIRECTS or not location:
                    raise
                error.close()
                request = redirected(request, error.status, location)
                handler.validate(request)
        return send_one(handler, request)

    module.CurlCFFIRH._send, module.CurlCFFIRH._get_instance = send_all, pinned_instance


def addresses_of(host: str) -> list[str]:
    """As libcurl writes them. The guard filters what Python looks up."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise TransportError(cause=error) from error
    addresses = (str(entry[4][0]) for entry in found)
    return [f"[{address}]" if ":" in address else address for address in addresses]


def redirected(request: Any, status: int, location: str) -> Any:
    following = request.copy()
    following.url = urllib.parse.urljoin(request.url, location)
    if urllib.parse.urlsplit(following.url)[:2] != urllib.parse.urlsplit(request.url)[:2]:
        for name in ("Authorization", "Cookie"):
            following.headers.pop(name, None)
    method = get_redirect_method(request.method, status)
    if method != request.method:
        following.method, following.data = method, None
    return following
