"""The actuator creates and deletes real servers, ports, trunks and volumes."""

import base64
import json
import re
import threading

import pytest

from bed import manifests, reconciling
from bed.kube.client import ref
from bed.kube.openshift import set_cluster_version
from bed.names import API_VIP, FINALIZER, INFRA_ID, INGRESS_VIP, NAMESPACE
from bed.openstack.contents import NOTHING, contents, names
from bed.proxy import faults
from bed.support import wait_for

PATIENCE = 180
NAME = f"{INFRA_ID}-worker-1"
CLUSTER = f"{NAMESPACE}-{INFRA_ID}"
TAGS = {f"openshiftClusterID={INFRA_ID}", "cluster-api-provider-openstack", CLUSTER}
DESCRIPTION = f"Created by cluster-api-provider-openstack cluster {CLUSTER}"
ROOT_VOLUME = {"sourceUUID": "rhcos-4.5", "diskSize": 1}


@pytest.fixture
def actuate(openstack_cluster, product):
    flags = ("--actuator", "always", "--lease-namespace", "default")
    return lambda: reconciling.start(product, openstack_cluster, *flags)


def is_write(request):
    return request.method != "GET" and request.service != "keystone"


def status(kube, machine):
    return kube.get(machine).get("status", {})


def is_up(kube, machine):
    stored = kube.get(machine)
    phase = stored.get("status", {}).get("phase")
    assert phase != "Failed", stored["status"]
    state = stored["metadata"].get("annotations", {}).get("machine.openshift.io/instance-state")
    return (phase, state) == ("Provisioned", "ACTIVE") and stored


def await_up(kube, machine):
    return wait_for("the Machine's server", lambda: is_up(kube, machine), PATIENCE)


def await_told(kube, machine, text):
    def told():
        return text in json.dumps([status(kube, machine), kube.items("Event")])

    wait_for(f"the Machine to tell of {text}", told, PATIENCE)


def delete(kube, *machines):
    for machine in machines:
        kube.delete(machine).check()
    wait_for("the Machines to go", lambda: not any(map(kube.exists, machines)), PATIENCE)


def finalized(machine):
    machine["metadata"]["finalizers"] = [FINALIZER]
    return machine


def test_a_machine_with_every_feature_comes_outlives_its_image_and_goes(
    openstack, openstack_cluster, openstack_front, actuate
):
    kube, network = openstack_cluster, openstack.seeded["networks"]["machines"]
    openstack.key_pair("admin")
    fixed = {"subnetID": openstack.seeded["subnets"]["machines-subnet"], "ipAddress": "10.0.9.9"}
    second = {"networkID": network, "nameSuffix": "fast-a", "description": "mine", "tags": ["fast"]}
    second |= {"fixedIPs": [fixed], "portSecurity": False, "trunk": False, "vnicType": "normal"}
    machine = manifests.machine(
        "openstack",
        NAME,
        availabilityZone="az1",
        keyName="admin",
        configDrive=True,
        trunk=True,
        serverGroupName="workers",
        ports=[second],
        rootVolume=ROOT_VOLUME | {"volumeType": "fast", "availabilityZone": "nova"},
        additionalBlockDevices=[
            {
                "name": "etcd",
                "sizeGiB": 2,
                "storage": {"type": "Volume", "volume": {"availabilityZone": "nova"}},
            }
        ],
    )
    sibling = manifests.machine(
        "openstack",
        f"{NAME}-0",
        serverGroupName="workers",
        flavor=openstack.flavor(ephemeral=2)["name"],
        additionalBlockDevices=[{"name": "scratch", "sizeGiB": 2, "storage": {"type": "Local"}}],
    )
    kube.create(machine).check()
    kube.create(sibling).check()
    actuate()
    stored = await_up(kube, machine)
    await_up(kube, sibling)

    held = {kind: {r["name"]: r for r in found} for kind, found in contents(openstack).items()}
    server, trunk = held["servers"][NAME], held["trunks"][f"{NAME}-0"]
    first, fast = held["ports"][f"{NAME}-0"], held["ports"][f"{NAME}-fast-a"]
    assert (server["key_name"], server["config_drive"], server["image"]) == ("admin", "True", "")
    assert server["metadata"] == manifests.provider_spec(machine)["serverMetadata"]
    assert set(server["tags"]) == set(first["tags"]) == set(trunk["tags"]) == TAGS
    assert first["description"] == trunk["description"] == DESCRIPTION
    assert (trunk["port_id"], len(held["trunks"])) == (first["id"], 1)
    assert first["security_groups"] == [openstack.seeded["security_groups"]["workers"]]
    assert {p["ip_address"] for p in first["allowed_address_pairs"]} == {API_VIP, INGRESS_VIP}
    assert (fast["description"], set(fast["tags"])) == ("mine", TAGS | {"fast"})
    assert (fast["port_security_enabled"], fast["device_id"]) == (False, server["id"])
    assert {n: (v["size"], v["description"], v["status"]) for n, v in held["volumes"].items()} == {
        f"{NAME}-root": (1, f"Root volume for {NAME}", "in-use"),
        f"{NAME}-etcd": (2, f"Additional block device for {NAME}", "in-use"),
    }
    assert held["volumes"][f"{NAME}-root"]["volume_type"] == "fast"
    assert all("openshiftClusterID" in v["metadata"] for v in held["volumes"].values())
    [group] = openstack.get("nova", "/os-server-groups")["server_groups"]
    assert (group["policy"], len(group["members"])) == ("soft-anti-affinity", 2)
    boot = json.loads(openstack_front.calls(method="POST", path="/servers$")[0].body)
    assert "ignition" in json.loads(base64.b64decode(boot["server"]["user_data"]))

    metadata = stored["metadata"]
    assert stored["spec"]["providerID"] == f"openstack:///{server['id']}"
    assert metadata["annotations"]["openstack-resourceId"] == server["id"]
    assert metadata["finalizers"] == [FINALIZER]
    keys = ("region", "zone", "instance-type")
    labels = [metadata["labels"][f"machine.openshift.io/{key}"] for key in keys]
    assert labels == [openstack.cloud()["region_name"], "az1", "m1.large"]
    assert "providerStatus" not in stored["status"]
    *ips, host, dns = [(a["type"], a["address"]) for a in stored["status"]["addresses"]]
    assert set(ips) == {("InternalIP", p["fixed_ips"][0]["ip_address"]) for p in (first, fast)}
    assert (host, dns) == (("Hostname", NAME), ("InternalDNS", NAME))

    openstack.delete_image("rhcos-4.5")
    openstack_front.forget()
    kube.set_status(machine, {"nodeRef": {"kind": "Node", "name": NAME}})
    wait_for("Running", lambda: status(kube, machine)["phase"] == "Running", PATIENCE)
    assert not openstack_front.calls(is_write) + openstack_front.calls(service="glance")

    # The spec no longer tells of the second port, whose name could be another Machine's.
    kube.patch(machine, manifests.spec_patch(machine, ports=None, rootVolume=None)).check()
    delete(kube, machine)
    assert names(openstack) == NOTHING | {"servers": [f"{NAME}-0"], "ports": [f"{NAME}-0-0"]}


def test_on_4_10_a_launch_is_that_of_the_old_provider(openstack, openstack_cluster, actuate):
    kube, network = openstack_cluster, openstack.network("twins")["id"]
    set_cluster_version(kube, "4.10.3")
    twins = {openstack.subnet("twin", network, f"10.{n}.0.0/24")["id"] for n in (1, 2)}
    machine = manifests.machine(
        "openstack",
        NAME,
        availabilityZone="az1",  # Cinder has no such zone
        networks=[{"subnets": [{"filter": {"name": "twin"}}]}],
        rootVolume=ROOT_VOLUME | {"sourceType": "image"},
    )
    from_volume = manifests.machine("openstack", rootVolume=ROOT_VOLUME | {"sourceType": "volume"})
    for each in (machine, from_volume):
        kube.create(each).check()
    actuate()
    await_up(kube, machine)
    assert {port["fixed_ips"][0]["subnet_id"] for port in contents(openstack)["ports"]} == twins
    await_told(kube, from_volume, "cannot honour rootVolume.sourceType")
    delete(kube, machine, from_volume)
    assert names(openstack) == NOTHING


def test_on_4_7_an_entry_of_ports_is_made_from_its_ids_alone(
    openstack, openstack_cluster, openstack_front, actuate
):
    kube, network = openstack_cluster, openstack.network("extra")["id"]
    set_cluster_version(kube, "4.7.60")
    subnet = openstack.subnet("extra", network)["id"]
    ports = [{"networkID": network, "fixedIPs": [{"subnetID": subnet}]}]
    machine = manifests.machine("openstack", NAME, networks=[], ports=ports)
    kube.create(machine).check()
    openstack_front.inject(faults.status(403), path="/(networks|subnets)$")
    actuate()
    await_up(kube, machine)
    assert [port["fixed_ips"][0]["subnet_id"] for port in contents(openstack)["ports"]] == [subnet]
    delete(kube, machine)


def test_the_ports_of_the_old_providers_unfinished_launches_are_used_or_deleted(
    openstack, openstack_cluster, actuate
):
    kube, network = openstack_cluster, openstack.seeded["networks"]["machines"]
    set_cluster_version(kube, "4.7.0")
    subnet = openstack.seeded["subnets"]["machines-subnet"]
    left = ["as-in-4-7", f"as-in-4-8-{subnet}"]
    for port in (*left, "unwanted", f"unwanted-{subnet}"):
        openstack.port(port, network, tags=sorted(TAGS))
    machines = [manifests.machine("openstack", name) for name in ("as-in-4-7", "as-in-4-8")]
    unwanted = finalized(manifests.machine("openstack", "unwanted"))
    for each in (*machines, unwanted):
        kube.create(each).check()
    kube.delete(unwanted).check()

    actuate()
    for each in machines:
        await_up(kube, each)
    wait_for("the Machine to go", lambda: not kube.exists(unwanted), PATIENCE)
    assert names(openstack)["ports"] == left
    delete(kube, *machines)
    assert names(openstack) == NOTHING


def test_deletion_takes_what_the_stock_provider_left_and_nothing_of_others(
    openstack, openstack_cluster, actuate
):
    kube, network = openstack_cluster, openstack.seeded["networks"]["machines"]
    borrowed = openstack.port(f"{NAME}-5", network, tags=sorted(TAGS))
    foreign = ["cluster-api-provider-openstack", f"{NAMESPACE}-other"]
    openstack.boot(NAME, tags=foreign, networks=[{"port": borrowed["id"]}])
    openstack.port(f"{NAME}-6", network, tags=foreign)
    for other in (f"{NAME}-0", f"{NAME}0"):
        openstack.port(f"{other}-0", network, description=DESCRIPTION)
        openstack.volume(f"{other}-root", description=f"Root volume for {other}")
    claim = {"cinder.csi.openstack.org/cluster": INFRA_ID}
    openstack.volume(
        f"{NAME}-pv", description=f"Additional block device for {NAME}", metadata=claim
    )
    openstack.boot(NAME, networks="none")
    others = names(openstack)

    machine = manifests.machine(
        "openstack", NAME, flavor="m1.unschedulable", trunk=True, rootVolume=ROOT_VOLUME
    )
    # A launch that Nova could not schedule, in the order of the provider's steps.
    port = openstack.port(f"{NAME}-0", network, description=DESCRIPTION, tags=sorted(TAGS))["id"]
    openstack.create("neutron", "/v2.0/trunks", "trunk", name=f"{NAME}-0", port_id=port)
    root = openstack.volume(
        f"{NAME}-root",
        description=f"Root volume for {NAME}",
        imageRef=openstack.image_id("rhcos-4.5"),
    )
    device = {"source_type": "volume", "destination_type": "volume", "uuid": root["id"]}
    failed = openstack.boot(
        NAME,
        image=None,
        flavor="m1.unschedulable",
        tags=sorted(TAGS),
        networks=[{"port": port}],
        block_device_mapping_v2=[device | {"boot_index": 0, "delete_on_termination": True}],
    )
    assert failed["status"] == "ERROR"
    openstack.boot(NAME, tags=sorted(TAGS), networks="none")
    by_installer = {
        "description": DESCRIPTION.replace(NAMESPACE, "openshift-cluster-api-guests"),
        "tags": [f"openshiftClusterID={INFRA_ID}"],
    }
    openstack.port(f"{NAME}-7", network, **by_installer)
    openstack.volume(f"{NAME}-root", description=f"Root volume for {NAME}")
    manifests.provider_spec(machine).update(image="gone", networks="nonsense", surprise=1)
    kube.create(finalized(machine)).check()
    kube.delete(machine).check()

    actuate()
    wait_for("the Machine to go", lambda: not kube.exists(machine), PATIENCE)
    assert names(openstack) == others


def test_why_names_a_server_in_error_a_full_quota_and_an_unsupported_field(
    openstack, openstack_cluster, actuate, product
):
    kube = openstack_cluster

    def why(machine):
        words = ("why", machine["metadata"]["name"], "--kubeconfig", kube.kubeconfig, "-o", "json")
        return {cause["id"]: cause["message"] for cause in product.run(*words).json()["causes"]}

    broken = kube.create(manifests.machine("openstack", flavor="m1.unschedulable")).check()
    floating = kube.create(manifests.machine("openstack", floatingIP="192.0.2.1")).check()
    actuator = actuate()
    await_told(kube, broken, "is broken: No valid host")
    await_told(kube, floating, "Unsupported")
    actuator.kill()
    assert "No valid host" in why(broken)["instance-broken"]
    assert "floatingIP" in why(floating)["unsupported"]

    openstack.set_quota("nova", instances=1)
    starved = kube.create(manifests.machine("openstack")).check()
    assert "1 instance needed" in why(starved)["quota"]


def test_a_spec_that_cannot_be_honoured_creates_nothing(
    openstack_cluster, openstack_front, actuate
):
    kube = openstack_cluster
    cases = [
        ({"floatingIP": "192.0.2.1"}, "floatingIP", False),
        ({"hypervisorHint": "x"}, "hypervisorHint", False),
        ({"keyName": "absent"}, "keyName: no key pair", False),
        ({"image": "absent"}, "image: no image", True),
    ]
    machines = [manifests.machine("openstack", **changes) for changes, _, _ in cases]
    for machine in machines:
        kube.create(machine).check()
    actuate()
    for machine, (_, text, fails) in zip(machines, cases, strict=True):
        await_told(kube, machine, text)
        phase = "Failed" if fails else "Provisioning"
        wait_for(phase, lambda m=machine, p=phase: status(kube, m).get("phase") == p)
    delete(kube, *machines)
    assert not openstack_front.calls(is_write)


def test_a_soft_deleted_server_is_named_with_the_way_to_end_the_wait(
    openstack, openstack_cluster, openstack_front, product
):
    def soft_delete(page):
        for server in page["servers"]:
            server["status"] = "SOFT_DELETED"

    kube, machine = openstack_cluster, manifests.machine("openstack", NAME)
    kube.create(machine).check()
    flags = ("--actuator", "always", "--lease-namespace", "default", "--instance-grace", "1s")
    reconciling.start(product, kube, *flags)
    server_id = await_up(kube, machine)["spec"]["providerID"].rpartition("/")[2]

    with openstack_front.inject(faults.edit_json(soft_delete), path="/servers/detail$"):
        kube.delete(machine).check()
        await_told(kube, machine, f"openstack server delete --force {server_id}")
    wait_for("the Machine to go", lambda: not kube.exists(machine), PATIENCE)
    assert names(openstack) == NOTHING


def test_passing_errors_and_a_lost_reply_end_in_one_server(
    openstack, openstack_cluster, openstack_front, actuate
):
    kube, front = openstack_cluster, openstack_front
    openstack.set_quota("nova", instances=0)
    rules = [
        front.inject(faults.status(503), service="glance", times=1),
        front.inject(faults.status(409), method="POST", path="/ports$", times=1),
    ]
    machine = manifests.machine("openstack", NAME)
    kube.create(machine).check()
    actuate()
    await_told(kube, machine, "Quota exceeded for instances")
    assert status(kube, machine)["phase"] == "Provisioning"

    # Nova takes the request, its reply is lost, and the next listings lack the server.
    def lose(request, forward):
        if not (response := forward(request)).ok:
            return response
        hide = faults.edit_json(lambda page: page["servers"].clear())
        rules.append(front.inject(hide, path="/servers/detail$", times=2))
        front.forget()
        raise faults.DropConnection

    front.inject(lose, method="POST", path="/servers$")
    openstack.set_quota("nova", instances=5)
    await_up(kube, machine)
    assert [rule.hits for rule in rules] == [1, 1, 2]
    assert not front.calls(is_write)
    assert names(openstack) == NOTHING | {"servers": [NAME], "ports": [f"{NAME}-0"]}


def test_killed_after_every_write_it_leaves_one_server_and_then_nothing(
    openstack, openstack_cluster, openstack_front, actuate
):
    kube, killed = openstack_cluster, threading.Event()
    daemon = actuate()

    def kill(request, forward):
        forward(request)
        daemon.kill()
        killed.set()
        raise faults.DropConnection

    def survive_until(done):
        """Returns the writes, each of which killed the process."""
        openstack_front.forget()
        while wait_for("a write or the end", lambda: killed.is_set() or done(), PATIENCE):
            if not killed.is_set():
                break
            killed.clear()
            for namespace in ("default", NAMESPACE):  # spares the wait for them to lapse
                for lease in kube.items("Lease", namespace):
                    kube.delete(lease)
            kube.delete(ref("ConfigMap", "cluster-api-provider-openstack-leader"))
            daemon.start()
        return [
            call.method + " " + re.sub(r"^.*?/([a-z-]+s)(/[0-9a-f-]{36}|$)", r"\1", call.path)
            for call in openstack_front.calls(is_write)
        ]

    openstack_front.inject(kill, is_write)
    machine = manifests.machine(
        "openstack", NAME, trunk=True, rootVolume=ROOT_VOLUME, serverGroupName="workers"
    )
    kube.create(machine).check()
    assert survive_until(lambda: is_up(kube, machine)) == [
        "POST os-server-groups",
        "POST volumes",
        "POST ports",
        "PUT ports/tags",
        "POST trunks",
        "PUT trunks/tags",
        "POST servers",
    ]
    assert names(openstack) == {
        "servers": [NAME],
        "ports": [f"{NAME}-0"],
        "trunks": [f"{NAME}-0"],
        "volumes": [f"{NAME}-root"],
    }

    openstack.volume(f"{NAME}-old", description=f"Additional block device for {NAME}")
    kube.delete(machine).check()
    writes = survive_until(lambda: not kube.exists(machine))
    assert set(writes) == {f"DELETE {kind}" for kind in NOTHING}
    assert names(openstack) == NOTHING
