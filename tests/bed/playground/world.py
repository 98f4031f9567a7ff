"""Starts the servers of the playground, and furnishes its cluster."""

from contextlib import ExitStack
from pathlib import Path

from bed import manifests, names
from bed.aws.moto import Moto
from bed.kube.client import Kube
from bed.kube.openshift import furnish, make_live, set_infrastructure
from bed.kube.server import ControlPlane
from bed.launcher import Launcher
from bed.openstack import lifecycle
from bed.openstack.project import Project
from bed.pki import Pki
from bed.support import UnavailableError, unique

# With no platform, the product judges each spec by its kind, so one cluster serves both clouds.
PLATFORMS = {"aws": "AWS", "openstack": "OpenStack", None: ""}
MASTERS = {"aws": f"{names.INFRA_ID}-aws-master", "openstack": f"{names.INFRA_ID}-openstack-master"}


def say(text: str) -> None:
    print(text, flush=True)


def _kill_daemons(launcher: Launcher) -> None:
    """Not `close`, which talks to the API server, and Ctrl-C has reached that too."""
    for daemon in launcher.daemons:
        daemon.kill()


class World:
    """`cloud` is "aws", "openstack", or None for both. Closing `undo` ends whatever was started."""

    def __init__(self, folder: Path, cloud: str | None, undo: ExitStack) -> None:
        self.folder, self._undo = folder, undo
        self.aws: Moto | None = None
        self.openstack: Project | None = None
        self._pki = Pki(self._subfolder("pki"))

        self.kube = self._start_cluster(PLATFORMS[cloud])
        if cloud != "openstack":
            self.aws = self._start_aws()
        if cloud != "aws":
            try:
                self.openstack = self._start_openstack()
            except UnavailableError as missing:
                if cloud:
                    raise
                say(f"*** SKIPPED: OpenStack: {missing} ***")

        say("Starting machineguard")
        launcher = Launcher(self._subfolder("machineguard"), self._pki)
        undo.callback(_kill_daemons, launcher)
        launcher.kube = self.kube
        if self.aws:
            launcher.env["AWS_ENDPOINT_URL"] = self.aws.url
        self.server = launcher.serve()

    def _subfolder(self, name: str) -> Path:
        folder = self.folder / "servers" / name
        folder.mkdir(parents=True)
        return folder

    def _start_cluster(self, platform: str) -> Kube:
        say("Starting etcd and kube-apiserver")
        control_plane = ControlPlane(self._subfolder("kube"), self._pki)
        self._undo.callback(control_plane.stop)
        control_plane.start()
        kube = Kube(control_plane)
        furnish(kube)
        set_infrastructure(kube, platform)
        for role in ("worker", "master"):
            kube.create(manifests.user_data_secret(role)).check()
        return kube

    def _start_aws(self) -> Moto:
        say("Starting moto, a mock of AWS")
        moto = Moto(self._subfolder("moto"))
        self._undo.callback(moto.process.kill)
        moto.start()
        moto.reset()
        self.kube.create(manifests.aws_secret()).check()
        master = self.kube.create(manifests.machine("aws", MASTERS["aws"], role="master")).check()
        make_live(self.kube, master, moto.launch_machine(master)["InstanceId"])
        return moto

    def _start_openstack(self) -> Project:
        say("Starting OpenStack, which can take a few minutes")
        bed = self._undo.enter_context(lifecycle.shared_or_own(self._subfolder("openstack")))
        project = Project(bed, unique("playground"))
        if not bed.dir.is_relative_to(self.folder.resolve()):  # the cloud outlives us
            self._undo.callback(project.remove)
        self.kube.create(manifests.openstack_secret(project.clouds_yaml())).check()
        name, image = MASTERS["openstack"], "rhcos-lab"
        master = self.kube.create(manifests.machine("openstack", name, role="master", image=image))
        server = project.boot(name, image=image, flavor="m1.xlarge")
        make_live(self.kube, master.check(), server["id"])
        return project
