"""Chooses among a video's formats."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .channel import Json
from .formats import has_picture, has_sound, height, protocol, summary
from .offer import Offer
from .refusal import Refusal
from .wishes import Wishes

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

    def _best(self, offer: Offer, in_bounds: Select) -> Choice:
        """What yt-dlp would pick, unless something as tall or taller ranks higher."""
        # Given only these fields, yt-dlp has no cause to test a format by downloading it.
        offer.keep_pictures(lambda it: bool(in_bounds([{key: it.get(key) for key in BOUNDED}])))
        offer.keep_preferred_height()
        wholes = offer.wholes()
        usual = self._select(wholes) or next(reversed(wholes), None)
        if usual and not has_picture(usual):
            return Choice(usual)

        whole = usual and offer.best_in_place_of(usual)
        tracks = offer.with_sound(offer.best_picture())
        if not whole or not tracks:
            return Choice(whole, tracks)
        is_gain = offer.beats(tracks[0], whole) or offer.is_dub(whole, tracks[-1])
        return Choice(whole, tracks if is_gain else [])

    def _named(self, offer: Offer) -> Choice:
        """What the selector names, with sound added if it names only a picture."""
        picked = self._select(offer.nameable())
        if not picked:
            return Choice()
        main, *others = sorted(
            picked.get("requested_formats", [picked]), key=has_picture, reverse=True
        )
        if offer.plays_alone(main):
            return Choice(main)
        wholes = offer.wholes()
        no_taller = [it for it in wholes if height(it) <= height(main)]
        whole = no_taller[-1] if no_taller else min(wholes, key=height, default=None)
        return Choice(whole, offer.with_sound(main, others))


def selector(ydl: Any, text: str) -> Select:
    try:
        built = ydl.build_format_selector(text)
    except SyntaxError as error:
        raise Refusal("failed", f"The format selector is not valid. {error}") from error
    return lambda formats: next(iter(ydl._select_formats(formats, built)), None)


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
