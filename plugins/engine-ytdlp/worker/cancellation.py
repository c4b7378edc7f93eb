"""Ends a job that nobody waits for, and leaves the worker fit for the next."""

import contextlib
import socket
import sys
import threading
import weakref
from typing import Any

# Where a job waits. An exception at any other place could leave yt-dlp's own state half changed.
STOPPING_POINTS = {"socket.connect", "socket.getaddrinfo", "subprocess.Popen", "time.sleep"}


class Cancelled(BaseException):
    """Not an Exception, which yt-dlp would catch in order to try again."""


class Cancellation:
    def __init__(self) -> None:
        self._is_cancelled = False
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._lock = threading.Lock()
        sys.addaudithook(self._audit)

    def cancel(self) -> None:
        """Called from another thread than the job's. Shutting a socket wakes whoever reads it."""
        self._is_cancelled = True
        with self._lock:
            sockets = list(self._sockets)
        for sock in sockets:
            with contextlib.suppress(OSError):
                # An SSLSocket's own method would take the TLS state from under its reader.
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def reset(self) -> None:
        self._is_cancelled = False

    def check(self) -> None:
        if self._is_cancelled:
            raise Cancelled

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in STOPPING_POINTS:
            self.check()
        elif event == "socket.__new__" and isinstance(args[0], socket.socket):
            with self._lock:
                self._sockets.add(args[0])
