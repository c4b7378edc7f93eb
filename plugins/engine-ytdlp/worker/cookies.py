"""The cookies that the user has configured."""

import io
import json
import os
import time
from pathlib import Path

from yt_dlp.utils import expand_path

from .channel import Json

FIELDS = 7
BROWSER_SECONDS = 600


def file_in(params: Json) -> str | None:
    return expand_path(params["cookiefile"]) if params["cookiefile"] else None


def version_of(params: Json) -> str:
    """Changes when the cookies may have changed, and is the same in every worker."""
    file = file_in(params)
    saved = file and os.stat(file).st_mtime_ns
    period = params["cookiesfrombrowser"] and time.time() // BROWSER_SECONDS
    return f"{saved} {period}"


def copy_of(path: str) -> io.StringIO:
    """The file in memory, since yt-dlp rewrites any file that it is given."""
    data = Path(path).read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if text.lstrip().startswith(("[", "{")):
        raise ValueError(f"{path} is JSON; export the cookies in the Netscape format")
    lines = [line for line in map(tidy, text.splitlines()) if line]
    return io.StringIO("\n".join(["# Netscape HTTP Cookie File", *lines, ""]))


def tidy(line: str) -> str | None:
    """Mends what editors do to a line. yt-dlp would print a broken one, value and all."""
    line = line.strip().removeprefix("#HttpOnly_")
    fields = line.split("\t") if "\t" in line else line.split(maxsplit=FIELDS - 1)
    if len(fields) == FIELDS - 1:
        fields.append("")
    if line.startswith("#") or len(fields) != FIELDS or fields[4].strip("0123456789."):
        return None
    # Python refuses the whole file, quoting the line, if the dot and the flag disagree.
    has_subdomains = fields[0].startswith(".") or fields[1].upper() == "TRUE"
    domain = ("." if has_subdomains else "") + fields[0].lstrip(".")
    return "\t".join([domain, str(has_subdomains).upper(), *fields[2:]])
