"""A provider for YouTube's JavaScript challenges that asks meshdog's warm runtime (src/solver).

A player script that the runtime does not know goes through yt-dlp's own solver, as it would without us. That
run also gives the script in its prepared form, which the runtime keeps for the next video.
"""

import collections
import hashlib
import json
import sys
from collections.abc import Iterator
from typing import Any

from yt_dlp.extractor.youtube.jsc import provider as api
from yt_dlp.extractor.youtube.jsc._builtin.deno import DenoJCP
from yt_dlp.extractor.youtube.jsc._builtin.node import NodeJCP

from .channel import Channel, Json

# The runtime must answer these as yt-dlp's solver did, every time, or its other answers are not used.
PROBES = {"n": "ZdZIqFPQK-Ty8wId", "sig": "".join(map(chr, range(104)))}
OUTPUTS = {"n": api.NChallengeOutput, "sig": api.SigChallengeOutput}

# Player scripts on which yt-dlp's solver has failed. A second try would only delay its own report of that.
unsolvable: collections.deque[str] = collections.deque(maxlen=8)


class WarmProvider:
    """Mixed into yt-dlp's provider for a runtime, whose scripts, settings and availability it shares."""

    channel: Channel

    def _real_bulk_solve(self: Any, requests: list[Any]) -> Iterator[Any]:
        """The requests that get no response go to the next provider, which is yt-dlp's own."""
        try:
            for url in dict.fromkeys(request.input.player_url for request in requests):
                group = [request for request in requests if request.input.player_url == url]
                for request, results in zip(group, self._solve(url, group), strict=True):
                    output = OUTPUTS[request.type.value](results)
                    response = api.JsChallengeResponse(request.type, output)
                    yield api.JsChallengeProviderResponse(request, response)
        except Exception as error:
            print(f"a challenge is left to yt-dlp: {type(error).__name__}", file=sys.stderr)

    def _solve(self: Any, url: str, requests: list[Any]) -> Any:
        # The address of a player script holds its version.
        key = hashlib.sha256(f"{self._core_script.hash} {url}".encode()).hexdigest()
        challenges = [{"kind": it.type.value, "inputs": it.input.challenges} for it in requests]
        if results := self.channel.ask({"player": key, "challenges": challenges}, kind="solve"):
            return results
        if key in unsolvable:
            raise LookupError(key)
        script = self._get_player(requests[0].video_id, url)
        try:
            results, prepared = self._run_stock_solver(url, script, requests)
        except Exception:
            unsolvable.append(key)
            raise
        self.channel.send({"prepared": prepared | {"player": key}})
        return results

    def _run_stock_solver(
        self: Any, url: str, script: str, requests: list[Any]
    ) -> tuple[list[Json], Json]:
        probes = [
            api.JsChallengeRequest(api.JsChallengeType.N, api.NChallengeInput(url, [PROBES["n"]])),
            api.JsChallengeRequest(
                api.JsChallengeType.SIG, api.SigChallengeInput(url, [PROBES["sig"]])
            ),
        ]
        program = self._construct_stdin(script, False, [*requests, *probes])
        output = json.loads(self._run_js_runtime(program))
        *responses, n, sig = output["responses"]
        expected = {"n": n.get("data"), "sig": sig.get("data")}
        prepared = {"code": output["preprocessed_player"], "probes": expected}
        return [response["data"] for response in responses], prepared


class MeshdogDenoJCP(WarmProvider, DenoJCP):  # type: ignore[misc]
    PROVIDER_NAME = "meshdog-deno"


class MeshdogNodeJCP(WarmProvider, NodeJCP):  # type: ignore[misc]
    PROVIDER_NAME = "meshdog-node"


def register(channel: Channel) -> None:
    WarmProvider.channel = channel
    for provider in (MeshdogDenoJCP, MeshdogNodeJCP):
        api.register_provider(provider)
        # This adds to the preference that it inherits, so it comes just before its parent.
        api.register_preference(provider)(lambda *_: 1)
