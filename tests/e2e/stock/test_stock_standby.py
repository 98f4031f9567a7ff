"""The actuator and a stock OpenStack provider take turns at the same Machines."""

import json
import re
import time

import pytest

from bed import manifests, reconciling
from bed.kube import nodes, quiet
from bed.kube.openshift import set_cluster_version
from bed.names import INFRA_ID, NAMESPACE
from bed.openstack.contents import NOTHING, contents, names, server_ids
from bed.proxy import faults
from bed.stock.lives import PATIENCE, annotations, await_running, await_visit, delete, name
from bed.stock.programs import CAPO, MAPO
from bed.support import wait_for

pytestmark = pytest.mark.parametrize("program", [MAPO, CAPO])

LEASE_SECONDS = 111  # the least that the providers' fixed renew deadline allows
RENEWAL_SECONDS = 20
ELECTION = (
    "--leader-elect",
    f"--leader-elect-resource-namespace={NAMESPACE}",
    f"--leader-elect-lease-duration={LEASE_SECONDS}s",
    "-v=4",  # logs whom it waits for
)
ROOT_VOLUME = {"sourceType": "image", "sourceUUID": "rhcos-4.5", "diskSize": 1}
TAKEOVERS = "machineguard_actuator_takeovers_total"

COMPARED = {
    "servers": "name status image flavor tags metadata key_name config_drive security_groups "
    "OS-EXT-AZ:availability_zone",
    "ports": "name description tags network_id security_groups port_security_enabled "
    "admin_state_up binding:vnic_type device_owner",
    "trunks": "name description tags",
    "volumes": "name description size volume_type availability_zone bootable status metadata",
}
OUR_MARKS = {"volumes.metadata", "annotations.machineguard.io/instance-location"}
DIFFERENCES = {
    MAPO: OUR_MARKS,
    CAPO: OUR_MARKS
    | {
        f"{kind}.{key}"
        for kind in ("ports", "trunks", "volumes")
        for key in ("name", "description")
    }
    | {"annotations.instance-status", "annotations.openstack-ip-address"}
    | {"spec.providerID", "status.conditions"},
}


def worker(word):
    return manifests.machine(
        "openstack",
        f"{INFRA_ID}-{word}",
        trunk=True,
        configDrive=True,
        availabilityZone="az1",
        serverGroupName="workers",
        rootVolume=ROOT_VOLUME | {"availabilityZone": "nova"},
    )


def portrait(kube, cloud, machine):
    """A Machine and what it has in the cloud, without its own name, id and address."""
    own = {
        kind: [each for each in found if each["name"].startswith(name(machine))]
        for kind, found in contents(cloud).items()
    }
    (server,), (port,), (trunk,), (volume,) = own.values()
    assert (port["device_id"], trunk["port_id"]) == (server["id"], port["id"])
    stored = kube.get(machine)
    status = stored["status"]
    parts = {kind: {key: own[kind][0][key] for key in COMPARED[kind].split()} for kind in own}
    parts["ports"]["pairs"] = [pair["ip_address"] for pair in port["allowed_address_pairs"]]
    parts["volumes"]["image"] = volume["volume_image_metadata"]["image_id"]
    parts |= {key: stored["metadata"][key] for key in ("labels", "annotations")}
    # Go writes some empty maps and drops others.
    parts["spec"] = {key: stored["spec"].get(key) for key in ("providerID", "providerSpec")}
    conditions = [[each["type"], each["status"]] for each in status.get("conditions", [])]
    parts["status"] = status | {"lastUpdated": None, "conditions": conditions}
    marks = (name(machine), server["id"], port["fixed_ips"][0]["ip_address"])

    def plain(value):
        value = sorted(value, key=str) if isinstance(value, list) else value
        return re.sub("|".join(map(re.escape, marks)), "*", json.dumps(value, sort_keys=True))

    return {f"{part}.{key}": plain(value) for part in parts for key, value in parts[part].items()}


def is_ours(request):
    return "gophercloud" not in request.headers.get("user-agent", "")


def our_writes(front):
    return front.calls(lambda c: is_ours(c) and c.method != "GET" and c.service != "keystone")


def kill_at_launch(kube, front, provider, machine, *, after_forwarding):
    """Kills the provider as it asks Nova for the server of a new Machine."""

    def kill(request, forward):
        provider.kill()
        return faults.reset(after_forwarding=after_forwarding)(request, forward)

    front.inject(kill, method="POST", path="/servers$", times=1)
    kube.create(machine).check()
    wait_for("the launch", lambda: not provider.running, PATIENCE)


@pytest.mark.timeout(1500)
def test_standby_takes_over_from_a_killed_provider_and_hands_back(
    program, openstack_cluster, openstack, openstack_front, stock, product, subtests
):
    kube, front = openstack_cluster, openstack_front
    set_cluster_version(kube, program.release)
    lock = (
        nodes.StockLease(kube, "openstack") if program is MAPO else nodes.StockConfigMapLock(kube)
    )
    theirs, halfway, ours = map(worker, ("theirs", "halfway", "fresh"))
    product.serve()
    provider = stock.start(program, *ELECTION)
    wait_for("the election", lambda: "successfully acquired lease" in provider.log.lower())
    flags = ("--actuator=standby", "--standby-after=2s", "--lease-duration=16s")
    standby = reconciling.start(product, kube, *flags, "--lease-namespace=default")

    # The provider is slow, and so a Machine is overdue, but the provider lives.
    with front.inject(faults.delay(10), method="POST", path="/servers$"):
        kube.create(theirs).check()
        await_running(kube, theirs)
    made_by_them, first_holder = portrait(kube, openstack, theirs), lock.record()["holderIdentity"]
    assert (standby.metric(TAKEOVERS), our_writes(front)) == (0, [])

    kill_at_launch(kube, front, provider, halfway, after_forwarding=True)
    killed_at = time.monotonic()
    wait_for("the unrecorded server", lambda: name(halfway) in server_ids(openstack), PATIENCE)
    assert "openstack-resourceId" not in annotations(kube, halfway)
    launched, their_spec = server_ids(openstack), kube.get(theirs)["spec"]
    kube.create(ours).check()
    wait_for("the takeover", lambda: standby.metric(TAKEOVERS), PATIENCE)
    assert time.monotonic() - killed_at > LEASE_SECONDS - 2 * RENEWAL_SECONDS
    await_running(kube, halfway, ours)
    servers = server_ids(openstack)
    assert servers == launched | {name(ours): annotations(kube, ours)["openstack-resourceId"]}
    assert len(front.calls(is_ours, method="POST", path="/servers$")) == 1
    assert "machineguard.io/instance-location" in annotations(kube, theirs)
    assert (nodes.phase(kube, theirs), kube.get(theirs)["spec"]) == ("Running", their_spec)
    with subtests.test("both make the same of one spec"):
        made_by_us = portrait(kube, openstack, ours)
        differing = {key for key, _ in made_by_us.items() ^ made_by_them.items()}
        unexpected = differing ^ DIFFERENCES[program]
        assert not {key: (made_by_them.get(key), made_by_us.get(key)) for key in unexpected}

    # The provider comes back while the actuator is at work, and has to wait for it.
    with front.inject(faults.status(503), method="DELETE", path="/servers/") as outage:
        kube.delete(theirs).check()
        wait_for("the actuator to try", lambda: outage.hits, PATIENCE)
        holder = lock.record()["holderIdentity"]
        provider.log_file.write_text("")
        provider.launch()
        wait_for("the provider to wait", lambda: holder in provider.log, PATIENCE)
        assert holder not in ("", first_holder)
        assert "reconciling Machine" not in provider.log
    nodes.await_gone(kube, theirs, PATIENCE)
    del servers[name(theirs)]
    assert [len(found) for found in names(openstack).values()] == [2] * 4, names(openstack)
    assert all(map(is_ours, front.calls(method="DELETE")))

    wait_for("the hand-back", lambda: lock.record()["holderIdentity"] not in ("", holder), PATIENCE)
    takeovers = standby.metric(TAKEOVERS)
    front.forget()
    await_visit(kube, provider, halfway, ours)
    quiet.await_rest(kube)
    assert quiet.disturbances(kube) == []
    assert server_ids(openstack) == servers
    for machine in (halfway, ours):
        assert nodes.phase(kube, machine) == "Running"
        assert ("instance-status" in annotations(kube, machine)) == (program is CAPO)

    delete(kube, halfway, ours)
    wait_for("the volumes to go", lambda: not names(openstack)["volumes"], PATIENCE)
    assert (names(openstack), kube.items("Node")) == (NOTHING, [])
    assert (standby.metric(TAKEOVERS), our_writes(front)) == (takeovers, [])


@pytest.mark.timeout(900)
def test_the_actuator_finishes_or_removes_a_launch_that_did_not_reach_nova(
    program, openstack_cluster, openstack, openstack_front, stock, product
):
    kube, front = openstack_cluster, openstack_front
    set_cluster_version(kube, program.release)
    wanted, unwanted = worker("finished"), worker("removed")

    def actuate():
        daemon = reconciling.start(product, kube, "--actuator=always", "--lease-namespace=default")
        return daemon.stop

    def parts():
        held = contents(openstack)
        return [[each["id"] for each in held[kind]] for kind in ("ports", "trunks")]

    provider = stock.start(program)
    kill_at_launch(kube, front, provider, wanted, after_forwarding=False)
    begun = parts()
    assert [len(found) for found in names(openstack).values()] == [0, 1, 1, 1]
    stop = actuate()
    await_running(kube, wanted)
    stop()
    assert parts() == begun

    provider.launch()
    kill_at_launch(kube, front, provider, unwanted, after_forwarding=False)
    assert [len(found) for found in parts()] == [2, 2]
    kube.delete(unwanted).check()
    actuate()
    nodes.await_gone(kube, unwanted, PATIENCE)
    assert parts() == begun
    delete(kube, wanted)
    # Nothing but a name ties the old provider's volume to a Machine. It never reuses one either.
    unproven = [name(wanted), name(unwanted)] if program is CAPO else []
    assert names(openstack) == NOTHING | {"volumes": unproven}
