"""The programs that the game may find in place of yt-dlp: the stock one, and meshdog's wrapper."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TIMEOUT = 120
ORIGINAL_RAN = "the original ran"


@dataclass(frozen=True)
class Answer:
    url: str
    stderr: str

    @property
    def is_the_originals(self) -> bool:
        return ORIGINAL_RAN in self.stderr


@dataclass(frozen=True)
class Resolver:
    name: str
    program: Path
    environment: dict[str, str]
    has_gateway: bool = False

    def ask(self, arguments: list[str]) -> Answer:
        ran = subprocess.run(
            [self.program, *arguments],
            env=self.environment,
            cwd=self.environment["HOME"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT,
        )
        # The game reads the first line, whatever follows it.
        return Answer(ran.stdout.partition("\n")[0], ran.stderr)


@contextmanager
def _new_user() -> Iterator[dict[str, str]]:
    """The environment of a user who has nothing but the test's extractor."""
    with tempfile.TemporaryDirectory(prefix="meshdog-") as home:
        plugin = Path(home, ".config/yt-dlp/plugins/catalogue")
        shutil.copytree(Path(__file__).with_name("extractor"), plugin)
        yield {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}


@contextmanager
def stock(ytdlp: Path) -> Iterator[Resolver]:
    with _new_user() as environment:
        yield Resolver("stock", ytdlp, environment)


@contextmanager
def wrapper(name: str, binaries: Path, ytdlp: Path, gateway: str) -> Iterator[Resolver]:
    """The wrapper with a watchdog behind it, on default settings but for reaching loopback."""
    with _new_user() as environment:
        home = Path(environment["HOME"])
        environment["MESHDOG_PIPE__PATH"] = str(home / "pipe")
        environment["MESHDOG_STATE_DIR"] = str(home / "state")
        (home / "config.toml").write_text(
            "policy.allow_private_addresses = true\n"
            f"plugins.playback.gateway = '{gateway}'\n"
            f"plugins.ytdlp.path = {json.dumps(str(ytdlp))}\n"
        )
        # The wrapper knows by its place that the game is calling.
        program = home / "Tools/yt-dlp"
        program.parent.mkdir()
        shutil.copy(binaries / "meshdog-ytdlp", program)
        original = program.with_name("yt-dlp-og")
        run_ytdlp = f'exec {shlex.quote(str(ytdlp))} "$@"'
        original.write_text(f"#!/bin/sh\necho {ORIGINAL_RAN} >&2\n{run_ytdlp}\n")
        original.chmod(0o700)
        with _watchdog(binaries / "meshdog", environment):
            yield Resolver(name, program, environment, has_gateway=gateway != "never")


@contextmanager
def _watchdog(program: Path, environment: dict[str, str]) -> Iterator[None]:
    home = Path(environment["HOME"])
    console = home / "console.txt"
    with console.open("w") as output:
        process = subprocess.Popen([program, "run"], env=environment, cwd=home, stderr=output)
    try:
        # Until its worker is ready, it leaves every page to the original.
        deadline = time.monotonic() + TIMEOUT
        while "is ready" not in console.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the watchdog did not get ready:\n{console.read_text()}")
            time.sleep(0.1)
        yield
        # The wrapper hides a dead watchdog in the same way.
        if process.poll() is not None:
            raise RuntimeError(f"the watchdog ended by itself:\n{console.read_text()[-2000:]}")
    finally:
        process.terminate()
        process.wait(TIMEOUT)
