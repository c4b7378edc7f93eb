"""Links that fail, for good or for one visit."""

from media import Clip
from origin import Reply, Request, Site, content_of, html, redirect, video_page
from players import AVPRO

from .shape import in_catalogue, offered, shape, with_formats

FAILS = (AVPRO,)


@shape(stock_fails=FAILS)
def missing_file(site: Site) -> str:
    return f"{site.base}gone.mp4"


@shape(stock_fails=FAILS)
def page_with_no_video(site: Site) -> str:
    return site.serve("about", html("<p>Only words.</p>"))


@shape(stock_fails=FAILS)
def redirect_loop(site: Site) -> str:
    return site.serve("loop.mp4", redirect("loop.mp4"))


@shape(stock_fails=FAILS)
def error_that_comes_with_a_placeholder_video(site: Site) -> str:
    placeholder = content_of(Clip("blue"))
    return site.serve("removed.mp4", Reply(placeholder.body, 404, placeholder.headers))


@shape(stock_fails=FAILS)
def page_that_recovers_from_an_error(site: Site) -> str:
    page = video_page(site.host(Clip()))
    return site.serve("watch", lambda _: page if site.visit else Reply(status=503))


@shape(stock_fails=FAILS)
def host_that_recovers_from_hanging_up(site: Site) -> str:
    def flaky(_: Request) -> Reply:
        if not site.visit:
            raise ConnectionAbortedError
        return content_of(Clip())

    return site.serve("clip.mp4", flaky)


@shape(stock_fails=FAILS)
def premiere_that_has_no_formats_at_first(site: Site) -> str:
    formats = [offered(site, Clip())]
    return in_catalogue(site, lambda: {"formats": formats if site.visit else []})


@shape()
def best_format_has_drm(site: Site) -> str:
    locked = offered(site, Clip("blue", height=1080), has_drm=True)
    return with_formats(site, offered(site, Clip()), locked)


@shape()
def playlist_whose_first_entry_is_gone(site: Site) -> str:
    links = [f"{site.base}catalogue/gone", with_formats(site, offered(site, Clip()))]
    entries = [{"_type": "url", "url": link} for link in links]
    return in_catalogue(site, lambda: {"_type": "playlist", "entries": entries}, "list")
