"""Gives each job a yt-dlp that is warm, but knows nothing of the jobs before it."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from yt_dlp.extractor.common import InfoExtractor

from .channel import Json
from .client import Client
from .guard import Guard

# What is slow to build and holds nothing of a job, but for the jar, which is refilled.
SHARED = ("cookiejar", "proxies", "_request_director", "_js_runtimes")

# YouTube's player scripts and what follows from them, each with the most entries to keep.
PLAYER_CACHES: dict[str, tuple[Json, int]] = {"_code_cache": ({}, 3), "_player_cache": ({}, 2000)}

# Some extractors keep tokens in their class. These are the attributes that each began with.
CLASS_ATTRIBUTES: dict[type, Json] = {}


class Template:
    """Holds the connections, the cookies and the list of extractors of one set of options."""

    def __init__(self, params: Json, guard: Guard, *, has_extractors: bool) -> None:
        self._params = params
        self._guard = guard
        self.ydl = Client(params, guard)
        if has_extractors:
            self.ydl.add_default_info_extractors()
        self._cookies = copy_of_cookies(self.ydl.cookiejar._cookies)

    def load_certificates(self) -> None:
        handler = self.ydl._request_director.handlers["Requests"]
        handler._get_instance(cookiejar=self.ydl.cookiejar, legacy_ssl_support=None)

    @contextlib.contextmanager
    def client(self, params: Json | None = None) -> Iterator[Client]:
        """A yt-dlp for one job. Those of `params` that concern the network have no effect."""
        self.ydl.cookiejar._cookies = copy_of_cookies(self._cookies)
        shared = {name: getattr(self.ydl, name) for name in SHARED if hasattr(self.ydl, name)}
        client = Client(params or self._params, self._guard, shared)
        client._ies = dict(self.ydl._ies)
        for extractor in self.ydl._ies_instances.values():
            client.add_info_extractor(type(extractor)())
        used: set[type] = set()
        client.extractor_hooks += [share_player_caches, lambda it: used.update(own_classes(it))]
        try:
            yield client
        finally:
            for extractor_class in used:
                restore(extractor_class)
            client.end_job()
            # A session of libcurl's can keep cookies outside the jar.
            if curl := self.ydl._request_director.handlers.get("CurlCFFI"):
                curl._clear_instances()

    def close(self) -> None:
        self.ydl._request_director.close()


def copy_of_cookies(by_domain: Json) -> Json:
    """A jar replaces a cookie and never changes it, so the cookies themselves can be shared."""
    return {
        domain: {path: dict(named) for path, named in by_path.items()}
        for domain, by_path in by_domain.items()
    }


def share_player_caches(extractor: Any) -> None:
    if extractor.ie_key() == "Youtube":
        for name, (cache, limit) in PLAYER_CACHES.items():
            while len(cache) > limit:
                del cache[next(iter(cache))]
            setattr(extractor, name, cache)


def own_classes(extractor: Any) -> list[type]:
    """The site's classes behind `extractor`, with their attributes noted before it first runs."""
    classes = [it for it in type(extractor).__mro__ if it not in InfoExtractor.__mro__]
    for it in classes:
        if it not in CLASS_ATTRIBUTES:
            CLASS_ATTRIBUTES[it] = {name: copy.copy(value) for name, value in data_of(it).items()}
    return classes


def restore(extractor_class: type) -> None:
    original = CLASS_ATTRIBUTES[extractor_class]
    for name in data_of(extractor_class).keys() - original.keys():
        delattr(extractor_class, name)
    for name, value in original.items():
        if vars(extractor_class).get(name) != value:
            setattr(extractor_class, name, copy.copy(value))


def data_of(extractor_class: type) -> Json:
    """Compiled patterns are kept in tuples, so they are not among these and last."""
    return {
        name: value
        for name, value in vars(extractor_class).items()
        if isinstance(value, str | bytes | int | float | dict | list | set | None)
        and not name.startswith("__")
    }
