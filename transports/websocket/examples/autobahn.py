#!/usr/bin/env python3
"""Runs the Autobahn suite against echo.rs, as client and as server, and fails on any failed case."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

CRATE = Path(__file__).resolve().parent.parent
# All of the protocol's rules, and a sample of the slow cases about size and compression.
QUICK = [f"{section}.*" for section in (1, 2, 3, 4, 5, 6, 7, 10)]
QUICK += ["9.1.3", "9.4.3", "12.1.1", "12.2.2"] + [f"13.{n}.1" for n in range(1, 8)]
PASSING = {"OK", "NON-STRICT", "INFORMATIONAL"}


def build(optimised: bool) -> str:
    """The path of the echo program."""
    command = ["cargo", "build", "--example", "echo", "--message-format=json-render-diagnostics"]
    output = subprocess.check_output(
        command + ["--release"] * optimised,
        cwd=CRATE,
        env=os.environ | {"CARGO_PROFILE_RELEASE_LTO": "off"},
    )
    return str(next(filter(None, (json.loads(it).get("executable") for it in output.splitlines()))))


@contextmanager
def server(command: list[str]) -> Iterator[None]:
    """Runs a server for the length of the block."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(port: int) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit(f"nothing started to listen on port {port}")


def check(role: str, echo: str, wstest: list[str], cases: list[str], reports: Path) -> bool:
    """Tests our side in `role`, and prints the outcome."""
    port, folder = free_port(), reports / role
    url = f"ws://127.0.0.1:{port}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    spec = folder / "spec.json"
    servers = [{"agent": "meshdog", "url": f"{url}/mesh"}]
    spec.write_text(
        json.dumps({"url": url, "servers": servers, "outdir": str(folder), "cases": cases})
    )
    if role == "server":
        listens, dials = [echo, "serve", url], [*wstest, "-m", "fuzzingclient", "-s", str(spec)]
    else:
        listens, dials = [*wstest, "-m", "fuzzingserver", "-s", str(spec)], [echo, "dial", url]
    with server(listens):
        wait_for(port)
        subprocess.run(dials, check=True, stdout=subprocess.DEVNULL)

    results = json.loads((folder / "index.json").read_bytes())["meshdog"]
    failed = [
        case for case, it in results.items() if not {it["behavior"], it["behaviorClose"]} <= PASSING
    ]
    counts = Counter(it["behavior"] for it in results.values())
    print(
        f"as {role}: {len(results)} cases, {dict(counts)}, failed: {failed or 'none'}", flush=True
    )
    # The suite stops early, and says nothing, if it cannot connect.
    return not failed and any(case.startswith("13.7.") for case in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scope", choices=["quick", "all"])
    parser.add_argument("wstest", nargs=argparse.REMAINDER, help="the command (default: wstest)")
    arguments = parser.parse_args()
    everything, wstest = arguments.scope == "all", arguments.wstest or ["wstest"]
    echo, cases = build(optimised=everything), ["*"] if everything else QUICK
    reports = Path(echo).parents[2] / "autobahn" / arguments.scope
    # Some installations of wstest set themselves up on first use, which must not happen twice at once.
    subprocess.run([*wstest, "--help"], check=False, stdout=subprocess.DEVNULL)
    with ThreadPoolExecutor() as pool:
        passed = list(
            pool.map(lambda role: check(role, echo, wstest, cases, reports), ["server", "client"])
        )
    sys.exit(0 if all(passed) else f"failed; the reports are in {reports}")


if __name__ == "__main__":
    main()
