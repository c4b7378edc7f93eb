"""yt-dlp, with limits on what it fetches."""

import functools
import time
from collections.abc import Callable
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.utils import sanitize_url

from .channel import Json
from .guard import Guard
from .refusal import Refusal

MAX_PAGE_BYTES = 32 << 20


class Client(YoutubeDL):  # type: ignore[misc]
    """`shared` takes the place of attributes that yt-dlp would otherwise build at first use."""

    def __init__(self, params: Json, guard: Guard, shared: Json | None = None) -> None:
        self.__dict__.update(shared or {})
        self._guard = guard
        self._endings: list[Callable[[], None]] = []
        self.extractor_hooks: list[Callable[[Any], None]] = []
        self.printed: list[str] = []
        super().__init__(dict(params), auto_init=False)

    def add_info_extractor(self, extractor: Any) -> None:
        super().add_info_extractor(extractor)
        for hook in self.extractor_hooks:
            hook(extractor)

    def add_close_hook(self, hook: Callable[[], None]) -> None:
        self._endings.append(hook)

    def to_stdout(self, message: str, *_: Any, **__: Any) -> None:
        self.printed.append(message)

    def _forceprint(self, key: str, info: Json) -> Json:
        """Serves `--print`, which a job never needs. Even unused it takes half of a YouTube job's time."""
        info.setdefault("epoch", int(time.time()))  # yt-dlp's own does this too, and JSON shows it.
        return info

    def urlopen(self, request: Any) -> Any:
        url = request if isinstance(request, str) else getattr(request, "url", None)
        self._guard.check_url(sanitize_url(url or request.full_url))
        response = super().urlopen(request)
        self._endings.append(response.close)
        if hasattr(response, "read"):
            response.read = functools.partial(read_within_limit, response.read)
        return response

    def end_job(self) -> None:
        """Extractors leave their responses open, and a video would go on arriving until they close."""
        while self._endings:
            self._endings.pop()()


def read_within_limit(read: Callable[[int], bytes], amt: int | None = None) -> bytes:
    if amt is not None and amt >= 0:
        return read(amt)
    body = bytearray()
    while chunk := read(1 << 20):
        body += chunk
        if len(body) > MAX_PAGE_BYTES:
            raise Refusal("failed", f"The page is larger than {MAX_PAGE_BYTES >> 20} MiB.")
    return bytes(body)
