"""One named config, and the yt-dlp that is kept warm for it."""

import contextlib
import functools
import os
import shlex
import urllib.parse
from typing import Any

import yt_dlp

from . import cookies
from .channel import Channel, Json
from .dump import dump
from .extraction import Extraction
from .guard import Guard
from .log import Log
from .redact import secrets_in
from .refusal import Refusal, refusal_for
from .template import Template
from .trail import Trail

# A job that needs no network.
TRIAL_VIDEO = "http://trial.invalid/a.mp4"
TRIAL_REQUEST: Json = {
    "url": "data:text/html,"
    + urllib.parse.quote(f"<html><video src='{TRIAL_VIDEO}'></video></html>"),
    "formats": [],
    "wishes": {
        "player": "avpro",
        "selector": None,
        "max_height": None,
        "protocols": ["http"],
        "codecs": [],
        "max_audio_channels": 2,
        "has_default_limits": False,
        "takes_manifests": False,
        "prefer": {"codecs": [], "language": None, "max_height": None},
    },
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
    "allow_unplayable_formats": False,
    "warn_when_outdated": False,
    "color": "never",
    # The choice is made afterwards, in choice.py.
    "format": lambda context: context["formats"][-1:],
}
LIKE_A_PLAYER: Json = {"cookiefile": None, "cookiesfrombrowser": None, "http_headers": {}}

SIDE_REQUEST_REFUSED = (
    "A request to a private address was refused. "
    "If it is for a helper of yours, list its host in policy.allowed_private_hosts."
)


class Session:
    def __init__(self, config: Json, cache: str, channel: Channel, guard: Guard) -> None:
        self._config = config
        self._cache = cache
        self._channel = channel
        self._guard = guard
        self._log = Log()
        self._arguments: list[str] = []
        self._params: Json = {}
        self._templates: list[Template] = []
        self._cookie_version = ""
        self._proxies: list[str] = []
        self.has_passed_trial = False

    @property
    def ydl(self) -> Any:
        """A yt-dlp with the config's options, or None if they cannot be used."""
        return self._templates[0].ydl if self._templates else None

    def warm_up(self) -> str | None:
        """Compiles every extractor's patterns and loads the TLS roots. Returns what is wrong, if anything."""
        try:
            self._prepare()
        except (Exception, SystemExit) as error:
            cause = str(error).strip().rpartition("\n")[2].rpartition("error: ")[2].rstrip(".")
            return f"The yt-dlp config `{self._config['name']}` cannot be used: {cause}. Mend [plugins.ytdlp]."
        # Neither step is needed for a job to work, and extra arguments can defeat the first.
        with contextlib.suppress(Exception):
            found = self._extraction(TRIAL_REQUEST).run(may_probe=False)["result"]["found"]
            self.has_passed_trial = found["whole"]["Ok"]["url"] == TRIAL_VIDEO
        for template in self._templates:
            with contextlib.suppress(Exception):
                template.load_certificates()
        return None

    def resolve(self, request: Json) -> Json:
        """Takes a `Request` of src/request.rs, and gives a `Reply` of src/reply.rs."""
        self._log.begin(set())
        try:
            reply = self._answer(request)
        except Exception as error:
            reply = {"result": self._log.refused(refusal_for(error))}
        if self._guard.has_refused and reply["result"] != {"refused": {"address_refused": None}}:
            self._log.urge(SIDE_REQUEST_REFUSED)
        return reply | {"warnings": self._log.warnings()}

    def _answer(self, request: Json) -> Json:
        self._guard.begin([])
        try:
            self._prepare()
        except (Exception, SystemExit):
            # The cause would name local files.
            message = "yt-dlp's arguments or cookies cannot be used. Run `meshdog doctor`."
            raise Refusal("failed", message) from None
        self._guard.begin(self._proxies)
        self._log.begin(secrets_in(self._params, self._proxies))
        self._log.visit(request["url"], None)
        if request["dump_json"] is None:
            return self._extraction(request).run()
        text = dump(request["url"], request["dump_json"], self._arguments, self._templates[0])
        return {"result": {"json": text}}

    def _extraction(self, request: Json) -> Extraction:
        template, bare = self._templates
        new_trail = functools.partial(Trail, self._cookie_version, self._recall, self._log)
        return Extraction(request, template, bare, self._log, new_trail)

    def _recall(self, key: str) -> Any:
        return self._channel.ask({"recall": key})

    def _prepare(self) -> None:
        """Builds yt-dlp, and builds it again when the user's cookies may have changed."""
        self._params = self._params or self._parse_arguments()
        version = cookies.version_of(self._params)
        if version == self._cookie_version:
            return
        file = cookies.file_in(self._params)
        in_memory = {"cookiefile": file and cookies.copy_of(file)}
        template = Template(self._params | in_memory, self._guard, has_extractors=True)
        bare = Template(self._params | LIKE_A_PLAYER, self._guard, has_extractors=False)
        for outdated in self._templates:
            outdated.close()
        self._templates = [template, bare]
        self._cookie_version = version
        self._proxies = proxies_of(template.ydl)
        for problem in self._cookie_problems(file):
            self._channel.send({"problem": problem})

    def _cookie_problems(self, file: str | None) -> list[str]:
        problems = [it["text"] for it in self._log.warnings() if it["is_urgent"]]
        if all(cookie.is_expired() for cookie in self.ydl.cookiejar):
            if file:
                problems.append(
                    f"{file} holds no valid cookies. Export them in the Netscape format."
                )
            if self._params["cookiesfrombrowser"]:
                problems.append(
                    "`cookies_from_browser` gives no cookies. Check the browser and profile."
                )
        return problems

    def _parse_arguments(self) -> Json:
        self._arguments = [f"--cache-dir={self._cache}"]
        for given in self._config["arguments"]:
            # A whole command line in one string is split as a shell would.
            is_line = len(given) == 1 and " " in given[0].partition("=")[0]
            self._arguments += shlex.split(given[0], posix=os.name != "nt") if is_line else given
        parsed = yt_dlp.parse_options(["--ignore-config", *self._arguments])
        if parsed.urls:
            raise ValueError("`args` holds a value that belongs to no option")
        return dict(parsed.ydl_opts) | FIXED | {"logger": self._log}


def proxies_of(ydl: Any) -> list[str]:
    by_scheme = ydl.proxies | {"geo": ydl.params["geo_verification_proxy"]}
    urls = (
        url for scheme, url in by_scheme.items() if scheme != "no" and url and url != "__noproxy__"
    )
    return [url if "://" in url else f"http://{url}" for url in urls]
