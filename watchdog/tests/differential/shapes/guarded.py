"""Sites that look at who is asking, or take their time."""

import time
from base64 import b64encode

from media import HLS, HLS_AES, Clip
from origin import Reply, Request, Site, content_of, redirect, video_page
from players import AVPRO

from .shape import BOTH, described, offered, shape, with_formats


def has_referer(request: Request) -> bool:
    return bool(request.header("Referer"))


def has_session(request: Request) -> bool:
    return "session=1" in request.header("Cookie")


def starting_session(reply: Reply) -> Reply:
    """With no `Path`, the cookie belongs to this copy of the site alone."""
    return reply.with_header("Set-Cookie", "session=1")


@shape()
def page_that_sets_a_needless_cookie(site: Site) -> str:
    return site.serve("watch", starting_session(video_page(site.host(Clip()))))


@shape()
def page_behind_a_cookie_check(site: Site) -> str:
    page = site.serve("watch", video_page(site.host(Clip())), has_session)
    return site.serve("enter", starting_session(redirect(page)))


@shape()
def metered_page_that_shows_a_returning_visitor_a_teaser(site: Site) -> str:
    whole = starting_session(video_page(site.host(Clip())))
    teaser = video_page(site.host(Clip("blue")))
    return site.serve("watch", lambda request: teaser if has_session(request) else whole)


@shape(*BOTH, stock_fails=BOTH)
def file_that_needs_the_pages_cookie(site: Site) -> str:
    return site.serve("watch", starting_session(video_page(site.host(Clip(), has_session))))


@shape(*BOTH, stock_fails=BOTH)
def file_that_needs_a_referer(site: Site) -> str:
    return site.serve("watch", video_page(site.host(Clip(), has_referer)))


@shape(stock_fails=(AVPRO,))
def hls_whose_key_needs_a_referer(site: Site) -> str:
    clip = Clip(packaging=HLS_AES)
    url = site.host(clip, has_referer, guarded=".key")
    return with_formats(site, described(url, clip, http_headers={"Referer": site.base}))


@shape()
def hls_with_a_needless_referer(site: Site) -> str:
    headers = {"Referer": site.base}
    return with_formats(site, offered(site, Clip(packaging=HLS), http_headers=headers))


@shape()
def file_that_refuses_a_referer(site: Site) -> str:
    url = site.host(Clip(), lambda request: not has_referer(request))
    return site.serve("watch", video_page(url))


@shape()
def link_that_shows_robots_another_video(site: Site) -> str:
    real = redirect(site.host(Clip()))
    decoy = redirect(site.host(Clip("blue")))
    people = ("Mozilla/", "NSPlayer/", "UnityPlayer/")
    return site.serve(
        "clip.mp4",
        lambda request: real if request.header("User-Agent").startswith(people) else decoy,
    )


@shape()
def file_that_only_players_may_fetch(site: Site) -> str:
    url = site.host(Clip(), lambda request: "Player/" in request.header("User-Agent"))
    return site.serve("watch", video_page(url))


@shape()
def page_with_a_password_in_its_url(site: Site) -> str:
    expected = f"Basic {b64encode(b'guest:open').decode()}"
    page = video_page(site.host(Clip()))
    url = site.serve("watch", page, lambda request: request.header("Authorization") == expected)
    return url.replace("://", "://guest:open@")


def after(seconds: float, reply: Reply) -> Reply:
    time.sleep(seconds)
    return reply


@shape()
def slow_page(site: Site) -> str:
    page = video_page(site.host(Clip()))
    return site.serve("watch", lambda _: after(2, page))


@shape()
def slow_file(site: Site) -> str:
    return site.serve("clip.mp4", lambda _: after(1, content_of(Clip())))
