"""Puts what yt-dlp found into the shapes of src/reply.rs."""

import urllib.parse
from typing import Any

from yt_dlp.utils.networking import clean_proxies, select_proxy

from .channel import Json
from .formats import audio_codec, gateway_can_fetch, has_token, protocol, video_codec


def stream(found: Json) -> Json:
    return {
        "id": found["format_id"],
        "url": found["url"],
        "has_token": has_token(found),
        "protocol": protocol(found),
        "container": None if found.get("ext") == "unknown_video" else found.get("ext"),
        "video_codec": video_codec(found),
        "audio_codec": audio_codec(found),
        "audio_channels": count(found.get("audio_channels"), bits=32),
        "bytes_estimate": count(found.get("filesize") or found.get("filesize_approx"), bits=63),
        "height": count(found.get("height"), bits=32),
        "available_at": count(found.get("available_at"), bits=37),
        "download": download(found) if gateway_can_fetch(found) else None,
    }


def download(found: Json) -> Json:
    fragments = found["fragments"] if protocol(found) == "dash" else []
    options = found.get("downloader_options") or {}
    return {
        "url": (fragments and found.get("fragment_base_url")) or found["url"],
        "headers": list((found.get("http_headers") or {}).items()),
        "chunk_size": count(options.get("http_chunk_size"), bits=63),
        "query": found.get("extra_param_to_segment_url"),
        "fragments": [[it.get("url") or it["path"], it.get("duration")] for it in fragments],
    }


def title(video: Json) -> str | None:
    """A page can put half of a surrogate pair in it, which is not Unicode."""
    return str(video.get("title") or "")[:256].encode(errors="replace").decode() or None


def route(ydl: Any, url: str) -> Json:
    proxies = dict(ydl.proxies)
    clean_proxies(proxies, {})
    return {"proxy": select_proxy(url, proxies), "source_address": ydl.params["source_address"]}


def cookies(ydl: Any, urls: list[str]) -> list[Json]:
    """Those of the URLs' hosts and of the domains above them, which a playlist's entries may share."""
    hosts = tuple(f".{urllib.parse.urlsplit(url).hostname}" for url in urls)
    return [
        {
            "name": it.name,
            "value": it.value or "",
            "domain": domain,
            "path": it.path or "/",
            "is_secure": bool(it.secure),
        }
        for it in ydl.cookiejar
        # Python's jar adds `.local` to a host without dots.
        for domain in {it.domain, it.domain.removesuffix(".local")}
        if any(host.endswith("." + domain.lstrip(".")) for host in hosts) and not it.is_expired()
    ]


def count(number: float | None, *, bits: int) -> int | None:
    return int(number) if number and 0 < number < 2**bits else None
