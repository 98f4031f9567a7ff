"""A connection that stays open, so that a measurement holds no TLS handshake."""

import http.client
import json
import ssl
import time
from collections.abc import Mapping
from typing import Self
from urllib.parse import urlsplit

from bed.support import BedError, Json
from bed.web import encode


class Connection:
    def __init__(
        self, url: str, tls: ssl.SSLContext, headers: Mapping[str, str] | None = None
    ) -> None:
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        self._http = http.client.HTTPSConnection(urlsplit(url).netloc, timeout=60, context=tls)
        self._http.connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def send(self, path: str, body: Json) -> None:
        self._http.request("POST", path, encode(body), self._headers)

    def receive(self) -> Json:
        response = self._http.getresponse()
        body = response.read()
        if response.status not in (200, 201):
            raise BedError(f"a request was answered with {response.status}: {body[:500]!r}")
        return json.loads(body)

    def post(self, path: str, body: Json) -> tuple[Json, float]:
        """The answer, and the seconds that it took."""
        start = time.perf_counter()
        self.send(path, body)
        return self.receive(), time.perf_counter() - start
