"""The cluster and the mock of AWS that all measurements share."""

import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bed import manifests
from bed.aws.moto import Moto
from bed.kube.client import Kube
from bed.kube.openshift import furnish, set_infrastructure
from bed.kube.server import ControlPlane
from bed.launcher import Launcher
from bed.openstack import lifecycle
from bed.openstack.front import Front
from bed.openstack.project import Project
from bed.pki import Pki
from bed.product import Server
from bed.proxy.recorder import Proxy
from bed.support import unique
from benchmark.connection import Connection
from benchmark.generator import Target
from benchmark.reviews import OURS


class Rig:
    """A cluster on AWS. Closing `undo` ends whatever was started."""

    def __init__(self, folder: Path, undo: ExitStack) -> None:
        self.folder = folder
        self.pki = Pki(self.subfolder("pki"))
        self._tls = ssl.create_default_context(cafile=self.pki.ca)

        control_plane = ControlPlane(self.subfolder("kube"), self.pki)
        undo.callback(control_plane.stop)
        control_plane.start()
        self.kube = Kube(control_plane)
        furnish(self.kube)
        set_infrastructure(self.kube, "AWS")
        self.kube.create(manifests.aws_secret()).check()
        self.kube.create(manifests.user_data_secret("worker")).check()

        self.moto = moto = Moto(self.subfolder("moto"))
        undo.callback(moto.process.kill)
        moto.start()
        moto.reset()
        self.kms_key: str = moto.client("kms").create_key()["KeyMetadata"]["Arn"]
        self.aws = undo.enter_context(Proxy({"aws": moto.url}))
        self.env = {"AWS_ENDPOINT_URL": self.aws.url}

    def subfolder(self, name: str) -> Path:
        folder = self.folder / unique(name)
        folder.mkdir()
        return folder

    @contextmanager
    def serve(self, *flags: object) -> Iterator[Server]:
        """A new server, which the API server does not call."""
        launcher = Launcher(self.subfolder("machineguard"), self.pki)
        launcher.kube = self.kube
        launcher.env |= self.env
        try:
            yield launcher.serve(*flags, register=False)
        finally:
            launcher.close()

    def target(self, server: Server, route: str = "validate") -> Target:
        """With the time-out that an API server adds."""
        return Target(OURS, f"{server.url}/{route}?timeout=30s", self.pki.ca, server.pid)

    def connect(self, server: Server) -> Connection:
        return Connection(server.url, self._tls)

    def connect_to_api(self) -> Connection:
        api = self.kube.server
        return Connection(api.url, self._tls, {"Authorization": f"Bearer {api.admin_token}"})

    @contextmanager
    def on_openstack(self) -> Iterator[Front]:
        """For the block, the cluster is on OpenStack."""
        with ExitStack() as undo:
            cloud = undo.enter_context(lifecycle.shared_or_own(self.subfolder("openstack")))
            project = Project(cloud, unique("bench"))
            undo.callback(project.remove)
            front = undo.enter_context(Front(project))
            secret = self.kube.create(manifests.openstack_secret(front.clouds_yaml())).check()
            undo.callback(self.kube.delete, secret)
            undo.callback(set_infrastructure, self.kube, "AWS")
            set_infrastructure(self.kube, "OpenStack")
            yield front
