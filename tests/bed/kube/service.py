"""Plays kube-proxy: a new connection goes to the next endpoint, and an open one stays put."""

import itertools
import socket
from typing import Any

from bed.proxy.listener import Listener, splice
from bed.support import HOST


class Service(Listener):
    """For HTTPS servers, whose TLS passes through. `endpoints` are ports, and may be changed."""

    def __init__(self, endpoints: list[int]) -> None:
        self.endpoints = endpoints
        self._turns = itertools.count()
        super().__init__(None)
        self.url = f"https://{HOST}:{self.port}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        endpoints = list(self.endpoints)
        port = endpoints[next(self._turns) % len(endpoints)]
        with socket.create_connection((HOST, port)) as upstream:
            splice(request, upstream)
