"""A few clients that keep submitting reviews while a test does something else."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from bed.support import wait_for
from bed.verdict import Result

CLIENTS = 4
PAUSE = 0.05  # leaves the servers some CPU on a small machine


class Load:
    """Runs inside a `with` block. A review that is not admitted fails the test."""

    def __init__(self, review: Callable[[], Result]) -> None:
        self._review = review
        self._begun: list[Future[Result]] = []
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(CLIENTS)

    def __enter__(self) -> Self:
        self._clients = [self._pool.submit(self._submit_until_stopped) for _ in range(CLIENTS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for client in self._clients:
            client.result()
        self._pool.shutdown()

    def _submit_until_stopped(self) -> None:
        while not self._stop.wait(PAUSE):
            outcome: Future[Result] = Future()
            self._begun.append(outcome)
            result = self._review()
            assert result.allowed, f"not admitted: {result.message}"
            outcome.set_result(result)

    def until(self, what: str, wanted: Callable[[Result], object], count: int = 1) -> None:
        """Wait until `count` of the reviews that begin from now on are as wanted."""
        self._begun = []

        def enough() -> bool:
            for client in self._clients:
                if client.done():
                    client.result()
            results = [outcome.result() for outcome in list(self._begun) if outcome.done()]
            return sum(bool(wanted(result)) for result in results) >= count

        wait_for(what, enough, 60 + count)
