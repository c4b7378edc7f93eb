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
NOISE = re.compile(r"^ERROR: |; please report this issue on .*| \(caused by .*", re.DOTALL)


def secrets_in(params: Json, proxies: Iterable[str]) -> list[str]:
    """What yt-dlp's options hold that a client must not see, longest first."""
    found = [value for key, value in params.items() if re.search("password|username|twof", key)]
    for proxy in proxies:
        parts = urllib.parse.urlsplit(proxy if "://" in proxy else f"//{proxy}")
        found += [proxy, parts.hostname, parts.username, parts.password]
        found.append(urllib.parse.unquote(parts.password or ""))
    tokens = [os.path.expanduser("~"), *(params.get("http_headers") or {}).values()]
    for arguments in (params.get("extractor_args") or {}).values():
        tokens += [value for values in arguments.values() for value in values]
    found += [token for token in tokens if len(token) >= SHORTEST_TOKEN]
    return sorted({it for it in found if it and isinstance(it, str)}, key=len, reverse=True)


def redact(message: str, secrets: Iterable[str]) -> str:
    message = URL_OR_PATH.sub(shorten, NOISE.sub("", message[: MAX_LENGTH * 10]))
    for secret in secrets:
        message = message.replace(secret, HIDDEN)
    return " ".join(message.split())[:MAX_LENGTH]


def shorten(match: re.Match[str]) -> str:
    return match["help"] or (match["scheme"] + match["host"] if match["scheme"] else HIDDEN)
