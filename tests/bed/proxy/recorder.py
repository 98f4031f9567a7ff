"""A reverse proxy that records every request and applies faults, by rules set at run time."""

import re
import socket
import struct
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from bed.pki import Pki
from bed.proxy.faults import DropConnection, Fault, Request, Truncated
from bed.proxy.listener import Listener
from bed.support import BedError
from bed.web import Response, fetch

Predicate = Callable[[Request], object]

# They describe one hop, or a body that a fault may have changed.
NOT_FORWARDED = {
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
    "expect",
}


def matching(when: Predicate | None = None, *, path: str = "", **equal: str) -> Predicate:
    """`path` is a regular expression; `service`, `method` and `action` must be equal."""
    if unknown := set(equal) - {"service", "method", "action"}:
        raise TypeError(f"cannot match on {unknown}")
    return lambda request: (
        all(getattr(request, key) == value for key, value in equal.items())
        and re.search(path, request.path)
        and (when is None or when(request))
    )


@dataclass
class Rule:
    """As a context manager, it is removed at the end of the block."""

    fault: Fault
    matches: Predicate
    times: int | None
    hits: int = 0
    removed: threading.Event = field(default_factory=threading.Event)

    def remove(self) -> None:
        self.removed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Proxy:
    """Listens on one port per upstream, with one record and one list of rules for all."""

    def __init__(self, upstreams: Mapping[str, str], tls: Pki | None = None) -> None:
        self.upstreams, self.tls = dict(upstreams), tls
        self.requests: list[Request] = []
        self._rules: list[Rule] = []
        self._errors: list[Exception] = []
        self._lock = threading.Lock()
        context = tls.server_context() if tls else None
        self._listeners = {
            name: Listener(partial(_Handler, self, name), context) for name in upstreams
        }
        self.urls = {name: listener.url for name, listener in self._listeners.items()}

    @property
    def url(self) -> str:
        """Of the first upstream."""
        return next(iter(self.urls.values()))

    def inject(
        self, fault: Fault, when: Predicate | None = None, *, times: int | None = None, **match: str
    ) -> Rule:
        """Apply `fault` to matching requests: all of them, or the first `times`."""
        rule = Rule(fault, matching(when, **match), times)
        self._rules.append(rule)
        return rule

    def calls(self, when: Predicate | None = None, **match: str) -> list[Request]:
        return list(filter(matching(when, **match), list(self.requests)))

    def forget(self) -> None:
        self.requests.clear()

    def heal(self) -> None:
        """Remove every rule."""
        rules, self._rules = self._rules, []
        for rule in rules:
            rule.remove()

    def close(self) -> None:
        self.heal()
        for listener in self._listeners.values():
            listener.close()
        if self._errors:
            raise BedError("a proxy rule raised an exception") from self._errors[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def answer(self, request: Request) -> Response:
        self.requests.append(request)
        try:
            response = self._apply(list(self._rules), request)
        except DropConnection:
            raise
        except Exception as error:
            # To the product a broken rule looks like one more fault, so `close` reports it.
            self._errors.append(error)
            raise DropConnection from error
        request.status = response.status
        return response

    def _apply(self, rules: list[Rule], request: Request) -> Response:
        for index, rule in enumerate(rules):
            if not rule.removed.is_set() and rule.matches(request) and self._take(rule):
                request.released = rule.removed
                return rule.fault(request, partial(self._apply, rules[index + 1 :]))
        return self.forward(request)

    def _take(self, rule: Rule) -> bool:
        with self._lock:
            if rule.hits == rule.times:
                return False
            rule.hits += 1
            return True

    def forward(self, request: Request) -> Response:
        url = self.upstreams[request.service] + request.path
        if request.query_string:
            url += f"?{request.query_string}"
        headers = {k: v for k, v in request.headers.items() if k not in NOT_FORWARDED}
        try:
            return fetch(request.method, url, request.body or None, headers)
        except (OSError, HTTPException) as error:
            raise DropConnection from error


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, proxy: Proxy, service: str, *args: Any) -> None:
        self._proxy, self._service = proxy, service
        super().__init__(*args)

    def log_message(self, *_: Any) -> None:
        pass

    def _relay(self) -> None:
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self._service, self.command, path, query, headers, self._read_body())
        try:
            self._send(self._proxy.answer(request))
        except DropConnection:
            self._reset()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _relay  # noqa: N815

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _send(self, response: Response) -> None:
        self.send_response_only(response.status)
        for name, value in response.headers:
            if name.lower() not in NOT_FORWARDED:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        body = b"" if self.command == "HEAD" else response.body
        if isinstance(response, Truncated):
            body, self.close_connection = body[: response.keep], True
        self.wfile.write(body)

    def _reset(self) -> None:
        # Closing with a zero linger time sends RST. The reader holds the socket open until then.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        self.close_connection = True
