"""A yt-dlp plugin that turns the process into a worker, which answers jobs until its input ends.

src/worker.rs is the other side of the conversation.
"""

import gc
import os
import sys

from yt_dlp import YoutubeDL, version
from yt_dlp.postprocessor.common import PostProcessor

from .channel import Channel, Json
from .guard import Guard
from .session import Session

# A worker asks to be replaced once it holds this many times the objects that it started with.
GROWTH_LIMIT = 3


class MeshdogWorkerPP(PostProcessor):  # type: ignore[misc]
    """yt-dlp builds its postprocessors before it looks for a URL, so this one takes over there."""

    def __init__(self, downloader: YoutubeDL) -> None:
        serve(Channel())
        os._exit(0)


def serve(channel: Channel) -> None:
    setup = channel.receive()
    guard = Guard(channel, enforced=setup["enforce_addresses"])
    sessions = [Session(config, setup["cache"], channel, guard) for config in setup["configs"]]
    problems = [problem for session in sessions if (problem := session.warm_up())]
    # What exists now lives for good, and collections that skip it are far shorter.
    gc.collect()
    gc.freeze()
    limit = sys.getallocatedblocks() * GROWTH_LIMIT
    greeting = {
        "version": version.__version__,
        "js_runtime": next(filter(None, (session.js_runtime() for session in sessions)), None),
        "has_passed_trial": any(session.has_passed_trial for session in sessions),
        "problems": problems,
    }
    channel.send({"ready": greeting})
    while True:
        job: Json = channel.receive()
        verdict = sessions[job["config"]].resolve(job)
        channel.send({"done": {"verdict": verdict, "has_grown": sys.getallocatedblocks() > limit}})
