"""yt-dlp's logger, which keeps the warnings of one job."""

import re
import urllib.parse

from .channel import Json
from .redact import redact, secrets_of_url
from .refusal import Refusal

MAX_WARNINGS = 20
# The user must act on these, even if the job succeeds.
URGENT = re.compile(
    r"cookies are no longer valid|solving failed|JavaScript runtime|impersonat.*(?:not |un|no .*)available"
    r"|could not be decrypted|failed to decrypt|unable to log ?in",
    re.IGNORECASE,
)
# These come with most jobs of their kind, and explain nothing.
ROUTINE = re.compile(r"generic information extractor|could be a direct video link|Retrying \(")


class Log:
    def __init__(self) -> None:
        self.begin(set())

    def begin(self, secrets: set[str]) -> None:
        self._secrets = set(secrets)
        self._video_ids: set[str] = set()
        self._warnings: dict[str, bool] = {}

    def visit(self, url: str, video_id: str | None) -> None:
        """Keeps the parts of `url` out of all messages."""
        self._secrets |= secrets_of_url(url)
        # The generic extractor's id is the URL's last part, without its extension.
        last_part = urllib.parse.unquote(url.rstrip("/").rpartition("/")[2])
        self._video_ids |= {video_id or last_part, last_part.rpartition(".")[0]}

    def refused(self, refusal: Refusal) -> Json:
        """A job's result, fit to cross the network."""
        return {"refused": {refusal.kind: refusal.message and self._redact(refusal.message)}}

    def warnings(self) -> list[Json]:
        return [
            {"text": self._redact(text), "is_urgent": is_urgent}
            for text, is_urgent in self._warnings.items()
        ]

    def urge(self, message: str) -> None:
        self._warnings[message] = True

    def warning(self, message: str) -> None:
        is_urgent = bool(URGENT.search(message[:1000]))
        if len(self._warnings) < MAX_WARNINGS and not ROUTINE.search(message):
            self._warnings[message] = is_urgent

    def debug(self, message: str) -> None:
        """Progress lines are of no use to a player."""

    def error(self, message: str) -> None:
        """Errors are raised as well."""

    def _redact(self, message: str) -> str:
        return redact(message, self._secrets, self._video_ids)
