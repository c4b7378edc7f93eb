"""A shape is a function that fills a site and returns the link that a world would give the game."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from media import WIDTH, Clip
from origin import Reply, Request, Site, typed
from players import AVPRO, UNITY, Player

BOTH = (AVPRO, UNITY)
Build = Callable[[Site], str]
Info = Mapping[str, object]

CODECS = {
    "libx264": "avc1.64001f",
    "libx265": "hvc1.1.6.L93.B0",
    "libvpx-vp9": "vp9",
    "aac": "mp4a.40.2",
    "libmp3lame": "mp3",
    "libopus": "opus",
    "libvorbis": "vorbis",
}


@dataclass(frozen=True)
class Shape:
    name: str
    build: Build
    players: tuple[Player, ...]
    stock_fails: tuple[Player, ...]


SHAPES: list[Shape] = []


def shape(*players: Player, stock_fails: tuple[Player, ...] = ()) -> Callable[[Build], Build]:
    """Adds a shape for `players`, or else for AVPro. Stock must play it, but for `stock_fails`."""

    def add(build: Build) -> Build:
        SHAPES.append(Shape(build.__name__, build, players or (AVPRO,), stock_fails))
        return build

    return add


def master_playlist(variants: dict[int, str], sound: str | None = None) -> Reply:
    """An HLS master playlist, from the URL for each height."""
    lines = ["#EXTM3U"]
    attributes = 'CODECS="avc1.64001f,mp4a.40.2"'
    if sound:
        lines.append(f'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="main",DEFAULT=YES,URI="{sound}"')
        attributes += ',AUDIO="a"'
    for height, url in variants.items():
        size = f"BANDWIDTH={height * 1000},RESOLUTION={WIDTH}x{height}"
        lines += [f"#EXT-X-STREAM-INF:{size},{attributes}", url]
    return typed("master.m3u8", "\n".join(lines) + "\n")


def live(site: Site, clip: Clip) -> str:
    """An HLS playlist of the clip's latest six segments, which gains one each second."""
    clip = replace(clip, seconds=90)
    folder = site.host(clip).removeprefix(site.base).rpartition("/")[0]

    def window(_: Request) -> Reply:
        first = min(int(time.monotonic() - site.opened_at), clip.seconds - 6)
        head = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{first}\n"
        segments = (f"#EXTINF:1.0,\nlist{number}.ts\n" for number in range(first, first + 6))
        return typed("live.m3u8", head + "".join(segments))

    return site.serve(f"{folder}/live.m3u8", window)


def described(url: str, clip: Clip, **more: object) -> Info:
    """A format, as an extractor describes one."""
    extension = clip.packaging.file_name.rpartition(".")[2]
    info: dict[str, object] = {
        "url": url,
        "ext": "m4a" if extension == "mp4" and not clip.height else extension,
        "vcodec": CODECS.get(clip.video, clip.video) if clip.height else "none",
        "acodec": CODECS.get(clip.audio, clip.audio) if clip.tone else "none",
    }
    if clip.height:
        info.update(height=clip.height, width=WIDTH)
    if extension == "m3u8":
        info.update(ext="mp4", protocol="m3u8_native")
    return {**info, **more}


def offered(site: Site, clip: Clip, **more: object) -> Info:
    return described(site.host(clip), clip, **more)


def in_catalogue(site: Site, info: Callable[[], Info], name: str = "video") -> str:
    """A link to a known site, whose extractor returns `info`."""
    return site.serve(f"catalogue/{name}", lambda _: typed("api.json", json.dumps(info())))


def with_formats(site: Site, *formats: Info) -> str:
    return in_catalogue(site, lambda: {"formats": formats})
