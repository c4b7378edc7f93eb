"""One named config, and the yt-dlp that is kept warm for it."""

import contextlib
import os
import shlex
import time
import urllib.parse
from typing import Any

import yt_dlp
from yt_dlp.utils import UnsupportedError, expand_path

from . import cookies, formats, playback
from .channel import Channel, Json, Refusal
from .client import Client
from .guard import Guard
from .redact import redact, secrets_in

MAX_WARNINGS = 20
BROWSER_COOKIE_SECONDS = 600

# A job that needs no network.
TRIAL_VIDEO = "http://trial.invalid/a.mp4"
TRIAL_JOB: Json = {
    "url": "data:text/html,"
    + urllib.parse.quote(f"<html><video src='{TRIAL_VIDEO}'></video></html>"),
    "selector": None,
    "max_height": None,
    "protocols": ["http"],
    "codecs": [],
    "max_audio_channels": 2,
}

# Whatever the extra arguments say, a job yields one video and has no side effects.
FIXED = {
    "noplaylist": True,
    "playlist_items": "1",
    "lazy_playlist": True,
    "extract_flat": False,
    "ignoreerrors": False,
    "simulate": True,
    "postprocessors": [],
    "download_archive": None,
    "wait_for_video": None,
    "enable_file_urls": False,
    "color": "never",
    # The choice is made afterwards, in formats.py.
    "format": lambda context: context["formats"][-1:],
}


class Session:
    def __init__(self, config: Json, cache: str, channel: Channel, guard: Guard) -> None:
        self._config = config
        self._cache = cache
        self._channel = channel
        self._guard = guard
        self._params: Json = {}
        self._ydl: Any = None
        self._bare: Any = None
        self._cookie_version: object = None
        self._proxies: list[str] = []
        self._secrets: list[str] = []
        self._warnings_left = 0
        self.has_passed_trial = False

    def warm_up(self) -> str | None:
        """Compiles every extractor's patterns and loads the TLS roots. Returns what is wrong, if anything."""
        try:
            self._prepare()
        except (Exception, SystemExit) as error:
            cause = str(error).strip().rpartition("\n")[2].rpartition("error: ")[2].rstrip(".")
            return f"The yt-dlp config `{self._config['name']}` cannot be used: {cause}. Mend [plugins.ytdlp]."
        # Neither step is needed for a job to work, and extra arguments can defeat the first.
        with contextlib.suppress(Exception):
            self.has_passed_trial = self._extract(TRIAL_JOB)["url"] == TRIAL_VIDEO
        for ydl in (self._ydl, self._bare):
            with contextlib.suppress(Exception):
                handler = ydl._request_director.handlers["Requests"]
                handler._get_instance(cookiejar=ydl.cookiejar, legacy_ssl_support=None)
        return None

    def js_runtime(self) -> str | None:
        runtimes = getattr(self._ydl, "_js_runtimes", {}).values()
        usable = (it.info for it in runtimes if it and it.info and it.info.supported)
        return next((f"{info.name} {info.version}" for info in usable), None)

    def resolve(self, job: Json) -> Json:
        try:
            self._prepare()
        except (Exception, SystemExit):
            # The cause would name local files.
            return {"failed": "yt-dlp's arguments or cookies cannot be used. Run `meshdog doctor`."}
        self._guard.begin(self._proxies)
        self._warnings_left = MAX_WARNINGS
        try:
            return {"resolved": self._find(job)}
        except Exception as error:
            return self._verdict(error)
        finally:
            self._warnings_left = 0
            self._ydl.close_responses()
            self._bare.close_responses()

    def _extract(self, job: Json) -> Json:
        try:
            selector = self._ydl.build_format_selector(job["selector"] or "b/bv*/ba")
        except SyntaxError as error:
            raise Refusal("failed", f"The format selector is not valid. {error}") from error

        def select(candidates: list[Json]) -> Json | None:
            return next(iter(self._ydl._select_formats(candidates, selector)), None)

        info = self._ydl.extract_info(job["url"], download=False)
        while info and "entries" in info:
            info = next(iter(info["entries"] or []), None)
        if not info:
            raise Refusal("failed", "The link holds no video.")
        stream = formats.choose(info.get("formats") or [info], job, select)
        return stream | {"is_live": bool(info.get("is_live"))}

    def _find(self, job: Json) -> Json:
        stream = self._extract(job)
        self._guard.has_refused = False
        needed = playback.missing_headers(stream, ydl=self._ydl, bare=self._bare)
        if self._guard.has_refused:
            raise Refusal("address_refused")
        if needed:
            raise Refusal("headers_required", ", ".join(needed))
        if not formats.has_sound(stream):
            self.warning("No format that the player can read has sound.")
        if not formats.is_low_enough(stream.get("tallest", 0), job):
            self.warning("Only the whole playlist has sound, so the player chooses the height.")
        return formats.describe(stream)

    def _verdict(self, error: Exception) -> Json:
        cause = (getattr(error, "exc_info", None) or (None, error))[1]
        if self._guard.has_refused:
            return {"address_refused": None}
        if isinstance(cause, Refusal):
            return {kind: it and redact(it, self._secrets) for kind, it in cause.verdict.items()}
        if isinstance(cause, UnsupportedError) or "No suitable extractor" in str(error):
            return {"unsupported": None}
        return {"failed": redact(str(error) or type(error).__name__, self._secrets)}

    def _prepare(self) -> None:
        """Builds yt-dlp, and builds it again when the user's cookies may have changed."""
        self._params = self._params or self._parse_arguments()
        file = self._params["cookiefile"] and expand_path(self._params["cookiefile"])
        version = (
            file and os.stat(file).st_mtime_ns,
            self._params["cookiesfrombrowser"] and time.monotonic() // BROWSER_COOKIE_SECONDS,
        )
        if version == self._cookie_version:
            return
        in_memory = {"cookiefile": file and cookies.copy_of(file)}
        ydl = Client(self._params | in_memory, self._guard, extractors=True)
        ydl.cookiejar  # noqa: B018 (reading it loads the cookies)
        nothing_extra: Json = {"cookiefile": None, "cookiesfrombrowser": None, "http_headers": {}}
        bare = Client(self._params | nothing_extra, self._guard, extractors=False)
        self._ydl, self._bare, self._cookie_version = ydl, bare, version

        proxies = ydl.proxies | {"geo": self._params["geo_verification_proxy"]}
        self._proxies = [
            url
            for scheme, url in proxies.items()
            if scheme != "no" and url and url != "__noproxy__"
        ]
        self._secrets = secrets_in(self._params, self._proxies)

    def _parse_arguments(self) -> Json:
        arguments = ["--ignore-config", f"--cache-dir={self._cache}"]
        for given in self._config["arguments"]:
            # A whole command line in one string is split as a shell would.
            is_line = len(given) == 1 and " " in given[0].partition("=")[0]
            arguments += shlex.split(given[0], posix=os.name != "nt") if is_line else given
        parsed = yt_dlp.parse_options(arguments)
        if parsed.urls:
            raise ValueError("`args` holds a value that belongs to no option")
        return dict(parsed.ydl_opts) | FIXED | {"logger": self}

    # The rest is yt-dlp's logger.

    def warning(self, message: str) -> None:
        if self._warnings_left:
            self._warnings_left -= 1
            self._channel.send({"warning": redact(message, self._secrets)})

    def debug(self, message: str) -> None:
        """Progress lines are of no use to a player."""

    def error(self, message: str) -> None:
        """Errors are raised as well."""
