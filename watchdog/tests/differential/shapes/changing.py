"""Links whose answer does not last."""

import itertools
import time
from collections.abc import Callable

from media import HLS, Clip
from origin import Request, Site, content_of, redirect, video_page
from players import AVPRO

from .shape import BOTH, Info, described, in_catalogue, master_playlist, shape


def signed(site: Site, clip: Clip) -> Callable[[], str]:
    """Gives URLs of the clip that last for one visit, and do not say so."""
    url = site.host(clip, lambda request: request.query.get("sig") == f"f00d{site.visit}")
    return lambda: f"{url}?sig=f00d{site.visit}"


def single_use(site: Site) -> Callable[[], str]:
    """Gives URLs that answer one request each."""
    unused: set[str] = set()
    tickets = itertools.count()

    def spend(request: Request) -> bool:
        ticket = request.query.get("ticket", "")
        is_good = ticket in unused
        unused.discard(ticket)
        return is_good

    def issue() -> str:
        ticket = str(next(tickets))
        unused.add(ticket)
        return f"{url}?ticket={ticket}"

    url = site.host(Clip(), spend)
    return issue


@shape(*BOTH)
def fixed_link_that_redirects_anew(site: Site) -> str:
    current = site.rotating(Clip())
    return site.serve("now.mp4", lambda _: redirect(current()))


@shape()
def fixed_link_to_changing_videos_of_a_known_site(site: Site) -> str:
    current = site.rotating(Clip())
    links = [in_catalogue(site, lambda: described(current(), Clip()), name) for name in "ab"]
    return site.serve("now", lambda _: redirect(links[site.visit]))


@shape()
def permanent_redirect_that_forbids_storing(site: Site) -> str:
    current = site.rotating(Clip())
    return site.serve(
        "now.mp4", lambda _: redirect(current(), 301).with_header("Cache-Control", "no-store")
    )


@shape()
def page_that_picks_anew(site: Site) -> str:
    current = site.rotating(Clip())
    return site.serve("random", lambda _: video_page(current()))


@shape()
def file_that_is_replaced(site: Site) -> str:
    site.rotates = True
    return site.serve("today.mp4", lambda _: content_of(Clip(site.colour)))


@shape()
def master_playlist_that_moves_on(site: Site) -> str:
    current = site.rotating(Clip(packaging=HLS))
    low = site.host(Clip(height=144, packaging=HLS))
    return site.serve("channel.m3u8", lambda _: master_playlist({144: low, 360: current()}))


@shape()
def playlist_whose_first_video_changes(site: Site) -> str:
    current = site.rotating(Clip())
    links = [in_catalogue(site, lambda: described(current(), Clip()), name) for name in "ab"]
    return in_catalogue(
        site,
        lambda: {"_type": "playlist", "entries": [{"_type": "url", "url": links[site.visit]}]},
        "latest",
    )


@shape()
def live_channel_that_starts_a_new_session(site: Site) -> str:
    clip = Clip(packaging=HLS)
    current = site.rotating(clip)
    return in_catalogue(site, lambda: {"is_live": True, "formats": [described(current(), clip)]})


@shape()
def page_with_a_signature_that_gives_no_expiry(site: Site) -> str:
    sign = signed(site, Clip())
    return site.serve("watch", lambda _: video_page(sign()))


@shape()
def known_site_with_a_signature_that_gives_no_expiry(site: Site) -> str:
    sign = signed(site, Clip())
    return in_catalogue(site, lambda: described(sign(), Clip()))


@shape()
def signature_that_expires_soon(site: Site) -> str:
    sign = signed(site, Clip())
    return in_catalogue(site, lambda: described(f"{sign()}&expire={time.time() + 20:.0f}", Clip()))


@shape()
def signature_that_lasts_for_hours(site: Site) -> str:
    url = site.host(Clip(), lambda request: int(request.query.get("expire", 0)) > time.time())
    return in_catalogue(site, lambda: described(f"{url}?expire={time.time() + 9000:.0f}", Clip()))


@shape(*BOTH)
def page_with_a_single_use_link(site: Site) -> str:
    issue = single_use(site)
    return site.serve("watch", lambda _: video_page(issue()))


@shape()
def known_site_with_a_single_use_link(site: Site) -> str:
    issue = single_use(site)
    headers = {"Referer": site.base}
    return in_catalogue(site, lambda: described(issue(), Clip(), http_headers=headers))


@shape(stock_fails=(AVPRO,))
def stream_that_is_not_available_yet(site: Site) -> str:
    url = site.host(Clip(), lambda request: int(request.query["from"]) <= time.time())

    def after_an_advert() -> Info:
        start = int(time.time()) + 3
        return {"formats": [described(f"{url}?from={start}", Clip(), available_at=start)]}

    return in_catalogue(site, after_an_advert)
