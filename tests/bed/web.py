"""One HTTP request. Unlike the usual libraries: no proxy, redirect or retry, and loopback only."""

import functools
import http.client
import ipaddress
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bed.support import BedError


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: list[tuple[str, str]] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None

    def header(self, name: str) -> str:
        return next(iter(self.all_headers(name)), "")

    def all_headers(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key.lower() == name.lower()]


def is_loopback(host: str) -> bool:
    """Decided from the text alone, since resolving a name would already leave the machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def encode(body: Any) -> bytes:
    """Bytes and text as they are, anything else as JSON."""
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body)).encode()


@functools.cache
def _trusting(ca: Path | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca)


def connect(url: str, ca: Path | None = None, timeout: float = 120) -> http.client.HTTPConnection:
    parts = urlsplit(url)
    if not is_loopback(parts.hostname or ""):
        raise BedError(f"the bed stays on loopback, and {url} does not")
    if parts.scheme == "https":
        return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=_trusting(ca))
    return http.client.HTTPConnection(parts.netloc, timeout=timeout)


def fetch(
    method: str,
    url: str,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
    *,
    ca: Path | None = None,
    timeout: float = 120,
) -> Response:
    """On a connection of its own."""
    parts = urlsplit(url)
    target = url.removeprefix(f"{parts.scheme}://{parts.netloc}") or "/"
    with closing(connect(url, ca, timeout)) as connection:
        return exchange(connection, method, target, body, headers)


def exchange(
    connection: http.client.HTTPConnection,
    method: str,
    target: str,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    headers = dict(headers or {})
    if body is not None and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = "application/json"
    try:
        connection.request(method, target, None if body is None else encode(body), headers)
    except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
        # A server may answer (413) and close before it has read the whole body.
        if body is None or connection.sock is None or connection.sock.fileno() < 0:
            raise
    answer = connection.getresponse()
    return Response(answer.status, answer.read(), answer.getheaders())
