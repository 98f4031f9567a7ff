"""A cloud whose every call takes the same time, however slow the mock behind it is."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from bed.proxy.faults import Forward, Request
from bed.proxy.recorder import Proxy
from bed.web import Response

DELAY = 0.1


class Call(NamedTuple):
    start: float
    end: float
    login: bool


class SlowCloud:
    """A fault that asks the real service once for each request, and then repeats its answer."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._answers: dict[object, Response] = {}

    def __call__(self, request: Request, forward: Forward) -> Response:
        key = (request.service, request.path, request.query_string, request.action, request.body)
        if key not in self._answers:
            self._answers[key] = forward(request)
        time.sleep(max(0, request.time + DELAY - time.monotonic()))
        login = request.method == "POST" and request.path.endswith("/auth/tokens")
        self.calls.append(Call(request.time, time.monotonic(), login))
        return self._answers[key]


@contextmanager
def slowed(proxy: Proxy) -> Iterator[SlowCloud]:
    cloud = SlowCloud()
    with proxy.inject(cloud):
        yield cloud


def round_trips(calls: Sequence[Call]) -> int:
    """The longest chain of calls in which each began after the one before had ended."""
    count, free_at = 0, 0.0
    for call in sorted(calls, key=lambda call: call.end):
        if call.start >= free_at:
            count, free_at = count + 1, call.end
    return count
