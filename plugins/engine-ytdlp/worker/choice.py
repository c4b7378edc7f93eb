"""Chooses among a video's formats, which yt-dlp lists from worst to best."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .channel import Json
from .formats import has_picture, has_sound, height, protocol, summary
from .refusal import Refusal
from .wishes import Wishes, base_language

# VRChat's selector, and others that ask only for the best within some bounds.
BEST_WITHIN = re.compile(
    r"(?:\((?:mp4/)?b(?:est)?\)|(?:mp4/)?b(?:est)?)(?P<bounds>(?:\[(?:height|width|protocol)[^]]*])*)"
)

BOUNDED = ("height", "width", "protocol")

Select = Callable[[list[Json]], Json | None]


@dataclass
class Choice:
    # The stream to give a player where there is no gateway.
    whole: Json | None = None
    # What is better, or all that there is, but needs a gateway: the picture, then any sound.
    tracks: list[Json] = field(default_factory=list)


class Chooser:
    """Raises a Refusal at once if the selector is not valid, so that no site is asked in vain."""

    def __init__(self, ydl: Any, wishes: Wishes) -> None:
        self._wishes = wishes
        best_within = BEST_WITHIN.fullmatch((wishes.selector or "best").replace(" ", ""))
        self._select = selector(ydl, wishes.selector or "b/bv*/ba")
        self._in_bounds = best_within and selector(ydl, f"b*{best_within['bounds']}")

    def choose(self, formats: list[Json], *, is_live: bool) -> Choice:
        offer = Offer(formats, self._wishes, is_live=is_live)
        choice = self._best(offer, self._in_bounds) if self._in_bounds else self._named(offer)
        if not choice.whole and self._wishes.takes_manifests:
            choice.whole = offer.manifest()
        return choice

    def _best(self, offer: "Offer", in_bounds: Select) -> Choice:
        """What yt-dlp would pick, unless something as tall or taller ranks higher."""
        wishes = self._wishes
        # Given only these fields, yt-dlp has no cause to test a format by downloading it.
        offer.keep_pictures(lambda it: bool(in_bounds([{key: it.get(key) for key in BOUNDED}])))
        offer.keep_preferred_height()
        wholes = offer.wholes()
        usual = self._select(wholes) or next(reversed(wholes), None)
        if usual and not has_picture(usual):
            return Choice(usual)

        rivals = [it for it in wholes if it["ext"] in ("mp4", "webm") and wishes.decodes(it)]
        rivals = [
            it for it in rivals if usual and wishes.rank_language(it) >= wishes.rank_language(usual)
        ]
        rival = best_of(rivals, wishes.rank_picture)
        whole = rival if rival and usual and offer.beats(rival, usual) else usual
        tracks = offer.with_sound(best_of(offer.pictures(), wishes.rank_picture))
        if (
            whole
            and tracks
            and not offer.beats(tracks[0], whole)
            and not offer.is_dub(whole, tracks[-1])
        ):
            return Choice(whole)
        return Choice(whole, tracks)

    def _named(self, offer: "Offer") -> Choice:
        """What the selector names, with sound added if it names only a picture."""
        picked = self._select(offer.nameable())
        if not picked:
            return Choice()
        main, *others = sorted(
            picked.get("requested_formats", [picked]), key=has_picture, reverse=True
        )
        if offer.is_complete(main) and self._wishes.reads(main):
            return Choice(main)
        wholes = offer.wholes()
        no_taller = [it for it in wholes if height(it) <= height(main)]
        whole = no_taller[-1] if no_taller else min(wholes, key=height, default=None)
        return Choice(whole, offer.with_sound(main, others))


class Offer:
    """The formats of one video, as far as they are within the request."""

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
            cap = max(preferred, min(map(height, self.pictures() + self.wholes()), default=0))
            self.keep_pictures(lambda it: height(it) <= cap or it is lowest_whole)

    def is_complete(self, stream: Json) -> bool:
        return has_sound(stream) or not self._has_sound

    def wholes(self) -> list[Json]:
        """The streams that play by themselves. The sound alone is no answer for a video."""
        wishes = self._wishes
        found = [it for it in self._formats if wishes.reads(it) and self.is_complete(it)]
        found = [it for it in found if has_picture(it) or not self._is_video]
        # A default list is only a guess, and yt-dlp alone would give these.
        found = [it for it in found if wishes.decodes(it)] or (
            found if wishes.has_default_limits else []
        )
        best_language = max(map(wishes.speaks, found), default=0)
        return [it for it in found if wishes.speaks(it) == best_language]

    def pictures(self) -> list[Json]:
        """The main tracks that only a gateway makes playable."""
        found = (it for it in self._joinable() if has_picture(it) or not self._is_video)
        return [it for it in found if not (self._wishes.reads(it) and self.is_complete(it))]

    def nameable(self) -> list[Json]:
        wishes = self._wishes
        found = (it for it in self._formats if wishes.reads(it) or self._can_join(it))
        found_list = [it for it in found if wishes.has_default_limits or wishes.decodes(it)]
        return found_list if any(map(has_picture, found_list)) or not self._is_video else []

    def with_sound(self, picture: Json | None, named: list[Json] | None = None) -> list[Json]:
        """Tracks with that picture, or none if they cannot be joined or would be silent."""
        if not picture or not self._can_join(picture):
            return []
        if self.is_complete(picture):
            return [picture]
        sounds = [
            it for it in named or self._joinable() if not has_picture(it) and self._can_join(it)
        ]
        sound = best_of(sounds, lambda it: self._wishes.rank_sound(it, picture))
        return [picture, sound] if sound else []

    def beats(self, stream: Json, other: Json) -> bool:
        if not height(other):  # Only yt-dlp's order tells how good that one is.
            return self._formats.index(stream) > self._formats.index(other) and bool(height(stream))
        ranks_higher = self._wishes.rank_picture(stream) > self._wishes.rank_picture(other)
        is_too_tall = height(other) > (self._wishes.prefer["max_height"] or height(other))
        return (
            height(stream) < height(other)
            if is_too_tall
            else ranks_higher and height(stream) >= height(other)
        )

    def is_dub(self, whole: Json, sound: Json) -> bool:
        """Whether `sound` is in another language than `whole`, and one that ranks higher."""
        if self._wishes.speaks(sound) > self._wishes.speaks(whole):
            return True
        languages = {base_language(it.get("language") or "") for it in (whole, sound)}
        ranks_higher = self._wishes.rank_language(sound) > self._wishes.rank_language(whole)
        return ranks_higher and len(languages - {""}) == 2

    def manifest(self) -> Json | None:
        """An HLS or DASH manifest whose player must find the tracks, and choose the height, itself."""
        for it in reversed(self._formats):
            url = it.get("manifest_url")
            kind = "hls" if protocol(it) == "hls" else "dash"
            if not url or kind not in self._wishes.protocols or not self._wishes.decodes(it):
                continue
            members = [other for other in self._formats if other.get("manifest_url") == url]
            sound = next(filter(self.is_complete, reversed(members)), None)
            if sound and (has_picture(it) or not self._is_video):
                heard = {key: sound.get(key) for key in ("acodec", "audio_channels")}
                unknown = dict.fromkeys(("filesize", "filesize_approx", "fragments"))
                name = "m3u8" if kind == "hls" else "http_dash_segments"
                return it | heard | unknown | {"url": url, "protocol": name}
        return None

    def _joinable(self) -> list[Json]:
        return [it for it in self._formats if self._can_join(it) and self._wishes.decodes(it)]


def selector(ydl: Any, text: str) -> Select:
    try:
        built = ydl.build_format_selector(text)
    except SyntaxError as error:
        raise Refusal("failed", f"The format selector is not valid. {error}") from error
    return lambda formats: next(iter(ydl._select_formats(formats, built)), None)


def best_of(formats: list[Json], rank: Callable[[Json], tuple[int, ...]]) -> Json | None:
    """Of equals, the one that yt-dlp thinks best."""
    return max(reversed(formats), key=rank, default=None)


def with_silence_marked(formats: list[Json]) -> list[Json]:
    """yt-dlp takes an HLS variant that names no codecs for whole, even beside a playlist of sound."""
    hls = [it for it in formats if protocol(it) == "hls" and it.get("acodec") is None]
    split = {it.get("manifest_url") for it in hls if not has_picture(it) and not it.get("tbr")}
    silent = [it for it in hls if has_picture(it) and it.get("manifest_url") in split - {None}]
    return [it | {"acodec": "none"} if it in silent else it for it in formats]


def why_no_whole(formats: list[Json], wishes: Wishes) -> Refusal:
    known = [it for it in formats if protocol(it) and (has_picture(it) or has_sound(it))]
    wanted = [it for it in known if has_picture(it)] or known
    offered = {protocol(it) for it in wanted}
    if offered and "http" not in offered and offered.isdisjoint(wishes.protocols):
        return Refusal("only_segmented")
    kinds = list(dict.fromkeys(map(summary, reversed(wanted))))
    return Refusal(
        "failed",
        "No single stream with sound suits the player's selector, height, protocols and codecs. "
        f"The site offers: {', '.join(kinds[:8]) or 'nothing over http, HLS or DASH'}.",
    )
