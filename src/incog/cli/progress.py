"""Shows on standard error what a job is doing, once it has run long enough for anyone to wonder."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from incog.progress import listening

_QUIET_SECONDS = 1.5


class _Display:
    def __init__(self) -> None:
        self.activity = "Starting"
        self.share_done: float | None = None
        self.finished = Event()

    def hear(self, activity: str, share_done: float | None) -> None:
        self.activity, self.share_done = activity, share_done

    def run(self) -> None:
        """A terminal gets one line that is rewritten; a log gets a line for each activity, and few updates."""
        started, logged, logged_at = time.monotonic(), "", 0.0
        if self.finished.wait(_QUIET_SECONDS):
            return
        while not self.finished.is_set():
            seconds = time.monotonic() - started
            share = "" if self.share_done is None else f" {self.share_done:.0%}"
            line = f"{self.activity}...{share} ({seconds:.0f} s)"
            if sys.stderr.isatty():
                print(f"\r{line:<70}", end="", file=sys.stderr, flush=True)
            elif self.activity != logged or seconds > logged_at + 15:
                print(line, file=sys.stderr, flush=True)
                logged, logged_at = self.activity, seconds
            self.finished.wait(0.25)
        if sys.stderr.isatty():
            print(f"\r{'':<70}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    display = _Display()
    thread = Thread(target=display.run, daemon=True)
    thread.start()
    try:
        with listening(display.hear):
            yield
    finally:
        display.finished.set()
        thread.join()
