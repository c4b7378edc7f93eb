"""Pages that yt-dlp's generic extractor reads."""

import gzip
import json
from dataclasses import replace

from media import HLS, Clip, Packaging
from origin import Site, html, typed, video_page
from players import UNITY

from .shape import BOTH, master_playlist, shape


@shape(*BOTH)
def video_element(site: Site) -> str:
    return site.serve("watch", video_page(site.host(Clip()).removeprefix(site.base)))


@shape(*BOTH)
def sources_of_several_heights(site: Site) -> str:
    sources = "".join(
        f'<source src="{site.host(Clip(height=height))}" type="video/mp4" label="{height}p">'
        for height in (360, 1080, 720)
    )
    return site.serve("watch", html(f"<video>{sources}</video>"))


@shape()
def sources_in_two_containers(site: Site) -> str:
    webm = site.host(Clip(packaging=Packaging("clip.webm"), video="libvpx", audio="libvorbis"))
    sources = f'<source src="{webm}" type="video/webm"><source src="{site.host(Clip())}">'
    return site.serve("watch", html(f"<video>{sources}</video>"))


@shape(*BOTH, stock_fails=(UNITY,))
def video_element_with_hls(site: Site) -> str:
    variants = {height: site.host(Clip(height=height, packaging=HLS)) for height in (360, 720)}
    return site.serve("watch", video_page(site.serve("master.m3u8", master_playlist(variants))))


@shape()
def open_graph_video(site: Site) -> str:
    tags = '<meta property="og:video:type" content="video/mp4">'
    tags += f'<meta property="og:video" content="{site.host(Clip())}">'
    return site.serve("post", html(tags))


@shape()
def json_ld_video(site: Site) -> str:
    data = {
        "@context": "https://schema.org",
        "@type": "VideoObject",
        "name": "A clip",
        "contentUrl": site.host(Clip()),
    }
    script = f'<script type="application/ld+json">{json.dumps(data)}</script>'
    return site.serve("article", html(script))


@shape()
def jw_player_script(site: Site) -> str:
    setup = json.dumps({"sources": [{"file": site.host(Clip()), "label": "360p"}]})
    return site.serve("watch", html(f'<script>jwplayer("player").setup({setup});</script>'))


@shape()
def player_in_an_iframe(site: Site) -> str:
    player = site.serve("embed", video_page(site.host(Clip())))
    card = f'<meta name="twitter:player" content="{player}">'
    return site.serve("post", html(f'{card}<iframe src="{player}"></iframe>'))


@shape()
def meta_refresh(site: Site) -> str:
    target = site.serve("watch", video_page(site.host(Clip())))
    return site.serve("moved", html(f'<meta http-equiv="refresh" content="0;url={target}">'))


@shape()
def rss_feed(site: Site) -> str:
    items = "".join(
        f'<item><title>{colour}</title><enclosure url="{site.host(Clip(colour))}"/></item>'
        for colour in ("red", "green")
    )
    feed = f'<?xml version="1.0"?><rss><channel><title>Feed</title>{items}</channel></rss>'
    return site.serve("feed.xml", typed("feed.xml", feed))


@shape()
def page_with_two_videos(site: Site) -> str:
    urls = [site.host(Clip()), site.host(Clip("green", height=720))]
    return site.serve("gallery", html("".join(f'<video src="{url}"></video>' for url in urls)))


@shape()
def large_compressed_page(site: Site) -> str:
    page = html(f'{"<p>Some text.</p>" * 20_000}<video src="{site.host(Clip())}"></video>')
    compressed = replace(page, body=gzip.compress(page.body), honours_ranges=False)
    return site.serve("watch", compressed.with_header("Content-Encoding", "gzip"))
