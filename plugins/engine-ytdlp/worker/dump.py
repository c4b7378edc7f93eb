"""Answers a caller that wants what `yt-dlp -J` prints."""

import functools
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import yt_dlp
from yt_dlp.options import parseOpts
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
DOWNLOAD_STAGES = {"before_dl", "post_process", "after_move"}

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
    """yt-dlp's options for the call, with those of its config files."""
    # Only its own command line makes yt-dlp read those files.
    sys.argv[1:] = arguments
    try:
        is_safe = is_safe_to_apply(parseOpts()[1])
        parsed = is_safe and yt_dlp.parse_options()
        without_files = yt_dlp.parse_options(list(arguments)).ydl_opts
    except (Exception, SystemExit) as error:
        raise Refusal("failed", "yt-dlp does not accept the call or its config files.") from error
    if not parsed or parsed.urls or not are_honoured(parsed.ydl_opts, without_files):
        raise Refusal("failed", "A config file has an option that only yt-dlp itself takes.")
    # The others would run only after a download. This one is always there, and adds a field.
    kept = [it for it in parsed.ydl_opts["postprocessors"] if it["key"] == "FFmpegConcat"]
    return dict(parsed.ydl_opts, postprocessors=kept)


def is_safe_to_apply(options: Any) -> bool:
    """Applying these would prompt for a password, change the whole process, or read further files."""
    accounts = [(options.username, options.password), (options.ap_username, options.ap_password)]
    would_prompt = any(name is not None and password is None for name, password in accounts)
    return not (
        would_prompt or options.compat_opts or options.batchfile or options.config_locations
    )


def are_honoured(params: Json, without_files: Json) -> bool:
    changed = (name for name in params if differs(params[name], without_files[name]))
    added = (it for it in params["postprocessors"] if it not in without_files["postprocessors"])
    stages = {it.get("when", "post_process") for it in added}
    return all(map(HONOURED.fullmatch, changed)) and stages <= DOWNLOAD_STAGES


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
