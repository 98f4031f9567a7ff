"""Fixtures. Servers start on first use and last for the run; all else is fresh for each test."""

import functools
import os
import signal
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("bed.verdict", "bed.review", "bed.stock.verdicts")

from bed import manifests
from bed.aws.moto import Moto
from bed.aws.real_ec2 import RealEc2
from bed.aws.scene import Scene
from bed.kube import cluster_api
from bed.kube.cleanup import SWEPT_WITHOUT_OPENSHIFT, clean
from bed.kube.client import Kube
from bed.kube.kubectl import Kubectl
from bed.kube.openshift import furnished, openshift_crds, set_infrastructure
from bed.kube.server import ControlPlane
from bed.launcher import Launcher
from bed.openstack import lifecycle
from bed.openstack.front import Front
from bed.openstack.layout import Bed
from bed.openstack.project import Project
from bed.pki import Pki
from bed.product import Server
from bed.proxy.connect import ConnectProxy
from bed.proxy.recorder import Proxy
from bed.support import UnavailableError, unique
from bed.tenant import AwsTenant, OpenStackTenant

collect_ignore = [] if os.environ.get("MACHINEGUARD_STOCK_DIR") else ["stock"]


def pytest_configure() -> None:
    # As Ctrl-C does, so that fixtures stop their servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_report_header() -> list[str]:
    return [
        f"OpenShift's CRDs: {openshift_crds() or 'the stand-ins in tests/crds'}",
        f"Cluster API's and HyperShift's CRDs: {cluster_api.real_crds() or 'stand-ins'}",
    ]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Orders the files of a parallel run, so that no worker begins a long one at the end."""
    if getattr(config.option, "loadscopereorder", True):
        return
    long = {it.path for it in items if it.get_closest_marker("timeout")}
    # Their API servers use CPU even when idle, and last for the run, so they should start late.
    late = {it.path for it in items if "management" in getattr(it, "fixturenames", ())}
    items.sort(key=lambda it: (it.path not in long, it.path in late, -it.path.stat().st_size))


def _forbid_skips(report: pytest.TestReport | pytest.CollectReport) -> None:
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI. {reason}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.excinfo and call.excinfo.errisinstance(UnavailableError):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, f"Skipped: {call.excinfo.value}")
    _forbid_skips(report)
    for name in ("product", "stock"):
        if report.failed and (launcher := getattr(item, "funcargs", {}).get(name)):
            report.sections += launcher.logs()
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    _forbid_skips(report)
    return report


# One of each for the run.


@pytest.fixture(scope="session")
def pki(tmp_path_factory: pytest.TempPathFactory) -> Pki:
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="session")
def system_roots(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One certificate, which has signed nothing. A debug build is slow to parse the real roots."""
    return Pki(tmp_path_factory.mktemp("roots")).cert


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory: pytest.TempPathFactory, pki: Pki) -> Iterator[ControlPlane]:
    with furnished(ControlPlane(tmp_path_factory.mktemp("kube"), pki)) as server:
        yield server


@pytest.fixture(scope="module")
def second_control_plane(
    tmp_path_factory: pytest.TempPathFactory, pki: Pki
) -> Iterator[ControlPlane]:
    with furnished(ControlPlane(tmp_path_factory.mktemp("kube"), pki)) as server:
        yield server


@pytest.fixture(scope="session")
def management_planes(
    tmp_path_factory: pytest.TempPathFactory, pki: Pki
) -> Iterator[Callable[[str | None], ControlPlane]]:
    """API servers with nothing of OpenShift's, by the version of Cluster API that they store."""
    with ExitStack() as servers:

        @functools.cache
        def storing(version: str | None) -> ControlPlane:
            server = ControlPlane(tmp_path_factory.mktemp("kube"), pki)
            servers.enter_context(furnished(server, is_openshift=False))
            if version:
                cluster_api.install(Kube(server), version=version)
            return server

        yield storing


@pytest.fixture(scope="session")
def moto_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Moto]:
    moto = Moto(tmp_path_factory.mktemp("moto"))
    moto.start()
    yield moto
    moto.process.kill()


@pytest.fixture(scope="session")
def openstack_bed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bed]:
    with lifecycle.shared_or_own(tmp_path_factory.mktemp("openstack")) as bed:
        yield bed


@pytest.fixture(scope="session")
def openstack_project(openstack_bed: Bed) -> Iterator[Project]:
    project = Project(openstack_bed, unique("openshift"))
    yield project
    project.remove()


# The cluster and the clouds, as a test reaches them.


@pytest.fixture
def kube(control_plane: ControlPlane) -> Iterator[Kube]:
    client = Kube(control_plane)
    yield client
    control_plane.start()  # the test may have stopped it
    clean(client)


@pytest.fixture
def capi_version() -> str | None:
    """A test may parametrize it. With None, the management cluster has no CRD but ours."""
    return cluster_api.NEW


@pytest.fixture
def management(
    management_planes: Callable[[str | None], ControlPlane], capi_version: str | None
) -> Iterator[Kube]:
    """A plain Kubernetes cluster with the CRDs of Cluster API and HyperShift."""
    client = Kube(management_planes(capi_version))
    yield client
    client.server.start()
    clean(client, SWEPT_WITHOUT_OPENSHIFT)


@pytest.fixture
def kubectl(kube: Kube) -> Kubectl:
    return Kubectl(kube)


@pytest.fixture
def aws(moto_server: Moto) -> Moto:
    moto_server.reset()
    return moto_server


@pytest.fixture
def openstack(openstack_project: Project) -> Iterator[Project]:
    yield openstack_project
    openstack_project.reset()


# The clouds, as the product reaches them.


@pytest.fixture
def aws_proxy(aws: Moto) -> Iterator[Proxy]:
    with Proxy({"aws": aws.url}) as proxy:
        yield proxy


@pytest.fixture
def ec2(aws: Moto, aws_proxy: Proxy) -> Iterator[RealEc2]:
    """Goes between `aws_proxy` and moto, so `aws_proxy` still records and breaks requests."""
    layer = RealEc2(aws)
    with layer.proxy:
        aws_proxy.upstreams["aws"] = layer.proxy.url
        yield layer


@pytest.fixture
def aws_scene(aws: Moto, ec2: RealEc2) -> Scene:
    return Scene(aws, ec2)


@pytest.fixture
def openstack_front(openstack: Project) -> Iterator[Front]:
    with Front(openstack) as front:
        yield front


@pytest.fixture
def connect_proxy() -> Iterator[ConnectProxy]:
    proxy = ConnectProxy()
    yield proxy
    proxy.close()


# A cluster on one cloud, with its Infrastructure and Secrets.


def _install(kube: Kube, platform: str, credentials: dict[str, object]) -> Kube:
    set_infrastructure(kube, platform)
    for secret in (credentials, *map(manifests.user_data_secret, ("worker", "master"))):
        kube.create(secret).check()
    return kube


@pytest.fixture
def aws_cluster(kube: Kube, aws_proxy: Proxy) -> Kube:
    return _install(kube, "AWS", manifests.aws_secret())


@pytest.fixture
def openstack_cluster(kube: Kube, openstack_front: Front) -> Kube:
    return _install(kube, "OpenStack", manifests.openstack_secret(openstack_front.clouds_yaml()))


# A tenant of the management cluster, with all that its machines link to.


@pytest.fixture
def aws_tenant(management: Kube, capi_version: str, aws: Moto, aws_proxy: Proxy) -> AwsTenant:
    tenant = AwsTenant(management, aws, capi_version)
    tenant.store(*tenant.surroundings())
    return tenant


@pytest.fixture
def openstack_tenant(
    management: Kube, capi_version: str, openstack: Project, openstack_front: Front
) -> OpenStackTenant:
    tenant = OpenStackTenant(management, openstack, openstack_front, capi_version)
    tenant.store(*tenant.surroundings())
    return tenant


# The product.


@pytest.fixture
def product(
    request: pytest.FixtureRequest, tmp_path: Path, pki: Pki, system_roots: Path
) -> Iterator[Launcher]:
    """Wired to the cluster and to moto if the test uses them, and stopped before they are reset."""
    launcher = Launcher(tmp_path, pki, patient=True)
    launcher.env["SSL_CERT_FILE"] = system_roots
    used = {
        name: request.getfixturevalue(name)
        for name in ("kube", "management", "aws_proxy", "openstack_front")
        if name in request.fixturenames
    }
    launcher.kube = used.get("management") or used.get("kube")
    if "aws_proxy" in used:
        launcher.env["AWS_ENDPOINT_URL"] = used["aws_proxy"].url
    yield launcher
    launcher.close()


@pytest.fixture
def aws_guard(aws_cluster: Kube, product: Launcher) -> Server:
    return product.serve()


@pytest.fixture
def openstack_guard(openstack_cluster: Kube, product: Launcher) -> Server:
    return product.serve()
