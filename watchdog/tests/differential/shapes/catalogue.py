"""Known sites, whose extractors describe their formats."""

from media import DUBBED_HZ, HLS, WEBM, Clip, Packaging, picture, sound
from origin import Site
from players import AVPRO, AVPRO_720, UNITY

from .shape import BOTH, described, in_catalogue, offered, shape, with_formats


def with_clips(site: Site, *clips: Clip) -> str:
    return with_formats(site, *(offered(site, clip) for clip in clips))


@shape(*BOTH)
def whole_files_of_several_heights(site: Site) -> str:
    return with_clips(site, *(Clip(height=height) for height in (360, 720, 1080, 2160)))


@shape(*BOTH, AVPRO_720)
def small_whole_file_beside_taller_tracks(site: Site) -> str:
    return with_clips(site, Clip(), picture(720), picture(1080), sound())


@shape(*BOTH, stock_fails=BOTH)
def only_separate_tracks(site: Site) -> str:
    return with_clips(site, picture(360), picture(720), sound())


@shape(stock_fails=(AVPRO,))
def only_separate_vp9_and_opus(site: Site) -> str:
    return with_clips(site, picture(720, WEBM, "libvpx-vp9"), sound(WEBM, "libopus"))


@shape(*BOTH)
def taller_tracks_that_are_gone(site: Site) -> str:
    gone = described(f"{site.base}gone.mp4", picture(720))
    return with_formats(site, offered(site, Clip()), gone, offered(site, sound()))


@shape()
def taller_tracks_with_no_index(site: Site) -> str:
    plain = Packaging("clip.mp4")
    return with_clips(site, Clip(), picture(720, plain), sound(plain))


@shape()
def dub_at_a_higher_bit_rate(site: Site) -> str:
    original = offered(site, sound(), language="ja", language_preference=10, abr=64)
    dub = offered(site, sound(tone=DUBBED_HZ), language="en", language_preference=-1, abr=256)
    return with_formats(site, offered(site, Clip()), offered(site, picture(720)), original, dub)


@shape(*BOTH)
def file_beside_taller_hls(site: Site) -> str:
    return with_clips(site, Clip(), Clip(height=720, packaging=HLS))


@shape(*BOTH)
def mp3_sound_beside_a_silent_picture(site: Site) -> str:
    return with_clips(site, Clip(audio="libmp3lame"), picture(720))


@shape(*BOTH)
def flac_sound(site: Site) -> str:
    return with_clips(site, Clip(height=144), Clip(height=720, audio="flac"))


@shape()
def vp8_and_vorbis(site: Site) -> str:
    return with_clips(
        site, Clip(packaging=Packaging("clip.webm"), video="libvpx", audio="libvorbis")
    )


@shape(*BOTH)
def taller_file_in_hevc(site: Site) -> str:
    return with_clips(site, Clip(), Clip(height=720, video="libx265"))


@shape()
def surround_sound(site: Site) -> str:
    surround = Clip(height=720, audio="ac3", packaging=Packaging("clip.mp4", "-ac 6"))
    stereo = offered(site, Clip(), audio_channels=2)
    return with_formats(site, stereo, offered(site, surround, acodec="ac-3", audio_channels=6))


@shape()
def formats_that_say_nothing_of_themselves(site: Site) -> str:
    return with_formats(site, *({"url": site.host(Clip(height=height))} for height in (360, 720)))


@shape()
def extractor_prefers_a_shorter_format(site: Site) -> str:
    watermarked = offered(site, Clip("blue", height=1080), preference=-10)
    return with_formats(site, watermarked, offered(site, Clip()))


@shape(*BOTH)
def known_video_with_no_sound_at_all(site: Site) -> str:
    return with_clips(site, Clip(tone=None), Clip(height=720, tone=None))


@shape(*BOTH)
def music_with_no_picture(site: Site) -> str:
    return with_clips(site, sound(Packaging("song.mp3"), "libmp3lame"), sound())


@shape(UNITY, stock_fails=(UNITY,))
def only_files_taller_than_asked(site: Site) -> str:
    return with_clips(site, Clip(height=1080))


@shape()
def playlist_of_videos(site: Site) -> str:
    entries = [
        {"id": name, "title": name, **offered(site, Clip(name))} for name in ("red", "green")
    ]
    return in_catalogue(site, lambda: {"_type": "playlist", "entries": entries})
