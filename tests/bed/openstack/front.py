"""A recording fault proxy before every OpenStack service."""

import re

from bed.openstack.layout import SERVICES
from bed.openstack.project import Project
from bed.pki import Pki
from bed.proxy.faults import Request
from bed.proxy.recorder import Proxy
from bed.web import Response


class Front(Proxy):
    """A client that logs in here stays here.

    The services' own addresses are replaced in every answer, which covers the catalog, version
    documents, paging links and Location headers.
    """

    def __init__(self, project: Project, tls: Pki | None = None) -> None:
        super().__init__({name: project.bed.root(name) for name in SERVICES}, tls)
        self.project = project
        self._fronts = {root: self.urls[name] for name, root in self.upstreams.items()}
        self._roots = re.compile("|".join(rf"{re.escape(root)}\b" for root in self._fronts))
        self.auth_url = self.urls["keystone"] + SERVICES["keystone"][2]

    def clouds_yaml(self) -> str:
        return self.project.clouds_yaml(self.auth_url)

    def forward(self, request: Request) -> Response:
        if request.method != "GET" and request.service != "keystone":
            self.project.wrote = True
        response = super().forward(request)
        response.headers = [(name, self._rewrite(value)) for name, value in response.headers]
        if "json" in response.header("Content-Type"):
            response.body = self._rewrite(response.text).encode()
        return response

    def _rewrite(self, text: str) -> str:
        return self._roots.sub(lambda found: self._fronts[found[0]], text)
