"""VRChat's two players, as far as their limits are known, with ffmpeg as their decoder.

Neither sends a cookie or a Referer, reads DASH, or fetches sound from a separate HLS playlist.
Unity reads no HLS at all.
"""

import itertools
import json
import os
import re
import subprocess
import tempfile
import urllib.request
from array import array
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from urllib.parse import quote, urljoin

from media import COLOURS, DUBBED_HZ, FRAME_RATE, ORIGINAL_HZ, SECONDS

TIMEOUT = 60
SAMPLE_RATE = 8000
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Viewing:
    """What was seen and heard. The default is a video that did not open."""

    colour: str | None = None
    height: int = 0
    tone: int | None = None
    seconds: int = 0

    def __str__(self) -> str:
        if not self.seconds:
            return "nothing"
        seen = f"{self.colour} {self.height}p" if self.colour else "no picture"
        heard = {None: "silent", ORIGINAL_HZ: "with sound", DUBBED_HZ: "dubbed"}[self.tone]
        return f"{seen} {heard} for {self.seconds} s"


@dataclass(frozen=True)
class Player:
    name: str
    agent: str
    max_height: int
    reads_hls: bool

    def arguments(self, url: str) -> list[str]:
        """What the game passes to yt-dlp."""
        selector = f"(mp4/best)[height<=?{self.max_height}][height>=?64][width>=?64]"
        protocol = "" if self.reads_hls else "[protocol^=http]"
        return ["--no-cache-dir", "--rm-cache-dir", "-f", selector + protocol, "--get-url", url]

    def play(self, url: str) -> Viewing:
        try:
            return self._play(url)
        except (OSError, ValueError, HTTPException, subprocess.CalledProcessError):
            return Viewing()

    def _play(self, url: str) -> Viewing:
        escaped = quote(url, safe="%/:?#[]@!$&'()*+,;=")
        request = urllib.request.Request(escaped, headers={"User-Agent": self.agent})
        with _opener.open(request, timeout=TIMEOUT) as response:
            body: bytes = response.read()
            url = response.url
        if b"<MPD" in body[:1024]:
            return Viewing()
        if not body.startswith(b"#EXTM3U"):
            return _decode_file(body)
        if not self.reads_hls:
            return Viewing()
        variants = re.findall(r"#EXT-X-STREAM-INF:.*?\bBANDWIDTH=(\d+).*\n(.+)", body.decode())
        if variants:
            _, best = max(variants, key=lambda variant: int(variant[0]))
            return self._play(urljoin(url, best.strip()))
        options = ["-f", "hls", "-user_agent", self.agent, "-allowed_extensions", "ALL"]
        return _decode([*options, "-live_start_index", "0", "-i", url])


AVPRO = Player("AVPro", "NSPlayer/12.00.19041.4894", 4320, reads_hls=True)
AVPRO_720 = Player("AVPro at 720p", AVPRO.agent, 720, reads_hls=True)
UNITY = Player("Unity", "UnityPlayer/2022.3.22f1", 720, reads_hls=False)


@cache
def _decode_file(content: bytes) -> Viewing:
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return _decode(["-i", file.name])


def _decode(source: list[str]) -> Viewing:
    quickly = ["-v", "error", "-analyzeduration", "500000", *source]
    probed = _run(["ffprobe", *quickly, "-show_streams", "-of", "json"])
    streams = {stream["codec_type"]: stream for stream in json.loads(probed)["streams"]}
    outputs = {
        "video": f"-an -vf scale=1:1 -r {FRAME_RATE} -pix_fmt rgb24 -f rawvideo",
        "audio": f"-vn -ac 1 -ar {SAMPLE_RATE} -f s16le",
    }
    with tempfile.NamedTemporaryFile() as video, tempfile.NamedTemporaryFile() as audio:
        command = ["ffmpeg", "-nostdin", "-y", *quickly]
        for kind, file in (("video", video), ("audio", audio)):
            if kind in streams:
                command += ["-t", str(SECONDS), *outputs[kind].split(), file.name]
        _run(command)
        pixels = video.read()
        samples = array("h", audio.read())
    if not pixels:
        return Viewing(tone=_tone(samples), seconds=round(len(samples) / SAMPLE_RATE))
    colour = COLOURS[pixels.index(max(pixels[:3]))]
    seconds = round(len(pixels) / 3 / FRAME_RATE)
    return Viewing(colour, streams["video"]["height"], _tone(samples), seconds)


def _tone(samples: "array[int]") -> int | None:
    """The nearer of the two tones, by how often the wave changes sign in its second second."""
    second = samples[SAMPLE_RATE : 2 * SAMPLE_RATE]
    if max(second, default=0) < 1000:
        return None
    hertz = sum(before < 0 <= after for before, after in itertools.pairwise(second))
    return min(ORIGINAL_HZ, DUBBED_HZ, key=lambda tone: abs(tone - hertz))


def _run(command: list[str]) -> bytes:
    # The rest of the environment might name a proxy.
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"]}, capture_output=True, check=True, timeout=TIMEOUT
    ).stdout
