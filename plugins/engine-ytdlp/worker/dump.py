"""Answers a caller that wants what `yt-dlp -J` prints."""

import functools
import json
import os
import re
import sys
from pathlib import Path

import yt_dlp
from yt_dlp.utils import get_executable_path, get_system_config_dirs, get_user_config_dirs

from .channel import Json
from .refusal import Refusal
from .template import Template

# With the rest of its message, the answer must fit in 4 MiB.
MAX_JSON_BYTES = (4 << 20) - (64 << 10)

# What the user's own config files may set: options that shape the JSON and are honoured here, and
# options that matter only to a download. These are yt-dlp's names for them after parsing.
HONOURED = re.compile(
    r"""format(?:_sort\w*)? | prefer_free_formats | allow_multiple_\w+ | merge_output_format | final_ext
    | \w*subtitles\w* | writeautomaticsub | noplaylist | playlist_items | extract_flat | ignoreerrors
    | outtmpl\w* | paths | \w+filenames | trim_file_name | quiet | no_warnings | noprogress | color
    | write(?:thumbnail|description|infojson) | updatetime | overwrites | continuedl | nopart | keepvideo
    | \w*retries | \w*ratelimit | concurrent_fragment_downloads | external_downloader\w* | consoletitle
    | postprocessor_args | postprocessors | warn_when_outdated | _\w*warnings""",
    re.VERBOSE,
)
AFTER_DOWNLOAD = ("post_process", "after_move", "before_dl")

NO_SIDE_EFFECTS = {"simulate": True, "warn_when_outdated": False}
# The worker's own stay in force.
WORKERS_OWN = (
    "logger",
    "cookiefile",
    "cachedir",
    "js_runtimes",
    "enable_file_urls",
    "download_archive",
)


def dump(url: str, words: list[str], configured: list[str], template: Template) -> str:
    """`words` are the caller's arguments, which meshdog has checked, and `configured` those of meshdog's config."""
    params = parse((*configured, *words), config_files_version())
    own = {name: template.ydl.params.get(name) for name in WORKERS_OWN}
    with template.client(params | NO_SIDE_EFFECTS | own) as ydl:
        has_failed = ydl.download([url])
    if has_failed or len(ydl.printed) != 1:
        raise Refusal("failed", "yt-dlp reported an error, or printed more than the JSON.")
    if len(json.dumps(ydl.printed[0])) > MAX_JSON_BYTES:
        raise Refusal("failed", "The JSON is too large for a message.")
    return ydl.printed[0]


@functools.lru_cache(maxsize=16)
def parse(arguments: tuple[str, ...], _config_files_version: object) -> Json:
    try:
        alone = yt_dlp.parse_options(list(arguments)).ydl_opts
        # Only its own command line makes yt-dlp read config files.
        sys.argv[1:] = arguments
        parsed = yt_dlp.parse_options()
    except (Exception, SystemExit) as error:
        raise Refusal("failed", "yt-dlp does not accept the call or its config files.") from error
    params: Json = parsed.ydl_opts
    changed = [name for name in params if differs(params[name], alone[name])]
    early = [it for it in params["postprocessors"] if it not in alone["postprocessors"]]
    early = [it for it in early if it.get("when", "post_process") not in AFTER_DOWNLOAD]
    if (
        early
        or parsed.urls
        or parsed.options.config_locations
        or not all(map(HONOURED.fullmatch, changed))
    ):
        raise Refusal(
            "failed", "A config file of yt-dlp's has an option that only yt-dlp itself takes."
        )
    # The others would run only after a download. This one is always there, and adds a field.
    kept = [it for it in params["postprocessors"] if it["key"] == "FFmpegConcat"]
    return params | {"postprocessors": kept}


def differs(value: object, other: object) -> bool:
    """Functions that yt-dlp makes from the same options are not equal, so only their kind is compared."""
    if callable(value) and callable(other):
        return getattr(value, "__code__", value) != getattr(other, "__code__", other)
    return value != other


def config_files_version() -> tuple[object, ...]:
    """Changes when a file changes that yt-dlp may read as its config."""
    folders = map(Path, (*get_user_config_dirs("yt-dlp"), *get_system_config_dirs("yt-dlp")))
    files = [Path(get_executable_path(), "yt-dlp.conf")]
    for folder in folders:
        files += [folder.parent / "yt-dlp.conf", folder.parent / "yt-dlp.conf.txt"]
        files += [folder / "config", folder / "config.txt"]
    return tuple(os.path.isfile(file) and file.stat().st_mtime_ns for file in files)
