"""Stands for the extractor of a known site. The site's API gives what the extractor returns."""

from typing import Any

from yt_dlp.extractor.common import InfoExtractor  # type: ignore[import-untyped]


class CatalogueIE(InfoExtractor):  # type: ignore[misc]
    _VALID_URL = r"http://127\.0\.0\.1:\d+/site\d+/catalogue/(?P<id>\w+)"

    def _real_extract(self, url: str) -> dict[str, Any]:
        name = self._match_id(url)
        return {"id": name, "title": name, **self._download_json(url, name)}
