"""Waiting, naming and failing, shared by the whole bed."""

import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

HOST = "127.0.0.1"
TESTS = Path(__file__).resolve().parents[1]
REPOSITORY = TESTS.parent
# How many new objects start a garbage collection in a Python server. The default is 700.
YOUNG_OBJECTS = 50_000

Json = dict[str, Any]
T = TypeVar("T")


class BedError(Exception):
    """The bed itself failed, as opposed to the product."""


class UnavailableError(BedError):
    """A part of the bed is not installed. Tests that need it are skipped."""


def wait_for(
    what: str, done: Callable[[], T | None], timeout: float = 30, *, every: float | None = None
) -> T:
    """Poll until `done` returns something true, and return that. A costly poll sets `every`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := done()):
        if time.monotonic() > deadline:
            raise BedError(f"gave up waiting for {what} after {timeout} seconds")
        time.sleep(every or pause)
        pause = min(pause * 2, 0.25)
    return result


def unique(prefix: str) -> str:
    """A name that no other test, and no other run, uses."""
    return f"{prefix}-{uuid.uuid4().hex[:8]}"
