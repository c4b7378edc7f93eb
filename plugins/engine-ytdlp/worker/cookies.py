"""Reads a cookie file into memory, since yt-dlp rewrites any file that it is given."""

import io
from pathlib import Path

FIELDS = 7


def copy_of(path: str) -> io.StringIO:
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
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
