"""Finds out whether a stream plays without the headers and cookies that yt-dlp would send."""

import re
import time
import urllib.parse
from dataclasses import dataclass, field

from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError, RequestError
from yt_dlp.utils.networking import std_headers

from .channel import Json
from .client import Client
from .formats import has_token, protocol
from .guard import Forbidden

# About what a cold yt-dlp takes to start, so that looking never makes an answer later than its.
QUICK_SECONDS = 1
THOROUGH_SECONDS = 5
PLAYLIST_BYTES = 16 << 10
# A master playlist, a media playlist, and a segment.
MAX_DEPTH = 3
AGENTS = {"avpro": "NSPlayer/12.00", "unity": "UnityPlayer/2022.3"}
KEY_OR_MAP = re.compile(r'^#EXT-X-(?:KEY|MAP):.*?\bURI="(?!data:|skd:)([^"]+)"', re.MULTILINE)


@dataclass
class Access:
    # The headers without which the site refuses the stream.
    needed_headers: list[str] = field(default_factory=list)
    # Whether it probably needs a relay, though the site was not heard to say so.
    is_doubtful: bool = False
    # Whether looking may have used the URL up.
    is_spent: bool = False


class Probe:
    """`ydl` found the stream, and `bare` has no cookies and only the default headers.

    Extractors attach headers by habit, so only a site that refuses a request without them, and
    accepts the same request with them, needs them.
    """

    def __init__(self, ydl: Client, bare: Client, player: str, *, is_thorough: bool) -> None:
        self._ydl = ydl
        self._bare = bare
        self._agent = AGENTS[player]
        self._is_thorough = is_thorough

    def check(self, stream: Json, *, is_generic: bool) -> Access:
        url = stream["url"]
        headers = dict(stream.get("http_headers") or {})
        extra = [name for name, value in headers.items() if std_headers.get(name) != value]
        is_doubtful = bool(extra) and not is_generic
        if self._ydl.cookiejar.get_cookie_header(url):
            extra.append("Cookie")
        if stream.get("extra_param_to_segment_url"):
            return Access(is_doubtful=True)
        is_signed_file = protocol(stream) == "http" and has_token(stream)
        # The generic extractor sends a Referer with everything, which is too little cause to risk
        # a link that the page may not give out twice.
        if not extra or (is_generic and is_signed_file and not self._is_thorough):
            return Access()
        if (stream.get("available_at") or 0) > time.time():
            return Access(is_doubtful=is_doubtful)

        seconds = THOROUGH_SECONDS if self._is_thorough else QUICK_SECONDS
        deadline = time.monotonic() + seconds
        try:
            if not self._plays_bare(url, deadline):
                # The player would fail, so time spent on making sure is not lost.
                deadline += THOROUGH_SECONDS
                is_needed = plays(self._ydl, url, headers, deadline)
                return Access(needed_headers=extra if is_needed else [])
            is_doubtful = False
            deadline += seconds
            return Access(is_spent=has_token(stream) and not self._plays_bare(url, deadline))
        except Forbidden:
            raise
        except (RequestError, TimeoutError):  # The site has said nothing about headers.
            return Access(is_doubtful=is_doubtful, is_spent=is_signed_file and not is_doubtful)

    def _plays_bare(self, url: str, deadline: float) -> bool:
        self._bare.cookiejar.clear()
        return plays(self._bare, url, {"User-Agent": self._agent}, deadline)


def plays(ydl: Client, url: str, headers: Json, deadline: float, depth: int = MAX_DEPTH) -> bool:
    """Reads the start of a file, or of all that a playlist needs for its first segment."""
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    start_only = {"Range": f"bytes=0-{PLAYLIST_BYTES - 1}", "Accept-Encoding": "identity"}
    request = Request(url, headers=headers | start_only, extensions={"timeout": seconds})
    try:
        with ydl.urlopen(request) as response:
            start = response.read(16).lstrip(b"\xef\xbb\xbf \r\n")
            if not start.startswith(b"#EXTM3U"):
                # Some sites turn a request away with a page and a 200.
                is_page = "html" in response.headers.get("Content-Type", "")
                return not (is_page and start.startswith(b"<"))
            text = (start + response.read(PLAYLIST_BYTES)).decode(errors="replace")
    except HTTPError as error:
        error.close()
        return False
    entries = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    needed = KEY_OR_MAP.findall(text)[:2] + entries[:1] if depth > 1 else []
    urls = (urllib.parse.urljoin(response.url, name) for name in needed)
    return all(plays(ydl, it, headers, deadline, depth - 1) for it in urls)
