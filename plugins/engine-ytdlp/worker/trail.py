"""Follows a job from extractor to extractor, to tell which video its link names."""

import functools
import hashlib
import re
import urllib.parse
from collections.abc import Callable
from typing import Any

from .channel import Json
from .log import Log

# What share buttons add to a link: where it came from, a time to start at, and a playlist around it.
DECORATION = re.compile(
    r"(?:si|feature|list|utm_\w+|fbclid|gclid|igsh)=.*|t=(?:\d{1,5}[hms]?){1,3}"
)


class Remembered(Exception):
    """meshdog has the answer for this video, so the site is not asked."""

    def __init__(self, video_id: str | None) -> None:
        super().__init__()
        self.video_id = video_id


class Trail:
    """`recall` tells what meshdog remembers for a key, if anything. `scope` is part of every key."""

    def __init__(self, scope: str, recall: Callable[[str], Json | None], log: Log) -> None:
        self._scope = scope
        self._recall = recall
        self._log = log
        self._depth = 0
        self._urls: list[str] = []
        self._is_handed_on_unchanged = True
        self._may_vary = False
        # Names the video that the last extractor was asked for, if its answer depends on no other.
        self.key: str | None = None
        self.is_generic = False

    def follow(self, extractor: Any) -> None:
        extractor.extract = functools.partial(self._extract, extractor, extractor.extract)

    def is_fixed_link(self, video_id: str | None) -> bool:
        """Whether the job's own link will always lead to this video."""
        return not self._may_vary and bool(video_id and names(self._urls[0], video_id))

    def key_of(self, video_id: str) -> str | None:
        """A link such as a channel's has a key too, but does not name its video."""
        return self.key if names(self._urls[-1], video_id) else None

    def _extract(self, extractor: Any, extract: Callable[[str], Any], url: str) -> Any:
        self._log.visit(url, extractor.get_temp_id(url))
        if self._depth:  # An extractor that calls another answers for it.
            return extract(url)
        self._urls.append(url)
        self.is_generic = extractor.ie_key() == "Generic"
        self._may_vary |= self.is_generic
        has_key = self._is_handed_on_unchanged and not self.is_generic
        self.key = self._key(extractor, url) if has_key else None
        if self.key and (memory := self._recall(self.key)):
            raise Remembered(memory["video_id"])
        self._depth += 1
        try:
            result: Json | None = extract(url)
        finally:
            self._depth -= 1
        kind = result.get("_type", "video") if isinstance(result, dict) else "playlist"
        self._is_handed_on_unchanged &= kind == "url"
        if kind in ("playlist", "multi_video"):
            self._may_vary = True
            self.key = None
        return result

    def _key(self, extractor: Any, url: str) -> str:
        name = f"{self._scope} {extractor.ie_key()} {identity(extractor, url)}"
        return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]


def names(url: str, video_id: str) -> bool:
    """Whether the id is a word of `url`, after its host."""
    rest = " ".join(urllib.parse.urlsplit(url)[2:])
    return bool(
        re.search(
            rf"(?<![A-Za-z\d]){re.escape(video_id)}(?![A-Za-z\d])", urllib.parse.unquote(rest)
        )
    )


def identity(extractor: Any, url: str) -> str:
    """On other sites than YouTube, the rest of a link may pick a part or hold a password."""
    parts = urllib.parse.urlsplit(url)
    if extractor.ie_key() == "Youtube" and "smuggle" not in parts.fragment:
        return str(extractor.get_temp_id(url))
    query = "&".join(it for it in parts.query.split("&") if not DECORATION.fullmatch(it))
    fragment = "" if DECORATION.fullmatch(parts.fragment) else parts.fragment
    return parts._replace(query=query, fragment=fragment).geturl()
