"""Tiny clips that say what they are: the colour names the video, and the tone names the language."""

import subprocess
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

COLOURS = ("red", "green", "blue")
ORIGINAL_HZ = 440
DUBBED_HZ = 1320
WIDTH = 128
FRAME_RATE = 5
SECONDS = 3


@dataclass(frozen=True)
class Packaging:
    file_name: str
    options: str = ""


MP4 = Packaging("clip.mp4", "-movflags +faststart")
MP4_INDEX_LAST = Packaging("clip.mp4")
FRAGMENTED_MP4 = Packaging("clip.mp4", "-movflags dash+global_sidx -frag_duration 1000000")
WEBM = Packaging("clip.webm", "-dash 1 -cues_to_front 1 -cluster_time_limit 1000")
HLS = Packaging("list.m3u8", "-hls_time 1 -hls_playlist_type vod")
HLS_FMP4 = Packaging("list.m3u8", f"{HLS.options} -hls_segment_type fmp4")
HLS_RANGES = Packaging("list.m3u8", f"{HLS.options} -hls_flags single_file")
HLS_AES = Packaging("list.m3u8", f"{HLS.options} -hls_enc 1 -hls_enc_key 0123456789abcdef")
DASH = Packaging("clip.mpd", "-seg_duration 1")


@dataclass(frozen=True)
class Clip:
    colour: str = "red"
    height: int | None = 360
    tone: int | None = ORIGINAL_HZ
    packaging: Packaging = MP4
    video: str = "libx264"
    audio: str = "aac"
    seconds: int = SECONDS


def picture(height: int, packaging: Packaging = FRAGMENTED_MP4, video: str = "libx264") -> Clip:
    return Clip(height=height, tone=None, packaging=packaging, video=video)


def sound(
    packaging: Packaging = FRAGMENTED_MP4, audio: str = "aac", tone: int = ORIGINAL_HZ
) -> Clip:
    return Clip(height=None, tone=tone, packaging=packaging, audio=audio)


_scratch = tempfile.TemporaryDirectory(prefix="meshdog-clips-")
_encoding = threading.Lock()


def folder_of(clip: Clip) -> Path:
    """The folder that holds the clip's files, which are made on first use."""
    with _encoding:
        return _encode(clip)


@cache
def _encode(clip: Clip) -> Path:
    inputs = ""
    codecs = ""
    if clip.height:
        inputs += f" -f lavfi -i color={clip.colour}:s={WIDTH}x{clip.height}:r={FRAME_RATE}"
        codecs += f" -c:v {clip.video} -g {FRAME_RATE} -pix_fmt yuv420p"
    if clip.tone:
        inputs += f" -f lavfi -i sine={clip.tone}:r=48000"
        codecs += f" -c:a {clip.audio}"
    command = f"ffmpeg -nostdin -v error {inputs} {codecs} -t {clip.seconds} -strict experimental"
    folder = Path(tempfile.mkdtemp(dir=_scratch.name))
    arguments = [*command.split(), *clip.packaging.options.split(), clip.packaging.file_name]
    made = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if made.returncode:
        raise RuntimeError(f"ffmpeg cannot make {clip}: {made.stderr}")
    return folder
