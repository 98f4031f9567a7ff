"""Orphans are found and deleted, and nothing else is.

Wherever something must survive, a true orphan beside it goes, which shows that the sweep ran.
"""

from dataclasses import replace
from urllib.parse import urlencode

import pytest

from bed import manifests, reconciling
from bed.kube.openshift import make_live
from bed.names import INFRA_ID
from bed.openstack.leftovers import DO_NOT_DELETE, Leftovers, ids
from bed.proxy import faults
from bed.support import wait_for

ANY_AGE = ("--orphan-min-age", "0s")
GENERATED = "pool-x7k2p"
SIGHTINGS = 2
PATIENCE = 180


@pytest.fixture
def ours(openstack):
    return Leftovers(openstack)


@pytest.fixture(autouse=True)
def pool(openstack_cluster):
    openstack_cluster.create(manifests.machine_set("openstack", f"{INFRA_ID}-pool")).check()


@pytest.fixture
def machine(openstack_cluster):
    """Still provisioning: it records no server."""
    machine = manifests.machine("openstack", f"{INFRA_ID}-worker-a")
    openstack_cluster.create(machine).check()
    return machine


@pytest.fixture
def orphans(openstack_cluster, product):
    command = ("orphans", "--kubeconfig", openstack_cluster.kubeconfig, "-o", "json")
    return lambda *flags: product.run(*command, *flags)


@pytest.fixture
def start_sweeping(openstack_cluster, product):
    flags = ("--kubeconfig", openstack_cluster.kubeconfig, "--lease-namespace", "default")
    flags += ("--interval", "1s", "--orphans", "delete", "--orphan-sightings", SIGHTINGS, *ANY_AGE)
    return lambda: product.daemon("machineguard-reconciler", *flags)


def listed(run):
    assert run.returncode == 1, run.stdout + run.stderr
    return ids(*run.json()["orphans"])


def deleted(front):
    return {call.path.rpartition("/")[2] for call in front.calls(method="DELETE")}


def await_deletion(front, *resources):
    """And then enough sweeps for anything else to be deleted that ever would be."""
    wait_for("the deletions", lambda: ids(*resources) <= deleted(front), PATIENCE)
    await_sweeps(front)


def await_sweeps(front):
    def begun():
        return len(front.calls(path="/servers/detail$"))

    enough = begun() + SIGHTINGS + 1
    wait_for("more sweeps", lambda: begun() >= enough, PATIENCE)


def test_a_second_server_is_deleted_and_the_machines_own_is_not(
    ours, machine, orphans, start_sweeping, openstack_cluster, openstack_front
):
    own_port = ours.port("worker-a-0")
    own = ours.server("worker-a", own_port)
    make_live(openstack_cluster, machine, own["id"])
    kept = ours.remaining()
    port = ours.port(f"{GENERATED}-0")
    trunk = ours.trunk(port)
    twin = ours.server("worker-a", port)
    volume = ours.volume(f"{GENERATED}-root")

    young = orphans()
    assert (young.returncode, young.json()["orphans"]) == (0, [])
    found = orphans(*ANY_AGE)
    assert listed(found) == ids(twin, volume, port, trunk)
    [evidence] = [o["evidence"] for o in found.json()["orphans"] if o["id"] == twin["id"]]
    assert own["id"] in evidence
    assert not deleted(openstack_front)

    reconciler = start_sweeping()
    await_deletion(openstack_front, twin, trunk, port, volume)
    assert ours.remaining() == kept
    assert reconciler.metric("machineguard_orphans_deleted_total", kind="instance") == 1


def test_only_a_true_orphan_is_deleted(ours, machine, orphans, start_sweeping, openstack_front):
    sibling = Leftovers(ours.project, f"{INFRA_ID}-2")
    floating = ours.port("keepalived")
    pairs = [{"ip_address": floating["fixed_ips"][0]["ip_address"]}]
    ours.port("worker-a-0", allowed_address_pairs=pairs)  # awaits the Machine's server
    ours.port("api-port")
    ours.port("bootstrap-port")
    ours.port("balancer", device_owner="Octavia", device_id="lb-1")
    ours.port("by-hand", tags=[])
    ours.port("in-capitals", tags=[ours.tag.upper()])
    ours.persistent_volume()
    sibling.port("worker-a-0", description=sibling.description)
    sibling.port("copied-0", tags=[ours.tag, *sibling.provider_tags])
    sibling.volume("worker-a-root")
    protected = ours.port(f"{GENERATED}-1", tags=[ours.tag, DO_NOT_DELETE])
    unproven = ours.volume("scratch")
    kept = ours.remaining()
    untagged = ours.port(f"{GENERATED}-0", tags=[], description=ours.description)
    volume = ours.volume(f"{GENERATED}-root")

    assert listed(orphans(*ANY_AGE)) == ids(untagged, volume, protected, unproven)

    start_sweeping()
    await_deletion(openstack_front, untagged, volume)
    assert deleted(openstack_front) == ids(untagged, volume)
    assert ours.remaining() == kept


def test_a_provisioning_machines_port_is_an_orphan_once_the_machine_is_gone(
    ours, machine, orphans, openstack_cluster
):
    openstack_cluster.create(manifests.machine("openstack")).check()
    port = ours.port("worker-a-0")
    assert orphans(*ANY_AGE).returncode == 0

    openstack_cluster.delete(machine).check()
    assert listed(orphans(*ANY_AGE)) == ids(port)


def test_nothing_is_deleted_while_a_second_page_fails(
    ours, machine, orphans, start_sweeping, openstack_front
):
    ports = [ours.port(f"{GENERATED}-{index}") for index in range(2)]

    def one_per_page(request, forward):
        query = urlencode(request.query | {"limit": 1}, doseq=True)
        return forward(replace(request, query_string=query))

    openstack_front.inject(one_per_page, path="/ports$")
    with openstack_front.inject(faults.status(500), lambda call: "marker" in call.query):
        blind = orphans(*ANY_AGE)
        assert (blind.returncode, blind.stdout) == (2, "")
        assert "Neutron is failing" in blind.stderr

        reconciler = start_sweeping()
        failures = "machineguard_orphan_sweep_failures_total"
        wait_for("failed sweeps", lambda: reconciler.metric(failures) > SIGHTINGS, PATIENCE)
        assert not deleted(openstack_front)

    wait_for("the deletions", lambda: deleted(openstack_front) == ids(*ports), PATIENCE)


def test_nothing_is_deleted_while_there_is_no_machine(
    ours, start_sweeping, openstack_cluster, openstack_front
):
    port = ours.port(f"{GENERATED}-0")
    reconciler = start_sweeping()
    wait_for("a sighting", lambda: reconciler.metric("machineguard_orphans"), PATIENCE)
    await_sweeps(openstack_front)
    assert not deleted(openstack_front)

    openstack_cluster.create(manifests.machine("openstack")).check()
    wait_for("the deletion", lambda: deleted(openstack_front) == ids(port), PATIENCE)


def test_a_project_without_the_machines_servers_is_not_called_clean(
    ours, machine, orphans, openstack, openstack_front, openstack_cluster, product
):
    kube = openstack_cluster
    # As on 4.7, only an annotation records the server. That has no mark, so is in no listing.
    annotations = {"openstack-resourceId": openstack.boot()["id"]}
    kube.patch(machine, {"metadata": {"annotations": annotations}}).check()
    assert orphans().returncode == 0

    elsewhere = openstack.neighbour().clouds_yaml(openstack_front.auth_url)
    kube.replace(manifests.openstack_secret(elsewhere)).check()
    blind = product.run("orphans", "--kubeconfig", kube.kubeconfig)
    assert (blind.returncode, blind.stdout) == (2, "")
    sweep = reconciling.once(product, kube)
    assert sweep.returncode == 1
    for run in (blind, sweep):
        assert "holds none of the 1 instance that Machines record" in run.stderr


def test_the_list_warns_of_a_persistent_volume_that_would_go_with_a_server(
    ours, openstack, orphans
):
    server, data = ours.server("lost", ours.port("lost-0")), ours.persistent_volume()

    def warning():
        (found,) = (it for it in orphans(*ANY_AGE).json()["orphans"] if it["id"] == server["id"])
        return found.get("warning")

    assert warning() is None
    body = {"volumeAttachment": {"volumeId": data["id"], "delete_on_termination": True}}
    path = f"/servers/{server['id']}/os-volume_attachments"
    openstack.call("POST", "nova", path, body, {"OpenStack-API-Version": "compute 2.85"})
    assert f"would delete volume {data['id']}" in wait_for("the attachment", warning, 60)
