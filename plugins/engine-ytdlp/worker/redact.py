"""Makes yt-dlp's messages fit to cross the network."""

import os
import re
import urllib.parse
from collections.abc import Iterable

from .channel import Json

HIDDEN = "(hidden)"
MAX_LENGTH = 600
# Shorter values, such as `web` or `1`, occur in ordinary text.
SHORTEST_TOKEN = 12

URL_OR_PATH = re.compile(
    r"""
      (?P<help>https://github\.com/yt-dlp/[\w/\#.-]*)
    | (?P<scheme>\b(?:http|ws)s?://) (?:[^\s/]*@)? (?P<host>[^\s/?\#'"]*) [^\s'"]*
    | (?P<quote>['"]) (?:[A-Za-z]:[\\/]|~?/|\\\\) .*? (?P=quote)
    | (?<![\w/]) (?:file:|[A-Za-z]:[\\/]|~?/|\\\\) [^\s'"]+
    """,
    re.VERBOSE,
)
# yt-dlp starts a message with the extractor's name and the video's id, which it takes from the URL.
VIDEO_ID = re.compile(r"(\[[\w:.+-]+\] )(?![A-Z][a-z]+: )\S+: ")
ORDINARY_WORD = re.compile(r".{0,3}|[A-Z]?[a-z]{1,11}")
NOISE = re.compile(r"^ERROR: |; please report this issue on .*| \(caused by .*", re.DOTALL)


def secrets_in(params: Json, proxies: Iterable[str]) -> set[str]:
    """What yt-dlp's options hold that a client must not see."""
    found = [value for key, value in params.items() if re.search("password|username|twof", key)]
    for proxy in proxies:
        parts = urllib.parse.urlsplit(proxy if "://" in proxy else f"//{proxy}")
        found += [proxy, parts.hostname, parts.username, parts.password]
        found.append(urllib.parse.unquote(parts.password or ""))
    tokens = [os.path.expanduser("~"), *(params.get("http_headers") or {}).values()]
    for arguments in (params.get("extractor_args") or {}).values():
        tokens += [value for values in arguments.values() for value in values]
    found += [token for token in tokens if len(token) >= SHORTEST_TOKEN]
    return {it for it in found if it and isinstance(it, str)}


def secrets_of_url(url: str) -> set[str]:
    """The pieces of `url` that may be tokens, which extractors quote apart from the rest."""
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError:
        return set()
    pieces = re.split(r"[/?&=;#]", "/".join(parts[2:]))
    pieces += [piece.rpartition(".")[0] for piece in pieces]
    found = {it for it in pieces if not ORDINARY_WORD.fullmatch(it)}
    found |= {it for it in (parts.username, parts.password) if it}
    return found | set(map(urllib.parse.unquote, found))


def redact(message: str, secrets: Iterable[str], video_ids: Iterable[str]) -> str:
    for video_id in video_ids:
        message = message.replace(f"] {video_id}: ", f"] {HIDDEN}: ")
    message = VIDEO_ID.sub(r"\1", NOISE.sub("", message[: MAX_LENGTH * 10]))
    message = URL_OR_PATH.sub(shorten, message)
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, HIDDEN)
    return " ".join(message.split())[:MAX_LENGTH]


def shorten(match: re.Match[str]) -> str:
    return match["help"] or (match["scheme"] + match["host"] if match["scheme"] else HIDDEN)
