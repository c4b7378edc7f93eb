"""yt-dlp, with limits on what it fetches."""

import functools
from collections.abc import Callable
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.utils import sanitize_url

from .channel import Json, Refusal
from .guard import Guard

MAX_PAGE_BYTES = 32 << 20


class Client(YoutubeDL):  # type: ignore[misc]
    def __init__(self, params: Json, guard: Guard, *, extractors: bool) -> None:
        self._guard = guard
        self._responses: list[Any] = []
        super().__init__(params, auto_init=extractors)

    def urlopen(self, request: Any) -> Any:
        url = request if isinstance(request, str) else getattr(request, "url", None)
        self._guard.check_url(sanitize_url(url or request.full_url))
        response = super().urlopen(request)
        self._responses.append(response)
        if hasattr(response, "read"):
            response.read = functools.partial(read_within_limit, response.read)
        return response

    def close_responses(self) -> None:
        """Extractors leave this to the end of the process, and a video would go on arriving until then."""
        while self._responses:
            self._responses.pop().close()


def read_within_limit(read: Callable[[int], bytes], amt: int | None = None) -> bytes:
    if amt is not None and amt >= 0:
        return read(amt)
    body = bytearray()
    while chunk := read(1 << 20):
        body += chunk
        if len(body) > MAX_PAGE_BYTES:
            raise Refusal("failed", f"The page is larger than {MAX_PAGE_BYTES >> 20} MiB.")
    return bytes(body)
