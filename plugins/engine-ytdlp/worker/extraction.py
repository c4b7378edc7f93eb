"""One job that asks for a stream."""

from collections.abc import Callable

from . import describe
from .channel import Json
from .choice import Choice, Chooser, why_no_whole
from .client import Client
from .formats import gateway_can_fetch, has_sound
from .log import Log
from .probe import Access, Probe
from .refusal import Refusal, is_lasting, refusal_for
from .template import Template
from .trail import Remembered, Trail
from .wishes import Wishes


class Extraction:
    """`request` is `Request` in src/request.rs. `new_trail` makes a trail for each try."""

    def __init__(
        self,
        request: Json,
        template: Template,
        bare: Template,
        log: Log,
        new_trail: Callable[[], Trail],
    ) -> None:
        self._request = request
        self._wishes = Wishes(**request["wishes"])
        self._template = template
        self._bare = bare
        self._log = log
        self._new_trail = new_trail

    def run(self, *, may_probe: bool = True) -> Json:
        """The fields of `Reply` in src/reply.rs, but for the warnings."""
        trail = self._new_trail()
        with self._template.client() as ydl:
            ydl.extractor_hooks.append(trail.follow)
            chooser = Chooser(ydl, self._wishes)
            try:
                video = first_video(ydl.extract_info(self._request["url"], download=False))
            except Remembered as remembered:
                is_fixed_link = trail.is_fixed_link(remembered.video_id)
                return {"result": "remembered", "is_fixed_link": is_fixed_link}
            except Exception as error:
                key = trail.key if is_lasting(error) else None
                return {"result": self._log.refused(refusal_for(error)), "key": key}
            choice = self._choose(chooser, video)
            access = self._probe(ydl, choice, trail) if may_probe else Access()
            found = self._describe(ydl, video, choice, access) | {"is_generic": trail.is_generic}
        if access.is_spent:
            return {"result": self.run(may_probe=False)["result"]}
        return {
            "result": {"found": found},
            "key": trail.key_of(video["id"]),
            "is_fixed_link": trail.is_fixed_link(video["id"]),
        }

    def _choose(self, chooser: Chooser, video: Json) -> Choice:
        if pins := self._request["formats"]:
            offered = {it["format_id"]: it for it in formats_of(video) if gateway_can_fetch(it)}
            if not offered.keys() >= set(pins):
                raise Refusal("failed", "The site no longer offers the format that was playing.")
            return Choice(tracks=[offered[pin] for pin in pins])
        choice = chooser.choose(formats_of(video), is_live=bool(video.get("is_live")))
        if choice.whole and not has_sound(choice.whole):
            self._log.warning("The site offers no sound for this video.")
        return choice

    def _probe(self, ydl: Client, choice: Choice, trail: Trail) -> Access:
        if not choice.whole:
            return Access()
        with self._bare.client() as bare:
            probe = Probe(ydl, bare, self._wishes.player, is_thorough=self._request["has_failed"])
            return probe.check(choice.whole, is_generic=trail.is_generic)

    def _describe(self, ydl: Client, video: Json, choice: Choice, access: Access) -> Json:
        urls = [it["url"] for it in (*choice.tracks, choice.whole) if it]
        if choice.whole:
            whole = {"Ok": describe.stream(choice.whole)}
        else:
            refusal = why_no_whole(formats_of(video), self._wishes)
            if not urls:
                raise refusal
            whole = {"Err": refusal.describe()}
        return {
            "extractor": video["extractor_key"],
            "id": video["id"],
            "title": describe.title(video),
            "is_live": bool(video.get("is_live")),
            "whole": whole,
            "needed_headers": access.needed_headers,
            "is_doubtful": access.is_doubtful,
            "tracks": list(map(describe.stream, choice.tracks)),
            "cookies": describe.cookies(ydl, urls),
            **describe.route(ydl, urls[0]),
        }


def first_video(info: Json | None) -> Json:
    while info and "entries" in info:
        info = next(iter(info["entries"] or []), None)
    if not info:
        raise Refusal("failed", "The link holds no video.")
    return info


def formats_of(video: Json) -> list[Json]:
    return list(video.get("formats") or [video])
