"""Links straight to a file, and odd ways to write them."""

from dataclasses import replace

from media import MP4_INDEX_LAST, Clip, Packaging, sound
from origin import Site, content_of, redirect, video_page

from .shape import BOTH, shape


@shape(*BOTH)
def mp4_file(site: Site) -> str:
    return site.host(Clip())


@shape(*BOTH)
def file_taller_than_unity_asks(site: Site) -> str:
    return site.host(Clip(height=1080, packaging=MP4_INDEX_LAST))


@shape()
def webm_file(site: Site) -> str:
    return site.host(Clip(packaging=Packaging("clip.webm"), video="libvpx", audio="libvorbis"))


@shape()
def mp3_file(site: Site) -> str:
    return site.host(sound(Packaging("song.mp3"), "libmp3lame"))


@shape()
def file_with_no_sound_at_all(site: Site) -> str:
    return site.host(Clip(tone=None))


@shape()
def file_with_no_extension(site: Site) -> str:
    return site.serve("download", content_of(Clip()))


@shape()
def file_with_a_wrong_type_and_no_ranges(site: Site) -> str:
    reply = content_of(Clip()).with_header("Content-Type", "application/octet-stream")
    return site.serve("clip.mp4", replace(reply, honours_ranges=False))


@shape()
def page_named_like_a_file(site: Site) -> str:
    return site.serve("File:clip.mp4", video_page(site.host(Clip())))


@shape()
def permanent_redirect(site: Site) -> str:
    return site.serve("old.mp4", redirect(site.host(Clip()), 301))


@shape()
def chain_of_relative_redirects(site: Site) -> str:
    site.serve("c/clip.mp4", content_of(Clip()))
    site.serve("b/go", redirect("../c/clip.mp4", 307))
    site.serve("a", redirect("b/go", 303))
    return site.serve("start.mp4", redirect("a", 308))


@shape()
def url_with_spaces_and_unicode(site: Site) -> str:
    return site.serve("my clip (夜) é.MP4", content_of(Clip()))


@shape()
def url_with_escapes_a_query_and_a_fragment(site: Site) -> str:
    query = {"key": "a/b c&d", "n": "1"}
    site.serve("50%+off.mp4", content_of(Clip()), lambda request: request.query == query)
    return f"{site.base}50%25+off.mp4?key=a%2Fb%20c%26d&n=1#t=0"


@shape()
def url_that_looks_bound_to_an_address(site: Site) -> str:
    return site.serve("ip/camera.mp4", content_of(Clip()))


@shape()
def very_long_url(site: Site) -> str:
    return f"{site.host(Clip())}?state={'x' * 6000}"
