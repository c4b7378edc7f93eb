"""Lines of JSON, to and from meshdog. Each is an object whose one key says what it is."""

import json
import os
import queue
import threading
from typing import Any

from .cancellation import Cancellation, Cancelled

Json = dict[str, Any]


class Channel:
    """Takes stdin and stdout for itself, so that nothing yt-dlp or its children do can disturb them."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._lock = threading.RLock()
        self._received: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._cancellation = Cancellation()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: Json) -> None:
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace")
        with self._lock:
            self._output.write(line + b"\n")
            self._output.flush()

    def receive(self, kind: str) -> Any:
        """The next message of that kind. What comes before it was meant for a job that has ended."""
        while kind not in (message := self._received.get()):
            pass
        return message[kind]

    def ask(self, question: Json, *, kind: str = "ask") -> Any:
        with self._lock:
            self._cancellation.check()
            self.send({kind: question})
            message = self._received.get()
        if "cancel" in message:
            raise Cancelled
        return message["answer"]

    def _read(self) -> None:
        """Has a thread of its own, so that a job which waits for a site can be cancelled."""
        try:
            for message in map(json.loads, self._input):
                if "cancel" in message:
                    self._cancellation.cancel()
                elif "job" in message:
                    self._cancellation.reset()
                self._received.put(message)
        finally:
            os._exit(0)
