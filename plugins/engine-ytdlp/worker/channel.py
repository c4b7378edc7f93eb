"""Lines of JSON, to and from meshdog."""

import json
import os
import threading
from typing import Any

Json = dict[str, Any]


class Refusal(Exception):
    """A job's answer is no. `kind` is a variant of `Verdict` in src/worker.rs."""

    def __init__(self, kind: str, message: str | None = None) -> None:
        super().__init__(message)
        self.verdict = {kind: message}


class Channel:
    """Takes stdin and stdout for itself, so that nothing yt-dlp or its children do can disturb them."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._lock = threading.RLock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, message: Json) -> None:
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace")
        with self._lock:
            self._output.write(line + b"\n")
            self._output.flush()

    def receive(self) -> Any:
        line = self._input.readline()
        if not line:
            os._exit(0)
        return json.loads(line)

    def ask(self, question: Json) -> Any:
        with self._lock:
            self.send(question)
            return self.receive()
