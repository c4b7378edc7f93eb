"""The loopback server. Each resolver is shown a copy of a site of its own, so none affects another."""

import itertools
import mimetypes
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from media import COLOURS, Clip, folder_of

TYPES = {
    "m3u8": "application/vnd.apple.mpegurl",
    "mpd": "application/dash+xml",
    "ts": "video/mp2t",
    "m4s": "video/mp4",
}


@dataclass(frozen=True)
class Request:
    query: dict[str, str]
    headers: Message

    def header(self, name: str) -> str:
        return self.headers.get(name, "")


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    honours_ranges: bool = True

    def with_header(self, name: str, value: str) -> "Reply":
        return replace(self, headers={**self.headers, name: value})


Handler = Callable[[Request], Reply]
Guard = Callable[[Request], bool]


def typed(name: str, body: bytes | str) -> Reply:
    """A file, with the type that its name implies."""
    kind = TYPES.get(name.rpartition(".")[2]) or mimetypes.guess_type(name)[0]
    content = body.encode() if isinstance(body, str) else body
    return Reply(content, headers={"Content-Type": kind or "application/octet-stream"})


def html(body: str) -> Reply:
    return typed("page.html", f"<!doctype html><html><title>A page</title>{body}</html>")


def video_page(source: str) -> Reply:
    return html(f'<video src="{source}"></video>')


def redirect(location: str, status: int = 302) -> Reply:
    return Reply(status=status, headers={"Location": location})


def content_of(clip: Clip) -> Reply:
    name = clip.packaging.file_name
    return typed(name, (folder_of(clip) / name).read_bytes())


class Site:
    """One copy of a shape, under a path of its own."""

    def __init__(self, base: str) -> None:
        self.base = base
        self.handlers: dict[str, Handler] = {}
        self.visit = 0
        """How many times the viewer has asked for the link and played it."""
        self.rotates = False
        """Whether the link leads to another video on each visit."""
        self.opened_at = 0.0
        """When the viewer first asked, by `time.monotonic`."""
        self._folders = itertools.count()

    @property
    def colour(self) -> str:
        """The right video."""
        return COLOURS[self.visit if self.rotates else 0]

    def serve(self, path: str, reply: Reply | Handler, guard: Guard | None = None) -> str:
        """Returns the URL. A request that fails `guard` gets 403."""

        def handle(request: Request) -> Reply:
            if guard and not guard(request):
                return Reply(b"Forbidden", 403)
            return reply if isinstance(reply, Reply) else reply(request)

        self.handlers[path] = handle
        return self.base + path

    def host(self, clip: Clip, guard: Guard | None = None, guarded: str = "") -> str:
        """Serves a clip's files, with `guard` on those whose names end in `guarded`."""
        folder = f"media{next(self._folders)}/"
        for file in folder_of(clip).iterdir():
            reply = typed(file.name, file.read_bytes())
            self.serve(folder + file.name, reply, guard if file.name.endswith(guarded) else None)
        return self.base + folder + clip.packaging.file_name

    def rotating(self, clip: Clip) -> Callable[[], str]:
        """Serves the clip in each colour. The result gives the URL of this visit's."""
        self.rotates = True
        urls = [self.host(replace(clip, colour=colour)) for colour in COLOURS[:2]]
        return lambda: urls[self.visit]


class Origin(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.sites: dict[str, Site] = {}
        self._numbers = itertools.count()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def new_site(self) -> Site:
        name = f"site{next(self._numbers)}"
        self.sites[name] = Site(f"http://127.0.0.1:{self.server_port}/{name}/")
        return self.sites[name]


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Origin

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            # A client may leave once it has seen enough, and a shape raises this to hang up.
            self.close_connection = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        name, _, path = unquote(url.path)[1:].partition("/")
        site = self.server.sites.get(name)
        handler = site.handlers.get(path) if site else None
        request = Request(dict(parse_qsl(url.query)), self.headers)
        reply = _in_range(handler(request), request) if handler else Reply(b"Not found", 404)
        self.send_response(reply.status)
        for header in {**reply.headers, "Content-Length": str(len(reply.body))}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def _in_range(reply: Reply, request: Request) -> Reply:
    wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.header("Range"))
    if not (wanted and reply.status == 200 and reply.honours_ranges):
        return reply
    length = len(reply.body)
    first = int(wanted[1])
    last = min(int(wanted[2] or length), length - 1)
    if first > last:
        return Reply(status=416, headers={"Content-Range": f"bytes */{length}"})
    part = replace(reply, body=reply.body[first : last + 1], status=206)
    return part.with_header("Content-Range", f"bytes {first}-{last}/{length}")
