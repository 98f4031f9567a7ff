"""`why --from` on gatherings that somebody has trimmed, masked or put together from a few files."""

import json

import pytest

from bed import gathering, manifests, names
from bed.gathering import CORE, MACHINE_API, write, write_yaml
from bed.kube.controllers import klog, nil_map_panic

CREATED, DELETED, GATHERED = (f"2021-03-01T{hour}:00:00Z" for hour in ("09", "10", "12"))
POD = "machine-api-controllers-abc"
CONTAINERS = [{"name": "machine-controller"}]
LOGS = f"namespaces/{names.NAMESPACE}/pods/{POD}/machine-controller/machine-controller/logs"


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "gathering/timestamp", GATHERED)
    return tmp_path / "gathering"


@pytest.fixture
def why(product):
    return lambda source: product.run("why", "-o", "json", "--from", source).json()


def machine(name, status, **metadata):
    stored = manifests.machine("openstack", name) | {"status": status}
    stored["metadata"] |= {"creationTimestamp": CREATED, "finalizers": [names.FINALIZER]} | metadata
    return stored


def add(root, stored):
    folder = root / MACHINE_API / f"{stored['kind'].lower()}s"
    write_yaml(folder / f"{stored['metadata']['name']}.yaml", stored)


def stamped(time, log):
    return "".join(f"2021-03-01T{time}:00Z {line}\n" for line in log.splitlines())


def ids(report):
    return [cause["id"] for cause in report["causes"]]


def unexamined(report):
    return " ".join(entry["message"] for entry in report["notExamined"])


@pytest.mark.parametrize(
    "pods",
    [
        None,
        [],
        [{"spec": {"containers": CONTAINERS}, "status": {"phase": "Running"}}],
        [{"status": {"containerStatuses": CONTAINERS}}],
    ],
)
def test_a_recent_panic_shows_a_crash_without_the_status_of_its_pod(root, why, pods):
    add(root, machine("bare", {"phase": "Deleting"}, deletionTimestamp=DELETED))
    if pods is not None:
        items = [{"metadata": {"name": POD}} | pod for pod in pods]
        write_yaml(root / CORE / "pods.yaml", {"kind": "PodList", "items": items})
    write(root / LOGS / "previous.log", stamped("11:57", nil_map_panic("bare")))
    for source in (root, gathering.archive(root)):
        (cause,) = why(source)["causes"]
        assert cause["id"] == "controller-crash-loop"
        assert "panics on the nil map of a Machine with no annotations: bare" in cause["message"]

    write(root / LOGS / "previous.log", stamped("10:01", nil_map_panic("bare")))
    report = why(root)
    assert ids(report) == ["no-annotations"]
    assert "The controllers' pods could not be checked" in unexamined(report)


def test_an_error_is_quoted_from_a_log_that_insights_kept_without_its_pod(root, why):
    stored = machine("w", {"phase": "Provisioning"}, annotations={"a": "b"})
    write(root / f"config/machines/{names.NAMESPACE}/w.json", json.dumps(stored))
    root = root.rename(root.with_name("insights-2021-03-01-120000"))
    log = root / f"config/pod/{names.NAMESPACE}/logs/{POD}/machine-controller_current.log"
    write(log, stamped("11:58", klog("E", "w: No valid host was found")))
    (cause,) = why(root)["causes"]
    assert cause["id"] == "cloud-error"
    assert "No valid host was found" in cause["message"]


def test_without_a_timestamp_an_event_shows_how_long_a_machine_has_waited(root, why):
    (root / "timestamp").unlink()
    stored = machine("w", {"phase": "Provisioning"}, annotations={"a": "b"})
    write(root / MACHINE_API / "machines/w.json", json.dumps(stored))
    event = {"metadata": {"name": "e"}, "involvedObject": {}, "lastTimestamp": GATHERED}
    write(root / CORE / "events.json", json.dumps({"kind": "List", "items": [event]}))
    for source in (root, gathering.archive(root)):
        report = why(source)
        assert (report["cluster"]["gathering"]["time"], ids(report)) == (GATHERED, ["controller"])


@pytest.mark.parametrize(
    ("renewed", "causes"), [("11:52", []), ("11:00", ["controller-leaderless"])]
)
def test_without_a_timestamp_a_lease_that_was_read_early_is_still_held(root, why, renewed, causes):
    (root / "timestamp").unlink()
    add(root, machine("w", {"phase": "Running", "lastUpdated": GATHERED}))
    spec = {"holderIdentity": POD, "leaseDurationSeconds": 137}
    lease = {
        "metadata": {"name": "cluster-api-provider-nodelink-leader"},
        "spec": spec | {"renewTime": f"2021-03-01T{renewed}:00.000000Z"},
    }
    path = root / f"namespaces/{names.NAMESPACE}/coordination.k8s.io/leases.yaml"
    write_yaml(path, {"kind": "LeaseList", "items": [lease]})
    assert ids(why(root)) == causes


def test_a_ready_set_is_not_below_its_replicas_because_machines_were_left_out(root, why):
    add(root, machine("m-0", {"phase": "Running"}, labels={}))
    workers = manifests.machine_set("openstack", "workers")
    workers["spec"]["replicas"] = 2
    add(root, workers | {"status": {"replicas": 2, "readyReplicas": 2}})
    report = why(root)
    assert ids(report) == []
    assert "its status counts them all as ready" in unexamined(report)

    add(root, workers | {"status": {"replicas": 1, "readyReplicas": 1}})
    assert ids(why(root)) == ["set-controller"]


def test_a_masked_field_does_not_hide_that_a_node_is_down(root, why):
    status = {"phase": "Running", "nodeRef": {"name": "w"}}
    stored = machine("w", status)
    stored["spec"]["providerID"] = "openstack:///0b5c4a6e-1111-4222-8333-444455556666"
    add(root, stored)
    path = root / "cluster-scoped-resources/core/nodes/w.yaml"
    node = {"kind": "Node", "metadata": {"name": "w"}, "spec": {}}
    ready = {"type": "Ready", "status": "Unknown"}
    write_yaml(path, node | {"status": {"conditions": [ready], "nodeInfo": {"machineID": 0}}})
    assert ids(why(root)) == ["node-not-ready"]

    write_yaml(path, node | {"status": {"conditions": [ready | {"status": 0}]}})
    assert 'wrong type, "status.conditions[0].status"' in unexamined(why(root))


@pytest.mark.parametrize("command", ["check", "capacity"])
def test_a_damaged_file_of_a_tenant_is_an_error_and_a_missing_kind_is_not(root, product, command):
    add(root, manifests.machine_set("openstack", "workers"))
    write_yaml(root / MACHINE_API / "machines.yaml", {"kind": "MachineList", "items": []})
    folder = root / "namespaces/team/cluster.x-k8s.io"
    empty = {"kind": "MachineDeploymentList", "items": []}
    write_yaml(folder / "machinedeployments.yaml", empty)

    def run(*flags):
        return product.run(command, "--from", root, *flags)

    assert run().returncode == 0
    assert run("--tenant-namespace", "team").returncode == 0
    write(folder / "machinesets/workers.yaml", "a: b: c")
    damaged = run("--tenant-namespace", "team")
    assert (damaged.returncode, "workers.yaml cannot be read" in damaged.stderr) == (2, True)
