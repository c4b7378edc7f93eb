"""The formats of one video, which yt-dlp lists from worst to best."""

import functools
from collections.abc import Callable

from .channel import Json
from .formats import has_picture, has_sound, height, protocol
from .wishes import Wishes, base_language


class Offer:
    """The formats that are within the request."""

    def __init__(self, formats: list[Json], wishes: Wishes, *, is_live: bool) -> None:
        self._wishes = wishes
        self._is_video = any(map(has_picture, formats))
        self._has_sound = any(map(has_sound, formats))
        self._can_join = functools.partial(wishes.can_join, is_live=is_live)
        media = (it for it in with_silence_marked(formats) if has_picture(it) or has_sound(it))
        self._formats = [it for it in media if protocol(it) and wishes.is_low_enough(it)]

    def keep_pictures(self, is_wanted: Callable[[Json], bool]) -> None:
        self._formats = [it for it in self._formats if not has_picture(it) or is_wanted(it)]

    def keep_preferred_height(self) -> None:
        """Where every stream is taller than the user prefers, the lowest is kept."""
        if preferred := self._wishes.prefer["max_height"]:
            lowest_whole = min(self.wholes(), key=height, default=None)
            cap = max(preferred, min(map(height, self._pictures() + self.wholes()), default=0))
            self.keep_pictures(lambda it: height(it) <= cap or it is lowest_whole)

    def _is_complete(self, stream: Json) -> bool:
        return has_sound(stream) or not self._has_sound

    def plays_alone(self, stream: Json) -> bool:
        return self._wishes.reads(stream) and self._is_complete(stream)

    def wholes(self) -> list[Json]:
        """The streams that play by themselves, in the preferred language if there are such."""
        wishes = self._wishes
        found = [it for it in self._formats if self._is_main(it) and self.plays_alone(it)]
        decoded = list(filter(wishes.decodes, found))
        if wishes.has_default_limits:
            # Such a list is only a guess, so it must cost no height that yt-dlp alone would give.
            tallest = max(map(height, decoded), default=-1)
            found = [it for it in found if wishes.decodes(it) or height(it) > tallest]
        else:
            found = decoded
        best_language = max(map(wishes.speaks, found), default=0)
        return [it for it in found if wishes.speaks(it) == best_language]

    def _pictures(self) -> list[Json]:
        """The main tracks that only a gateway makes playable."""
        return [it for it in self._joinable() if self._is_main(it) and not self.plays_alone(it)]

    def best_picture(self) -> Json | None:
        """Of equals, a file, since its index lets the gateway start soonest."""
        rank = self._wishes.rank_picture
        return best_of(self._pictures(), lambda it: (*rank(it), protocol(it) == "http"))

    def nameable(self) -> list[Json]:
        """What a selector that names formats may pick from. It knows better than a default list."""
        wishes = self._wishes
        found = [it for it in self._formats if wishes.reads(it) or self._can_join(it)]
        found = [it for it in found if wishes.has_default_limits or wishes.decodes(it)]
        return found if any(map(self._is_main, found)) else []

    def with_sound(self, picture: Json | None, named: list[Json] | None = None) -> list[Json]:
        """Tracks with that picture, or none if they cannot be joined or would be silent."""
        if not picture or not self._can_join(picture):
            return []
        if self._is_complete(picture):
            return [picture]
        sounds = [
            it for it in named or self._joinable() if not has_picture(it) and self._can_join(it)
        ]
        sound = best_of(sounds, lambda it: self._wishes.rank_sound(it, picture))
        return [picture, sound] if sound else []

    def best_in_place_of(self, usual: Json) -> Json:
        """yt-dlp's pick among the whole streams, or one that beats it and plays as surely."""
        wishes = self._wishes
        rivals = [
            it
            for it in self.wholes()
            if it["ext"] in ("mp4", "webm")
            and wishes.rank_language(it) >= wishes.rank_language(usual)
        ]
        rival = best_of(rivals, wishes.rank_picture)
        return rival if rival and self.beats(rival, usual) else usual

    def beats(self, stream: Json, other: Json) -> bool:
        """A lower picture never does, unless the other is taller than the user prefers."""
        if not height(other):  # Only yt-dlp's order tells how good that one is.
            is_later = self._formats.index(stream) > self._formats.index(other)
            return is_later and bool(height(stream))
        if height(other) > (self._wishes.prefer["max_height"] or height(other)):
            return height(stream) < height(other)
        ranks_higher = self._wishes.rank_picture(stream) > self._wishes.rank_picture(other)
        return ranks_higher and height(stream) >= height(other)

    def is_dub(self, whole: Json, sound: Json) -> bool:
        """Whether `sound` is in another language than `whole`, and one that ranks higher."""
        if self._wishes.speaks(sound) > self._wishes.speaks(whole):
            return True
        languages = {base_language(it.get("language") or "") for it in (whole, sound)}
        ranks_higher = self._wishes.rank_language(sound) > self._wishes.rank_language(whole)
        return ranks_higher and len(languages - {""}) == 2

    def manifest(self) -> Json | None:
        """An HLS or DASH manifest whose player must find the tracks, and choose the height, itself."""
        members = [
            it for it in self._formats if it.get("manifest_url") and self._wishes.decodes(it)
        ]
        sounds = {it["manifest_url"]: it for it in members if self._is_complete(it)}
        for it in reversed(members):
            is_hls = protocol(it) == "hls"
            is_read = ("hls" if is_hls else "dash") in self._wishes.protocols
            sound = sounds.get(it["manifest_url"])
            if is_read and sound and self._is_main(it):
                heard = {key: sound.get(key) for key in ("acodec", "audio_channels")}
                unknown = dict.fromkeys(("filesize", "filesize_approx", "fragments"))
                name = "m3u8" if is_hls else "http_dash_segments"
                return it | heard | unknown | {"url": it["manifest_url"], "protocol": name}
        return None

    def _is_main(self, stream: Json) -> bool:
        """The sound alone is no answer for a video."""
        return has_picture(stream) or not self._is_video

    def _joinable(self) -> list[Json]:
        return [it for it in self._formats if self._can_join(it) and self._wishes.decodes(it)]


def best_of(formats: list[Json], rank: Callable[[Json], tuple[int, ...]]) -> Json | None:
    """Of equals, the one that yt-dlp thinks best."""
    return max(reversed(formats), key=rank, default=None)


def with_silence_marked(formats: list[Json]) -> list[Json]:
    """yt-dlp takes an HLS variant that names no codecs for whole, even beside a playlist of sound."""

    def manifest_of_unnamed(stream: Json) -> str | None:
        is_unnamed = protocol(stream) == "hls" and stream.get("acodec") is None
        return stream.get("manifest_url") if is_unnamed else None

    # Unlike a variant that is only sound, such a playlist has no bit rate.
    renditions = (it for it in formats if not has_picture(it) and not it.get("tbr"))
    split = set(map(manifest_of_unnamed, renditions)) - {None}
    return [
        it | {"acodec": "none"} if has_picture(it) and manifest_of_unnamed(it) in split else it
        for it in formats
    ]
