"""A recording fault proxy before the API server. It holds whole replies, so it suits no watch."""

from bed.kube.server import ControlPlane
from bed.pki import Pki
from bed.proxy.faults import Request
from bed.proxy.recorder import NOT_FORWARDED, Proxy
from bed.web import Response, fetch


class ApiFront(Proxy):
    def __init__(self, server: ControlPlane, tls: Pki) -> None:
        super().__init__({"kube": server.url}, tls)
        self._server = server
        self.kubeconfig = server.kubeconfig(url=self.url)

    def forward(self, request: Request) -> Response:
        url = f"{self._server.url}{request.path}?{request.query_string}"
        headers = {k: v for k, v in request.headers.items() if k not in NOT_FORWARDED}
        return fetch(request.method, url, request.body or None, headers, ca=self._server.ca)
