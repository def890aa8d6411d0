"""Progress on stderr: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track[T](items: Iterable[T], total: int | None, label: str) -> Iterator[T]:
    if sys.stderr.isatty():
        from rich import console, markup, progress

        terminal = console.Console(stderr=True)
        yield from progress.track(
            items, markup.escape(label), total=total, console=terminal, transient=True
        )
        return
    started = reported = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - reported > SECONDS_BETWEEN_LINES:
            reported = now
            left = (
                f"/{total}, {(now - started) / done * (total - done):.0f} s left" if total else ""
            )
            say(f"{label}: {done}{left}")
