"""Links straight to HLS and DASH."""

from media import DASH, HLS, HLS_AES, HLS_FMP4, HLS_RANGES, Clip, picture, sound
from origin import Site, redirect, typed
from players import AVPRO, AVPRO_720, UNITY

from .shape import BOTH, live, master_playlist, shape


@shape(*BOTH, stock_fails=(UNITY,))
def hls_media_playlist(site: Site) -> str:
    return site.host(Clip(packaging=HLS))


@shape(AVPRO, AVPRO_720)
def hls_of_several_heights(site: Site) -> str:
    heights = (720, 1080, 360)
    variants = {height: site.host(Clip(height=height, packaging=HLS)) for height in heights}
    return site.serve("master.m3u8", master_playlist(variants))


@shape(AVPRO_720, stock_fails=(AVPRO_720,))
def hls_only_taller_than_asked(site: Site) -> str:
    variants = {1080: site.host(Clip(height=1080, packaging=HLS))}
    return site.serve("master.m3u8", master_playlist(variants))


@shape()
def hls_in_fragmented_mp4(site: Site) -> str:
    return site.host(Clip(packaging=HLS_FMP4))


@shape()
def hls_in_byte_ranges(site: Site) -> str:
    return site.host(Clip(packaging=HLS_RANGES))


@shape()
def hls_with_aes(site: Site) -> str:
    return site.host(Clip(packaging=HLS_AES))


@shape()
def hls_behind_a_redirect_with_no_extension(site: Site) -> str:
    variants = {360: site.host(Clip(packaging=HLS)).replace(site.base, "../")}
    return site.serve("tv", redirect(site.serve("edge/index", master_playlist(variants))))


@shape()
def hls_with_separate_sound(site: Site) -> str:
    variants = {height: site.host(picture(height, HLS)) for height in (360, 720)}
    return site.serve("master.m3u8", master_playlist(variants, site.host(sound(HLS))))


@shape()
def hls_with_separate_sound_in_fragmented_mp4(site: Site) -> str:
    variants = {720: site.host(picture(720, HLS_FMP4))}
    return site.serve("master.m3u8", master_playlist(variants, site.host(sound(HLS_FMP4))))


@shape()
def hls_whose_picture_repeats_the_separate_sound(site: Site) -> str:
    variants = {720: site.host(Clip(height=720, packaging=HLS))}
    return site.serve("master.m3u8", master_playlist(variants, site.host(sound(HLS))))


@shape()
def hls_radio(site: Site) -> str:
    return site.host(sound(HLS))


@shape()
def live_hls(site: Site) -> str:
    return live(site, Clip(packaging=HLS))


@shape()
def live_hls_with_separate_sound(site: Site) -> str:
    variants = {360: live(site, picture(360, HLS))}
    return site.serve("master.m3u8", master_playlist(variants, live(site, sound(HLS))))


@shape(*BOTH, stock_fails=BOTH)
def dash_in_segments(site: Site) -> str:
    return site.host(Clip(packaging=DASH))


@shape(*BOTH)
def dash_in_single_files(site: Site) -> str:
    manifest = f"""<?xml version="1.0"?>
    <MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static" mediaPresentationDuration="PT3S">
      <Period>
        <AdaptationSet mimeType="video/mp4">
          <Representation id="v" codecs="avc1.64001f" bandwidth="9000" width="128" height="720">
            <BaseURL>{site.host(picture(720))}</BaseURL>
          </Representation>
        </AdaptationSet>
        <AdaptationSet mimeType="audio/mp4">
          <Representation id="a" codecs="mp4a.40.2" bandwidth="69000">
            <BaseURL>{site.host(sound())}</BaseURL>
          </Representation>
        </AdaptationSet>
      </Period>
    </MPD>"""
    return site.serve("clip.mpd", typed("clip.mpd", manifest))
