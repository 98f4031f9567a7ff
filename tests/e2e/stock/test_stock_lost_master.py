"""Edits, restores and replacements of Machines whose servers a stock provider launched."""

import shlex

import pytest

from bed import reconciling
from bed.kube import nodes
from bed.kube.client import ref
from bed.kube.openshift import set_cluster_version
from bed.manifests import MACHINE_SPEC, machine, spec_patch
from bed.names import FINALIZER, INFRA_ID
from bed.openstack.contents import NOTHING, contents, names, server_ids
from bed.proxy import faults
from bed.stock.lives import PATIENCE, annotations, await_running, await_visit, name
from bed.stock.programs import CAPO, MAPO
from bed.support import wait_for
from bed.verdict import ANY, assert_admitted, assert_denied

pytestmark = pytest.mark.timeout(900)

BOOT_EDIT = ("control-plane-boot-edit", f"{MACHINE_SPEC}.image")
DESTROYS = ("live-edit-destroys-server", MACHINE_SPEC)
ETCD_HOOK = {"name": "EtcdQuorumOperator", "owner": "clusteroperator/etcd"}
STATE = "machine.openshift.io/instance-state"


@pytest.fixture
def start(openstack_cluster, stock):
    def start(program):
        set_cluster_version(openstack_cluster, program.release)
        return stock.start(program)

    return start


def master(index):
    return machine("openstack", f"{INFRA_ID}-master-{index}", role="master", image="rhcos-lab")


def replace(product, kube, *words):
    return product.start("replace", *words, "--execute", "--kubeconfig", kube.kubeconfig)


def await_successor(kube, run):
    def successor():
        assert run.running, run.log
        found = kube.items("Machine")
        return [m for m in found if "machineguard.io/replaces" in m["metadata"]["annotations"]]

    return wait_for("the successor", successor, PATIENCE)[0]


def await_said(run, text):
    wait_for(repr(text), lambda: text in run.log or not run.running, PATIENCE)
    assert text in run.log


@pytest.mark.needs(CAPO)
def test_without_us_an_image_edit_loses_the_master(start, kube, kubectl, openstack):
    provider = start(CAPO)
    lost = kube.create(master(0)).check()
    await_running(kube, lost)
    openstack.delete_image("rhcos-lab")
    await_visit(kube, provider, lost)
    wait_for("updates to fail", lambda: annotations(kube, lost)[STATE] == "ERROR", PATIENCE)
    assert list(server_ids(openstack)) == [name(lost)]

    assert_admitted(kubectl.patch(lost, spec_patch(lost, image="rhcos-4.5")))
    wait_for("the server to go", lambda: not server_ids(openstack), PATIENCE)
    await_visit(kube, provider, lost)
    failed = nodes.await_phase(kube, lost, "Failed", PATIENCE)
    assert failed["status"]["errorMessage"] == "Can't find created instance."
    assert names(openstack) == NOTHING


@pytest.mark.parametrize(
    ("program", "denials"), [(CAPO, {BOOT_EDIT, DESTROYS}), (MAPO, {BOOT_EDIT})], ids=["4.7", "new"]
)
def test_with_us_the_edit_is_refused_and_the_master_is_replaced(
    program, denials, start, product, kube, kubectl, openstack, openstack_front
):
    has_etcd_hooks = program is MAPO
    openstack.set_quota("nova", instances=4, cores=-1, ram=-1)
    provider = start(program)
    product.serve()
    old, *others = masters = [kube.create(master(index)).check() for index in range(3)]
    await_running(kube, *masters)
    for each in masters if has_etcd_hooks else ():
        kube.patch(each, {"spec": {"lifecycleHooks": {"preDrain": [ETCD_HOOK]}}}).check()
    before = server_ids(openstack)
    kept = [kube.get(each)["spec"] for each in others]
    openstack.delete_image("rhcos-lab")
    openstack_front.forget()

    denial = kubectl.patch(old, spec_patch(old, image="rhcos-4.5"))
    assert_denied(denial, denials, ANY)
    # A busy cloud may be too slow for a look-up, which is no verdict on the edit.
    assert {warning.rule for warning in denial.warnings} <= {"fact-unknown"}
    await_visit(kube, provider, *masters)
    assert server_ids(openstack) == before

    command = denial.said("control-plane-boot-edit").partition("machineguard replace")[2]
    run = replace(product, kube, *shlex.split(command))
    new = await_successor(kube, run)
    nodes.await_phase(kube, new, "Provisioned", PATIENCE)
    await_said(run, f"{name(new)} has no Node")
    assert server_ids(openstack).items() > before.items()
    await_running(kube, new)
    if has_etcd_hooks:
        await_said(run, "held by hook EtcdQuorumOperator")
        await_visit(kube, provider, old)
        assert name(old) in server_ids(openstack)
        kube.patch(old, {"spec": {"lifecycleHooks": None}}).check()  # as the etcd operator does
    assert run.wait(PATIENCE) == 0, run.log
    assert (f"remove the etcd member of {name(old)} by hand" in run.log) != has_etcd_hooks

    await_visit(kube, provider, new, *others)
    held = contents(openstack)
    servers = {server["name"]: server for server in held["servers"]}
    assert servers[name(new)]["image"]["id"] == openstack.image_id("rhcos-4.5")
    assert {server["status"] for server in held["servers"]} == {"ACTIVE"}
    assert sorted(p["device_id"] for p in held["ports"]) == sorted(server_ids(openstack).values())
    phases = {name(each): each["status"]["phase"] for each in kube.items("Machine")}
    assert phases == dict.fromkeys(map(name, (new, *others)), "Running")
    assert set(servers) == set(map(name, kube.items("Node"))) == set(phases)
    assert [kube.get(each)["spec"] for each in others] == kept
    writes = openstack_front.calls(lambda call: call.method != "GET", path="/servers(/[^/]+)?$")
    assert [(w.method, w.path.rpartition("/")[2]) for w in writes if w.status < 300] == [
        ("POST", "servers"),
        ("DELETE", before[name(old)]),
    ]
    assert all("gophercloud" in write.headers["user-agent"] for write in writes)


@pytest.mark.needs(CAPO)
def test_replace_outlasts_a_failed_launch_and_a_search_by_part_of_a_name(
    start, product, kube, openstack, openstack_front
):
    provider = start(CAPO)
    product.serve()
    old = kube.create(machine("openstack", f"{INFRA_ID}-infra")).check()
    await_running(kube, old)

    with openstack_front.inject(faults.status(503), method="POST", path="/servers$"):
        run = replace(product, kube, name(old), "--set", "flavor=m1.xlarge")
        new = await_successor(kube, run)
        await_said(run, "its provider reports an error")
    await_running(kube, new)
    assert run.wait(PATIENCE) == 0, run.log
    assert names(openstack) == NOTHING | {"servers": [name(new)], "ports": [name(new)]}

    # The control: beside a name that contains its own, a Machine outlasts its server.
    await_running(kube, kube.create(machine("openstack", f"{name(new)}-next")).check())
    kube.delete(new).check()
    wait_for("the server to go", lambda: name(new) not in server_ids(openstack), PATIENCE)
    await_visit(kube, provider, new)
    assert nodes.phase(kube, new) == "Deleting"


def restore(kube, live, **spec):
    """Makes the Machine anew from a backup, which has no status. No provider may be running."""
    stored = kube.get(live)
    kube.patch(live, {"metadata": {"finalizers": None}}).check()
    kube.delete(live).check()
    backup = ref("Machine", name(live), spec=stored["spec"] | spec)
    backup["metadata"] |= {key: stored["metadata"][key] for key in ("labels", "annotations")}
    backup["metadata"]["finalizers"] = [FINALIZER]
    return kube.create(backup)


@pytest.mark.needs(CAPO)
def test_a_server_outlives_our_backfill_a_restore_and_an_edit_that_is_taken_back(
    start, product, kube, openstack
):
    provider = start(CAPO)
    control, backfilled, restored, reverted = machines = [
        kube.create(machine("openstack", f"{INFRA_ID}-{word}")).check()
        for word in ("control", "backfilled", "restored", "reverted")
    ]
    await_running(kube, *machines)
    await_visit(kube, provider, *machines)
    before = server_ids(openstack)
    # The provider leaves the server alone for as long as the image is missing.
    kube.patch(reverted, spec_patch(reverted, image="misspelt")).check()
    await_visit(kube, provider, reverted)
    provider.kill()
    restore(kube, control, metadata={"labels": {}}).check()

    product.serve()
    fresh = kube.create(machine("openstack"), dry_run=True).check()
    assert fresh["spec"]["metadata"] != kube.get(restored)["spec"]["metadata"]
    assert_admitted(restore(kube, restored), ANY)
    assert_denied(kube.patch(reverted, spec_patch(reverted, image="rhcos-lab")), {DESTROYS}, ANY)
    assert_admitted(kube.patch(reverted, spec_patch(reverted, image="rhcos-4.5")), ANY)
    assert "machineguard.io/guarded" not in annotations(kube, backfilled)
    reconciling.once(product, kube).check_returncode()
    assert "machineguard.io/guarded" in annotations(kube, backfilled)

    provider.launch()
    await_visit(kube, provider, *machines)
    del before[name(control)]
    assert server_ids(openstack) == before
