"""A yt-dlp plugin that turns the process into a worker, which answers jobs until its input ends.

src/worker.rs is the other side of the conversation.
"""

import gc
import os
import sys
from typing import Any

from yt_dlp import YoutubeDL, version
from yt_dlp.postprocessor.common import PostProcessor

from .cancellation import Cancelled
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
    setup = channel.receive("setup")
    has_solver = register_solver(channel)
    guard = Guard(channel, enforced=setup["enforce_addresses"])
    sessions = [Session(config, setup["cache"], channel, guard) for config in setup["configs"]]
    for session in sessions:
        if problem := session.warm_up():
            channel.send({"problem": problem})
    greeting = greet(sessions, has_solver=has_solver)
    # What exists now lives for good, and collections that skip it are far shorter.
    gc.collect()
    gc.freeze()
    limit = sys.getallocatedblocks() * GROWTH_LIMIT
    channel.send({"ready": greeting})
    while True:
        job = channel.receive("job")
        try:
            reply = sessions[job["config"]].resolve(job["request"])
        except Cancelled:
            reply = None
        channel.send({"done": {"reply": reply, "has_grown": sys.getallocatedblocks() > limit}})


def register_solver(channel: Channel) -> bool:
    """False if yt-dlp's interface has changed. It then solves challenges in its usual way."""
    try:
        from . import solver

        solver.register(channel)
    except Exception as error:
        print(f"challenges are solved in yt-dlp's usual way: {error!r}", file=sys.stderr)
        return False
    return True


def greet(sessions: list[Session], *, has_solver: bool) -> Json:
    """See `Greeting` in src/greeting.rs."""
    ydls = [session.ydl for session in sessions if session.ydl]
    runtimes = [runtime for ydl in ydls for runtime in js_runtimes(ydl)]
    return {
        "version": version.__version__,
        "js_runtimes": runtimes,
        "has_solver": has_solver,
        "can_impersonate": any(map(can_impersonate, ydls)),
        "has_usable_config": bool(ydls),
        "has_passed_trial": any(session.has_passed_trial for session in sessions),
    }


def js_runtimes(ydl: Any) -> list[Json]:
    settings = ydl.params.get("extractor_args", {}).get("youtube-ejs", {})
    is_jitless = settings.get("jitless", ["false"]) != ["false"]
    found = (runtime and runtime.info for runtime in getattr(ydl, "_js_runtimes", {}).values())
    return [
        {"name": info.name, "version": info.version, "path": info.path, "is_jitless": is_jitless}
        for info in found
        if info and info.supported
    ]


def can_impersonate(ydl: Any) -> bool:
    # yt-dlp has no public way to ask. Should this one go, no false alarm is raised.
    targets = getattr(ydl, "_get_available_impersonate_targets", None)
    return not targets or bool(targets())
