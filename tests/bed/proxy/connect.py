"""A forward proxy for HTTPS_PROXY: it records each CONNECT, and tunnels to loopback only."""

import re
import socket
from collections.abc import Mapping
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any

from bed.proxy.listener import Listener, splice
from bed.support import HOST
from bed.web import is_loopback


class ConnectProxy(Listener):
    def __init__(self, stand_ins: Mapping[str, str] | None = None) -> None:
        """`stand_ins` maps a pattern of host:port to the host:port that answers in its place."""
        self.targets: list[str] = []  # host:port, refused ones included
        super().__init__(partial(_Handler, self.targets, stand_ins or {}))


class _Handler(BaseHTTPRequestHandler):
    rbufsize = 0  # a buffer could swallow the first bytes of the tunnel

    def __init__(self, targets: list[str], stand_ins: Mapping[str, str], *args: Any) -> None:
        self._targets, self._stand_ins = targets, stand_ins
        super().__init__(*args)

    def log_message(self, *_: Any) -> None:
        pass

    def do_CONNECT(self) -> None:
        self._targets.append(self.path)
        matching = (to for named, to in self._stand_ins.items() if re.fullmatch(named, self.path))
        host, _, port = next(matching, self.path).rpartition(":")
        if not is_loopback(host):
            self.send_error(403, "loopback only")
            return
        try:
            upstream = socket.create_connection((HOST if host == "localhost" else host, int(port)))
        except OSError:
            self.send_error(502)
            return
        with upstream:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            splice(self.connection, upstream)
