"""What the player can read, and what the user prefers."""

from dataclasses import dataclass

from .channel import Json
from .formats import (
    audio_codec,
    gateway_can_fetch,
    height,
    protocol,
    video_codec,
)

# Many machines lack a decoder for these, so a default list that leaves one out means it.
UNRELIABLE_CODECS = {"h265", "vp9", "av1", "opus", "ac3", "eac3"}
# From the most widely decoded to the least.
VIDEO_CODECS = ["h264", "vp9", "av1", "h265"]


@dataclass(frozen=True)
class Wishes:
    """See `Wishes` in src/request.rs."""

    player: str
    selector: str | None
    max_height: int | None
    protocols: list[str]
    codecs: list[str]
    max_audio_channels: int
    has_default_limits: bool
    takes_manifests: bool
    prefer: Json

    def is_low_enough(self, stream: Json) -> bool:
        return height(stream) <= (self.max_height or height(stream))

    def decodes(self, stream: Json) -> bool:
        """What yt-dlp does not know of a stream is not held against it."""
        unlisted = {video_codec(stream), audio_codec(stream)} - {None, *self.codecs}
        if self.has_default_limits:
            unlisted &= UNRELIABLE_CODECS
        return not unlisted and (stream.get("audio_channels") or 0) <= self.max_audio_channels

    def reads(self, stream: Json) -> bool:
        """Whether the player opens the stream's own URL. That of a DASH format is its manifest."""
        return protocol(stream) in self.protocols and protocol(stream) != "dash"

    def can_join(self, stream: Json, *, is_live: bool) -> bool:
        """Whether the gateway can make something for this player of that track."""
        if not gateway_can_fetch(stream) or (is_live and protocol(stream) != "hls"):
            return False
        if self.player != "unity":
            return "hls" in self.protocols
        codecs = {video_codec(stream), audio_codec(stream)}
        is_mp4 = protocol(stream) == "http" and stream.get("ext") in ("mp4", "m4a")
        return is_mp4 and "http" in self.protocols and codecs <= {"h264", "aac", None}

    def rank_picture(self, stream: Json) -> tuple[int, ...]:
        """Higher is better."""
        preferred = self.prefer["codecs"]
        codec = video_codec(stream) or ("vp9" if stream.get("ext") == "webm" else "h264")
        # Extractors mark damaged and watermarked formats with a lower preference.
        is_intact = (stream.get("preference") or 0) >= -1
        is_sdr = stream.get("dynamic_range") in (None, "SDR")
        place = [*preferred, *VIDEO_CODECS, codec].index(codec)
        return is_intact, is_sdr, codec in preferred, height(stream), -place

    def rank_language(self, stream: Json) -> tuple[int, ...]:
        """The preferred language, then the original one."""
        stated = stream.get("language_preference")
        return self.speaks(stream), -1 if stated is None else stated

    def speaks(self, stream: Json) -> int:
        """2 for the preferred language, 1 for another form of it, and otherwise 0."""
        wanted = self.prefer["language"]
        spoken = (stream.get("language") or "").lower()
        return (
            (base_language(spoken) == base_language(wanted)) + (spoken == wanted) if wanted else 0
        )

    def rank_sound(self, stream: Json, picture: Json) -> tuple[int, ...]:
        return (
            *self.rank_language(stream),
            (stream.get("preference") or 0) >= -1,
            "-drc" not in stream["format_id"],
            # HLS seldom names the codec of its sound, which is then AAC.
            audio_codec(stream) in ("aac", None),
            protocol(stream) == protocol(picture),
            stream.get("manifest_url") == picture.get("manifest_url"),
            audio_codec(stream) == "opus",
        )


def base_language(tag: str) -> str:
    return tag.lower().partition("-")[0]
