"""The actuator keeps to a Machine's own instance, and takes turns with the stock controller."""

import copy
import time

import pytest
import yaml

from bed import manifests, reconciling
from bed.kube.client import ref
from bed.kube.nodes import (
    StockConfigMapLock,
    await_gone,
    await_phase,
    condition,
    is_evicted,
    join,
    phase,
    run_pod,
)
from bed.kube.openshift import make_live, set_cluster_version
from bed.names import FINALIZER, INFRA_ID
from bed.support import wait_for

ALWAYS = ("--actuator", "always", "--interval=1s")
LOCATION = "machineguard.io/instance-location"
ACTIVE = "machineguard_actuator_active"


class Aws:
    name = "aws"

    def __init__(self, request):
        self.kube = request.getfixturevalue("aws_cluster")
        self._moto = request.getfixturevalue("aws")

    def launch(self, machine):
        return self._moto.launch_machine(machine)["InstanceId"]

    def runs(self, instance):
        [found] = self._moto.ec2.describe_instances(InstanceIds=[instance])["Reservations"]
        return found["Instances"][0]["State"]["Name"] == "running"


class OpenStack:
    name = "openstack"

    def __init__(self, request):
        self.kube = request.getfixturevalue("openstack_cluster")
        self._project = request.getfixturevalue("openstack")

    def launch(self, machine):
        return self._project.boot_machine(machine)["id"]

    def runs(self, instance):
        servers = self._project.get("nova", "/servers/detail")["servers"]
        return any((each["id"], each["status"]) == (instance, "ACTIVE") for each in servers)


@pytest.fixture(params=[Aws, OpenStack])
def cloud(request):
    return request.param(request)


def running(cloud, name):
    """The Machine, its instance's id and its Node, as the stock controllers leave them."""
    machine = cloud.kube.create(manifests.machine(cloud.name, f"{INFRA_ID}-{name}")).check()
    instance = cloud.launch(machine)
    make_live(cloud.kube, machine, instance)
    return machine, instance, join(cloud.kube, machine)


def exported_as(kube, machine, name):
    exported = copy.deepcopy(kube.get(machine))
    kept = {key: exported["metadata"][key] for key in ("namespace", "labels", "annotations")}
    exported["metadata"] = kept | {"name": name, "finalizers": [FINALIZER]}
    return kube.create(exported).check()


def why(product, kube, machine):
    words = ("why", machine["metadata"]["name"], "--kubeconfig", kube.kubeconfig, "-o", "json")
    return {cause["id"]: cause["message"] for cause in product.run(*words).json()["causes"]}


def await_event(kube, machine, reason):
    def said():
        return dict(reconciling.events(kube, machine, "actuator")).get(reason)

    return wait_for(f"a {reason} Event", said, 90)


def test_a_copy_neither_adopts_nor_deletes_the_originals_instance(cloud, kube, aws_proxy, product):
    original, instance, node = running(cloud, "original")
    pod = run_pod(kube, node)
    time.sleep(1)  # age is counted in seconds, and a real copy is younger than its original
    plain, linked, last = (exported_as(kube, original, name) for name in ("a", "b", "c"))
    kube.set_status(linked, kube.get(original)["status"])
    reconciling.start(product, kube, *ALWAYS)

    for each in (plain, linked):
        assert original["metadata"]["name"] in await_event(kube, each, "InstanceShared")
        assert original["metadata"]["name"] in why(product, kube, each)["instance-shared"]
    assert phase(kube, plain) == "Provisioning"
    assert "addresses" not in kube.get(plain)["status"]
    assert (phase(kube, original), why(product, kube, original)) == ("Running", {})

    for each in (plain, linked):
        kube.delete(each).check()
    for each in (plain, linked):
        await_gone(kube, each)
    kube.delete(original).check()
    assert "/c" in await_event(kube, original, "InstanceShared")
    assert cloud.runs(instance)
    assert not kube.get(node)["spec"].get("unschedulable")
    assert not is_evicted(kube, pod)

    skip = {"machine.openshift.io/exclude-node-draining": ""}
    kube.delete(last).check()
    await_gone(kube, last)
    kube.patch(original, {"metadata": {"annotations": skip}}).check()
    await_gone(kube, original, 120)
    assert not cloud.runs(instance)
    assert not kube.exists(node)


def test_a_secret_for_another_project_neither_fails_nor_releases_a_machine(
    request, openstack, openstack_front, kube, product
):
    cloud = OpenStack(request)
    machine, server, _ = running(cloud, "master-0")
    never_seen, its_server, _ = running(cloud, "worker-0")
    kube.delete(never_seen).check()
    right = manifests.openstack_secret(openstack_front.clouds_yaml())
    elsewhere = openstack.neighbour().cloud(openstack_front.auth_url)
    wrong = manifests.openstack_secret(yaml.safe_dump({"clouds": {"openstack": elsewhere}}))

    def await_doubt(words):
        def doubts():
            assert phase(kube, machine) == "Running"
            exists = condition(kube, machine, "InstanceExists")
            return exists.get("status") == "Unknown" and words in exists["message"]

        wait_for("the doubt", doubts, 90)

    kube.apply(wrong).check()
    reconciling.start(product, kube, *ALWAYS)
    await_doubt("its Node is Ready")
    assert "its Node is Ready" in await_event(kube, never_seen, "FailedDelete")
    kube.apply(right).check()
    await_gone(kube, never_seen, 180)
    assert not cloud.runs(its_server)
    wait_for("the record", lambda: LOCATION in kube.get(machine)["metadata"]["annotations"], 90)
    assert openstack.project_id in kube.get(machine)["metadata"]["annotations"][LOCATION]

    kube.apply(wrong).check()
    await_doubt(openstack.project_id)
    causes = why(product, kube, machine)
    assert causes.keys() == {"cloud-error", "not-checked"}
    assert "cannot look for the instance" in causes["cloud-error"]
    kube.delete(machine).check()
    assert openstack.project_id in await_event(kube, machine, "FailedDelete")
    assert cloud.runs(server)

    kube.apply(right).check()
    await_gone(kube, machine, 180)
    assert not cloud.runs(server)


@pytest.mark.parametrize(("account", "fails"), [("123456789012", True), ("999999999999", False)])
def test_an_absence_counts_only_in_the_recorded_aws_account(
    account, fails, aws_cluster, kube, product
):
    machine = kube.create(manifests.machine("aws")).check()
    reconciling.start(product, kube, *ALWAYS)
    seen = await_phase(kube, machine, "Provisioned")["metadata"]["annotations"][LOCATION]
    assert seen == "account 123456789012, region us-east-1"

    absent = manifests.machine("aws")
    absent["metadata"]["annotations"] = {LOCATION: seen.replace("123456789012", account)}
    absent["spec"]["providerID"] = "aws:///us-east-1a/i-0123456789abcdef0"
    absent = kube.create(absent).check()
    wait_for("the first look", lambda: condition(kube, absent, "InstanceExists"))
    kube.set_status(absent, {"nodeRef": {"kind": "Node", "name": "gone"}})
    await_event(kube, absent, "InstanceMissing" if fails else "FailedUpdate")
    assert (phase(kube, absent) == "Failed") == fails


@pytest.mark.parametrize(("release", "mode"), [("4.7.60", "always"), (None, "standby")])
def test_an_old_openstack_controllers_config_map_is_respected_and_held(
    release, mode, openstack_cluster, kube, product
):
    if release:
        set_cluster_version(kube, release)
    lock = StockConfigMapLock(kube)
    lock.renew(seconds=600)
    # It makes no progress, so the actuator stays.
    waiting = manifests.machine("openstack", userDataSecret={"name": "missing"})
    kube.create(waiting).check()
    flags = ("--actuator", mode, "--standby-after=1s", "--lease-duration=8s", "--interval=1s")
    daemon = reconciling.start(product, kube, *flags)
    wait_for("some passes", lambda: reconciling.passes(daemon, "backfill") >= 5, 60)
    assert (daemon.metric(ACTIVE), phase(kube, waiting)) == (0, "")
    assert not kube.exists(ref("Lease", "cluster-api-provider-openstack-leader"))

    lock.renew(seconds=1)
    await_phase(kube, waiting, "Provisioning")
    claimed = lock.record()
    assert claimed["holderIdentity"] not in ("", "stock-controller")
    assert (claimed["leaseDurationSeconds"], claimed["leaderTransitions"]) == (8, 1)
    wait_for("a renewal", lambda: lock.record()["renewTime"] != claimed["renewTime"])

    lock.renew(seconds=600)
    wait_for("the actuator to stop", lambda: daemon.metric(ACTIVE) == 0)
    lock.renew(seconds=1)
    if mode == "always":
        wait_for("the actuator to return", lambda: daemon.metric(ACTIVE) == 1)
        assert daemon.stop() == 0
        assert lock.record()["holderIdentity"] == ""


def test_an_old_aws_controllers_config_map_is_respected(aws_cluster, kube, product):
    set_cluster_version(kube, "4.5.41")
    lock = StockConfigMapLock(kube, "aws")
    lock.renew(seconds=600)
    # With the administrator's rights, since the chart installs on no such release.
    flags = (f"--kubeconfig={kube.kubeconfig}", "--lease-duration=8s", "--interval=1s")
    daemon = product.daemon(reconciling.NAME, "--actuator=always", *flags)
    wait_for("some passes", lambda: reconciling.passes(daemon, "backfill") >= 5, 60)
    assert daemon.metric(ACTIVE) == 0
    lock.renew(seconds=1)
    wait_for("the actuator to start", lambda: daemon.metric(ACTIVE) == 1)
    assert lock.record()["holderIdentity"] not in ("", "stock-controller")
