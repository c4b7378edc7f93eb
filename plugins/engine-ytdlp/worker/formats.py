"""Facts about one of yt-dlp's formats."""

import re
import urllib.parse

from .channel import Json

PROTOCOLS = {
    "http": "http",
    "https": "http",
    "m3u8": "hls",
    "m3u8_native": "hls",
    "http_dash_segments": "dash",
    "http_dash_segments_generator": "dash",
}

# The protocol's name for a codec, by how yt-dlp's name starts. The first match counts.
CODECS = {
    "h264": ("avc", "h264", "h.264"),
    "h265": ("hev", "hvc", "h265", "h.265", "dvh", "bytevc1"),
    "vp9": ("vp9", "vp09"),
    "av1": ("av1", "av01"),
    "mp3": ("mp3", "mp4a.40.34", "mp4a.69", "mp4a.6b"),
    "ac3": ("ac3", "ac-3", "mp4a.a5"),
    "eac3": ("eac3", "ec-3", "ec3", "mp4a.a6"),
    "aac": ("aac", "mp4a"),
}

# Fields that ask for what only yt-dlp's own downloaders do.
NEEDS_YTDLP = ("has_drm", "hls_aes", "hls_media_playlist_data", "request_data", "impersonate")

OPAQUE_WORD = re.compile(r"(?=[a-z]*\d)[a-z\d]{16}", re.IGNORECASE)


def codec(name: str | None) -> str | None:
    name = (name or "none").lower()
    if name in ("none", "unknown"):
        return None
    known = (it for it, starts in CODECS.items() if name.startswith(starts))
    return next(known, name.split(".")[0])


def video_codec(stream: Json) -> str | None:
    return codec(stream.get("vcodec"))


def audio_codec(stream: Json) -> str | None:
    return codec(stream.get("acodec"))


def protocol(stream: Json) -> str | None:
    return PROTOCOLS.get(stream.get("protocol", ""))


def height(stream: Json) -> int:
    return stream.get("height") or 0


def has_picture(stream: Json) -> bool:
    return stream.get("vcodec") != "none"


def has_sound(stream: Json) -> bool:
    return stream.get("acodec") != "none"


def gateway_can_fetch(stream: Json) -> bool:
    if protocol(stream) == "dash" and not isinstance(stream.get("fragments"), list):
        return False
    return bool(protocol(stream)) and not any(map(stream.get, NEEDS_YTDLP))


def has_token(stream: Json) -> bool:
    """Whether its URL holds what may be a signature, or a ticket for one use."""
    parts = urllib.parse.urlsplit(stream["url"])
    return bool(parts.query or OPAQUE_WORD.search(parts.path))


def summary(stream: Json) -> str:
    size = height(stream) and f"{height(stream)}p"
    parts = (size, protocol(stream), video_codec(stream), audio_codec(stream))
    return " ".join(str(part) for part in parts if part)
