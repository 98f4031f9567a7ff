"""An uninstall that is stuck on a security group, with no cluster left to ask."""

import pytest

from bed.names import INFRA_ID
from bed.openstack.leftovers import DO_NOT_DELETE, Leftovers, ids
from bed.proxy import faults
from bed.support import wait_for

EXECUTE = ("--execute", "--yes")


@pytest.fixture
def ours(openstack):
    return Leftovers(openstack)


@pytest.fixture
def teardown(product, openstack_front, tmp_path):
    clouds = tmp_path / "clouds.yaml"
    clouds.write_text(openstack_front.clouds_yaml())
    env = {"OS_CLIENT_CONFIG_FILE": clouds, "OS_CLOUD": "openstack"}
    command = ("teardown", "--platform", "openstack", "--infra-id")
    return lambda *flags, id_=INFRA_ID: product.run(*command, id_, *flags, env=env)


def deletions(front):
    return [call.path.rpartition("/")[2] for call in front.calls(method="DELETE")]


def test_a_stuck_uninstall_is_explained_and_finished(teardown, ours, openstack, openstack_front):
    sibling = Leftovers(openstack, f"{INFRA_ID}-2")
    sibling.port("worker-a-0", sibling.group("worker"))
    ours.persistent_volume()
    kept = ours.remaining()

    worker, master = ours.group("worker"), ours.group("master")
    ours.admit(worker, master)
    ours.admit(master, worker)
    port = ours.port("worker-a-0", worker)
    trunk = ours.trunk(port)
    server = ours.server("worker-a", port, root_volume=25)
    untagged = ours.port("worker-b-0", worker, tags=[], description=ours.description)
    ours.port("api-port", master)
    volume = ours.volume("master-0-root")
    refusal = openstack.request("DELETE", "neutron", f"/v2.0/security-groups/{worker['id']}")
    assert refusal.status == 409

    plan = teardown()
    chain = [plan.stdout.find(link["id"]) for link in (worker, port, server)]
    assert 0 <= chain[0] < chain[1] < chain[2], plan.stdout + plan.stderr
    assert all(id_ in plan.stdout for id_ in ids(master, trunk, untagged, volume))
    assert not deletions(openstack_front)

    done = teardown(*EXECUTE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ours.remaining() == kept  # which has no root volume
    order = [deletions(openstack_front).index(r["id"]) for r in (server, trunk, port, worker)]
    assert order == sorted(order)

    openstack_front.forget()
    assert teardown(*EXECUTE).returncode == 0
    assert not deletions(openstack_front)


def test_what_is_not_ours_to_delete_is_named_and_left(teardown, ours, openstack):
    kept = ours.remaining()
    borrowed, guarded, free = map(ours.group, ("borrowed", "guarded", "free"))
    foreign = Leftovers(openstack, f"{INFRA_ID}-2").port("worker-a-0", borrowed)
    unmarked = ours.port("by-hand", borrowed, tags=[])
    protected = ours.port("worker-a-0", guarded, tags=[ours.tag, DO_NOT_DELETE])
    ours.port("worker-b-0", free)
    blockers = ids(foreign, unmarked, protected)

    stuck = teardown(*EXECUTE)
    assert stuck.returncode == 1, stuck.stdout + stuck.stderr
    assert all(id_ in stuck.stdout for id_ in blockers)
    assert f"openshiftClusterID={INFRA_ID}-2" in stuck.stdout
    assert ours.remaining() == kept | blockers | ids(borrowed, guarded)

    for id_ in blockers:
        openstack.delete("neutron", f"/v2.0/ports/{id_}")
    assert teardown(*EXECUTE).returncode == 0
    assert ours.remaining() == kept


def test_a_locked_server_keeps_its_port_until_it_is_unlocked(teardown, ours, openstack):
    kept = ours.remaining()
    group = ours.group("worker")
    port = ours.port("worker-a-0", group)
    trunk = ours.trunk(port)
    server = ours.server("worker-a", port)
    action = f"/servers/{server['id']}/action"

    openstack.post("nova", action, {"lock": None})
    try:
        stuck = teardown(*EXECUTE)
    finally:
        openstack.post("nova", action, {"unlock": None})
    assert stuck.returncode == 1, stuck.stdout + stuck.stderr
    assert ours.remaining() == kept | ids(group, port, trunk, server)

    assert teardown(*EXECUTE).returncode == 0
    assert ours.remaining() == kept


def test_a_port_that_changes_just_before_its_deletion_is_looked_at_again(
    teardown, ours, openstack, openstack_front
):
    port = ours.port("worker-a-0")

    def change_first(request, forward):
        openstack.put("neutron", request.path, {"port": {"admin_state_up": False}})
        return forward(request)

    openstack_front.inject(change_first, method="DELETE", times=1)
    assert teardown(*EXECUTE).returncode == 0
    assert [call.status for call in openstack_front.calls(method="DELETE")] == [412, 204]
    assert port["id"] not in ours.remaining()


def test_a_service_that_cannot_be_read_is_never_clean(teardown, ours, openstack_front):
    group = ours.group("worker")
    for service in ("nova", "neutron", "cinder"):
        with openstack_front.inject(faults.status(403), service=service):
            blind = teardown(*EXECUTE)
        assert blind.returncode == 2
        assert f"{service.title()} forbids the request" in blind.stderr
    assert not deletions(openstack_front)

    assert teardown(*EXECUTE).returncode == 0
    assert deletions(openstack_front) == [group["id"]]


def test_a_server_stays_while_a_persistent_volume_would_go_with_it(teardown, ours, openstack):
    server, data = ours.server("worker-a", ours.port("worker-a-0")), ours.persistent_volume()
    attachments = f"/servers/{server['id']}/os-volume_attachments"

    def attachment(method, path, doomed):
        body = {"volumeAttachment": {"volumeId": data["id"], "delete_on_termination": doomed}}
        openstack.call(method, "nova", path, body, {"OpenStack-API-Version": "compute 2.85"})

    def status():
        return openstack.get("cinder", f"/volumes/{data['id']}")["volume"]["status"]

    attachment("POST", attachments, doomed=True)
    wait_for("the attachment", lambda: status() == "in-use", 60)
    stuck = teardown(*EXECUTE)
    assert stuck.returncode == 1, stuck.stdout + stuck.stderr
    assert f"would delete volume {data['id']}" in stuck.stdout
    assert ids(server, data) <= ours.remaining()

    attachment("PUT", f"{attachments}/{data['id']}", doomed=False)
    done = teardown(*EXECUTE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ids(server, data) & ours.remaining() == ids(data)


def test_a_master_protects_its_cluster_until_it_is_stopped(
    teardown, ours, openstack, openstack_front
):
    master = ours.server("master-0", ours.port("master-0-0"))
    refused = teardown(*EXECUTE)
    assert (refused.returncode, "(ACTIVE, " in refused.stdout) == (2, True)
    mistyped = teardown(*EXECUTE, id_=INFRA_ID[:-1] + "q")
    assert (mistyped.returncode, f'Did you mean "{INFRA_ID}"?' in mistyped.stdout) == (2, True)
    assert not deletions(openstack_front)

    path = f"/servers/{master['id']}"
    openstack.post("nova", f"{path}/action", {"os-stop": None})
    wait_for("the stop", lambda: openstack.get("nova", path)["server"]["status"] == "SHUTOFF", 60)
    assert teardown(*EXECUTE).returncode == 0
    assert master["id"] not in ours.remaining()
