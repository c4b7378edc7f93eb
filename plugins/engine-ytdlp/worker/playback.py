"""Finds out whether a stream plays without the headers and cookies that yt-dlp would send."""

import urllib.parse

from yt_dlp import YoutubeDL
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError, RequestError
from yt_dlp.utils.networking import std_headers

from .channel import Json

TIMEOUT_SECONDS = 4
PLAYLIST_BYTES = 16 << 10
# A master playlist, a media playlist, and a segment.
MAX_DEPTH = 3


def missing_headers(stream: Json, *, ydl: YoutubeDL, bare: YoutubeDL) -> list[str]:
    """The headers that `stream` seems to need. `bare` has no cookies and only the default headers.

    Extractors attach headers by habit, so only a site that refuses a request without them, and accepts the
    same request with them, counts.
    """
    headers = dict(stream.get("http_headers") or {})
    extra = [name for name, value in headers.items() if std_headers.get(name) != value]
    if ydl.cookiejar.get_cookie_header(stream["url"]):
        extra.append("Cookie")
    if not extra:
        return []
    bare.cookiejar.clear()
    try:
        if not plays(bare, stream["url"], {}) and plays(ydl, stream["url"], headers):
            return extra
    except RequestError:  # A site that cannot be reached from here has said nothing about headers.
        pass
    return []


def plays(ydl: YoutubeDL, url: str, headers: dict[str, str]) -> bool:
    headers = headers | {"Range": f"bytes=0-{PLAYLIST_BYTES - 1}", "Accept-Encoding": "identity"}
    for _ in range(MAX_DEPTH):
        try:
            request = Request(url, headers=headers, extensions={"timeout": TIMEOUT_SECONDS})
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
        entries = (line.strip() for line in text.splitlines())
        first = next((line for line in entries if line and not line.startswith("#")), None)
        if not first:
            break
        url = urllib.parse.urljoin(response.url, first)
    return True
