"""Checks that a player gets the same or better from meshdog as from stock yt-dlp.

Each shape of page is resolved with VRChat's arguments and played, twice over: by stock yt-dlp, by
the wrapper without the gateway, and by the wrapper with it. It needs ffmpeg, and a Unix.
"""

import argparse
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import resolvers
from media import DUBBED_HZ, ORIGINAL_HZ
from origin import Origin
from players import Player, Viewing
from resolvers import Answer, Resolver
from shapes import SHAPES
from shapes.shape import Shape

VISITS = 2
THREADS = 4


@dataclass(frozen=True)
class Visit:
    answer: Answer
    viewing: Viewing
    right_colour: str

    def quality(self, player: Player) -> tuple[int, ...]:
        """What a viewer cares about, most important first. A wrong video is worse than none."""
        viewing = self.viewing
        return (
            viewing.colour in (None, self.right_colour),
            viewing.colour is not None,
            viewing.seconds,
            (None, DUBBED_HZ, ORIGINAL_HZ).index(viewing.tone),
            viewing.height <= player.max_height,
            viewing.height,
        )

    def __str__(self) -> str:
        return f"{self.viewing} from {self.answer.url or 'no URL'} {self.answer.stderr.strip()!r}"


@dataclass(frozen=True)
class Comparison:
    shape: Shape
    player: Player
    stock: list[Visit]
    ours: dict[str, list[Visit]]

    def pairs(self) -> list[tuple[str, Visit, Visit]]:
        """Each visit of ours, named, beside the same visit of stock's."""
        return [
            (f"{name}, visit {number + 1}", visit, self.stock[number])
            for name, visits in self.ours.items()
            for number, visit in enumerate(visits)
        ]

    def faults(self) -> list[str]:
        faults = [
            f"{name}: {ours}\n      stock: {stock}"
            for name, ours, stock in self.pairs()
            if ours.quality(self.player) < stock.quality(self.player)
        ]
        # Otherwise a broken shape would pass, by failing on both sides.
        if self.player not in self.shape.stock_fails:
            faults += [
                f"the shape is broken, since stock should play it: {visit}"
                for visit in self.stock
                if not visit.viewing.seconds
                or visit.viewing.colour not in (None, visit.right_colour)
            ]
        return faults

    def __str__(self) -> str:
        sides = {"stock": self.stock, **self.ours}
        seen = "; ".join(f"{name}: {visits[-1].viewing}" for name, visits in sides.items())
        verdict = "FAIL" if self.faults() else "ok  "
        line = f"{verdict} {self.shape.name} ({self.player.name}): {seen}"
        return "\n    ".join([line, *self.faults()])


def watch(origin: Origin, shape: Shape, player: Player, resolver: Resolver) -> list[Visit]:
    site = origin.new_site()
    link = shape.build(site)
    site.opened_at = time.monotonic()
    visits = []
    for number in range(VISITS):
        site.visit = number
        answer = resolver.ask(player.arguments(link))
        if answer.url and not resolver.has_gateway and f":{origin.server_port}/" not in answer.url:
            raise RuntimeError(
                f"{shape.name}: {resolver.name} gave {answer.url}, not the site's URL"
            )
        visits.append(Visit(answer, player.play(answer.url), site.colour))
    return visits


def compare_all(shapes: list[Shape], binaries: Path, ytdlp: Path) -> list[Comparison]:
    with (
        Origin() as origin,
        resolvers.stock(ytdlp) as stock,
        resolvers.wrapper("direct", binaries, ytdlp, gateway="never") as direct,
        resolvers.wrapper("gateway", binaries, ytdlp, gateway="always") as gateway,
        ThreadPoolExecutor(THREADS) as pool,
    ):

        def compare(shape: Shape, player: Player) -> Comparison:
            ours = {side.name: watch(origin, shape, player, side) for side in (direct, gateway)}
            comparison = Comparison(shape, player, watch(origin, shape, player, stock), ours)
            print(f"{comparison}\n", end="", flush=True)
            return comparison

        jobs = [pool.submit(compare, shape, player) for shape in shapes for player in shape.players]
        return [job.result() for job in jobs]


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder of meshdog and meshdog-ytdlp")
    parser.add_argument("ytdlp", type=Path, help="the stock yt-dlp")
    parser.add_argument("pattern", nargs="?", default="", help="only shapes whose names match")
    options = parser.parse_args()
    shapes = [shape for shape in SHAPES if re.search(options.pattern, shape.name)]
    if not shapes:
        return f"no shape's name matches {options.pattern}"
    started = time.monotonic()
    comparisons = compare_all(shapes, options.binaries.absolute(), options.ytdlp.absolute())

    pairs = [(each.player, ours, stock) for each in comparisons for _, ours, stock in each.pairs()]
    better = sum(ours.quality(player) > stock.quality(player) for player, ours, stock in pairs)
    own = sum(not ours.answer.is_the_originals for _, ours, _ in pairs)
    print(
        f"{len(shapes)} shapes in {time.monotonic() - started:.0f} s. Of {len(pairs)} answers, "
        f"{better} were better than stock's, and {own} came without running the original."
    )
    if failed := sorted({each.shape.name for each in comparisons if each.faults()}):
        return f"failed: {', '.join(failed)}"
    if not options.pattern and own < len(pairs) * 2 / 3:
        return "failed: the original answered so often that meshdog was hardly tested"
    return None


if __name__ == "__main__":
    sys.exit(main())
