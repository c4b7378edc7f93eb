"""Chooses the one stream that a player is given."""

from collections.abc import Callable

from .channel import Json, Refusal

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

# yt-dlp's selector: it is given formats from worst to best.
Select = Callable[[list[Json]], Json | None]


def choose(formats: list[Json], job: Json, select: Select) -> Json:
    """The selector's choice among what the player can read, unless that is silent and need not be."""
    readable = [it for it in formats if protocol(it) in job["protocols"] and fits(it, job)]
    streams = [it for it in readable if protocol(it) != "dash"]
    manifests = whole_manifests(formats, job)
    # The sound alone is no answer for a video.
    if not any(map(has_picture, streams + manifests)) and any(map(has_picture, formats)):
        raise why_none(formats, job)

    picked = select(streams)
    if picked and has_sound(picked) and "requested_formats" not in picked:
        return picked
    # A player reads one URL, so of a pair to be merged only the picture can guide the choice.
    picked = picked and picked.get("requested_formats", [picked])[0]
    for candidates in (
        [it for it in streams if has_picture(it) and has_sound(it)],
        [it for it in manifests if is_low_enough(it["tallest"], job)],
        manifests,
    ):
        again = select(candidates)
        if again and "requested_formats" not in again:
            return again
        if picked and candidates:
            no_taller = [it for it in candidates if height(it) <= height(picked)]
            return no_taller[-1] if no_taller else candidates[0]
    if picked := picked or select(manifests):
        return picked
    raise why_none(formats, job)


def whole_manifests(formats: list[Json], job: Json) -> list[Json]:
    """Streams that only their manifest makes whole: DASH, and HLS whose sound is a separate track."""
    members: dict[str, list[Json]] = {}
    for it in formats:
        if it.get("manifest_url"):
            members.setdefault(it["manifest_url"], []).append(it)
    tallest = {url: max(map(height, group)) for url, group in members.items()}
    sounds = {
        url: next((it for it in reversed(group) if not has_picture(it) and fits(it, job)), None)
        for url, group in members.items()
        if any(has_sound(it) for it in group)
    }

    found = []
    for it in formats:
        url = it.get("manifest_url")
        if not url or not protocol(it) or (has_sound(it) and not has_picture(it) and tallest[url]):
            continue
        sound = it if has_sound(it) else sounds.get(url)
        if protocol(it) != "dash" and (sound is it or not sound):
            continue
        whole = it | {key: (sound or it).get(key) for key in ("acodec", "audio_channels")}
        whole |= {"url": url, "tallest": tallest[url], "filesize": None, "filesize_approx": None}
        if protocol(it) == "http":
            whole["protocol"] = "http_dash_segments"
        if protocol(whole) in job["protocols"] and fits(whole, job):
            found.append(whole)
    return found


def why_none(formats: list[Json], job: Json) -> Refusal:
    known = [it for it in formats if protocol(it) and (has_picture(it) or has_sound(it))]
    wanted = [it for it in known if has_picture(it)] or known
    offered = {protocol(it) for it in wanted}
    if offered and "http" not in offered and offered.isdisjoint(job["protocols"]):
        return Refusal("only_segmented")
    kinds = dict.fromkeys(map(summary, reversed(wanted)))
    return Refusal(
        "failed",
        "No format suits the player's selector, height, protocols and codecs. "
        f"The site offers: {', '.join(list(kinds)[:8]) or 'nothing over http, HLS or DASH'}.",
    )


def describe(stream: Json) -> Json:
    return {
        "url": stream["url"],
        "container": None if stream.get("ext") == "unknown_video" else stream.get("ext"),
        "video_codec": codec(stream.get("vcodec")),
        "audio_codec": codec(stream.get("acodec")),
        "protocol": protocol(stream),
        "audio_channels": count(stream.get("audio_channels"), bits=32),
        "bytes_estimate": count(stream.get("filesize") or stream.get("filesize_approx"), bits=63),
        "height": count(stream.get("tallest") or stream.get("height"), bits=32),
        "is_live": stream["is_live"],
    }


def summary(stream: Json) -> str:
    size = height(stream) and f"{height(stream)}p"
    parts = (size, protocol(stream), codec(stream.get("vcodec")), codec(stream.get("acodec")))
    return " ".join(str(part) for part in parts if part)


def fits(stream: Json, job: Json) -> bool:
    """What yt-dlp does not know of a stream is not held against it."""
    codecs = {codec(stream.get("vcodec")), codec(stream.get("acodec"))} - {None}
    return (
        (has_picture(stream) or has_sound(stream))
        and codecs.issubset(job["codecs"])
        and is_low_enough(height(stream), job)
        and (stream.get("audio_channels") or 0) <= job["max_audio_channels"]
    )


def is_low_enough(pixels: int, job: Json) -> bool:
    return not job["max_height"] or pixels <= job["max_height"]


def codec(name: str | None) -> str | None:
    name = (name or "none").lower()
    if name in ("none", "unknown"):
        return None
    return next(
        (it for it, starts in CODECS.items() if name.startswith(starts)), name.split(".")[0]
    )


def count(number: float | None, *, bits: int) -> int | None:
    return int(number) if number and 0 < number < 2**bits else None


def protocol(stream: Json) -> str | None:
    return PROTOCOLS.get(stream.get("protocol", ""))


def height(stream: Json) -> int:
    return stream.get("height") or 0


def has_picture(stream: Json) -> bool:
    return stream.get("vcodec") != "none"


def has_sound(stream: Json) -> bool:
    return stream.get("acodec") != "none"
