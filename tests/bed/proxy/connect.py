"""A forward proxy for HTTPS_PROXY: it records each CONNECT, and tunnels to loopback only."""

import socket
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any

from bed.proxy.listener import Listener, splice
from bed.support import HOST
from bed.web import is_loopback


class ConnectProxy(Listener):
    def __init__(self) -> None:
        self.targets: list[str] = []  # host:port, refused ones included
        super().__init__(partial(_Handler, self.targets))


class _Handler(BaseHTTPRequestHandler):
    rbufsize = 0  # a buffer could swallow the first bytes of the tunnel

    def __init__(self, targets: list[str], *args: Any) -> None:
        self._targets = targets
        super().__init__(*args)

    def log_message(self, *_: Any) -> None:
        pass

    def do_CONNECT(self) -> None:
        self._targets.append(self.path)
        host, _, port = self.path.rpartition(":")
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
