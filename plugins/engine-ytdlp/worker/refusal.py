"""Why a job's answer is no."""

from collections.abc import Iterator

from yt_dlp.networking.exceptions import HTTPError, RequestError
from yt_dlp.utils import ExtractorError, UnsupportedError, UserNotLive

from .channel import Json
from .guard import Forbidden

# Gone, or only for those who sign in.
LASTING_STATUSES = {401, 403, 404, 410, 451}


class Refusal(Exception):
    """`kind` is a variant of `Refusal` in src/reply.rs."""

    def __init__(self, kind: str, message: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message

    def describe(self) -> Json:
        return {self.kind: self.message}


def refusal_for(error: Exception) -> Refusal:
    for cause in causes(error):
        if isinstance(cause, Refusal):
            return cause
        if isinstance(cause, Forbidden):
            return Refusal("address_refused")
        if isinstance(cause, UnsupportedError):
            return Refusal("unsupported")
    if "No suitable extractor" in str(error):
        return Refusal("unsupported")
    return Refusal("failed", str(error) or type(error).__name__)


def is_lasting(error: Exception) -> bool:
    """Whether the site itself said no, so that asking again at once is of no use."""
    found = list(causes(error))
    for cause in found:
        if isinstance(cause, HTTPError):
            return cause.status in LASTING_STATUSES
        if isinstance(cause, RequestError | UserNotLive | Refusal):
            return False
    return any(isinstance(cause, ExtractorError) and cause.expected for cause in found)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and what led to it. yt-dlp links errors in two ways of its own."""
    seen = set()
    while isinstance(error, BaseException) and id(error) not in seen:
        seen.add(id(error))
        yield error
        reported = getattr(error, "exc_info", None) if not hasattr(error, "cause") else None
        error = (
            getattr(error, "cause", None) or error.__cause__ or (reported and reported[1]) or None
        )
