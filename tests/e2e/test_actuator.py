"""The actuator's life cycle, drain and Lease, with EC2 as the cloud."""

import pytest

from bed import manifests, reconciling
from bed.aws.scene import is_write
from bed.kube.client import ref
from bed.kube.nodes import (
    StockLease,
    await_gone,
    await_phase,
    condition,
    end_pod,
    is_evicted,
    join,
    phase,
    run_pod,
)
from bed.kube.openshift import gated_status_fields
from bed.names import NAMESPACE
from bed.proxy import faults
from bed.support import wait_for

FINALIZER = "machine.machine.openshift.io"
ALWAYS = ("--actuator", "always", "--lease-duration", "8s")
STANDBY = ("--actuator", "standby", "--standby-after", "1s", "--lease-duration", "8s")
ACTIVE = "machineguard_actuator_active"
TAKEOVERS = "machineguard_actuator_takeovers_total"


@pytest.fixture
def cluster(aws_cluster, ec2):
    ec2.slow_polls = 1
    return aws_cluster


@pytest.fixture
def lease(cluster):
    return StockLease(cluster, "aws")


def create(kube, **changes):
    return kube.create(manifests.machine("aws", **changes)).check()


def instances(aws, machine):
    """The states of the instances that have the Machine's name."""
    named = [{"Name": "tag:Name", "Values": [machine["metadata"]["name"]]}]
    found = aws.ec2.describe_instances(Filters=named)["Reservations"]
    return [instance["State"]["Name"] for each in found for instance in each["Instances"]]


def running(kube, machine, **node):
    await_phase(kube, machine, "Provisioned")
    joined = join(kube, machine, **node)
    await_phase(kube, machine, "Running")
    return joined


def is_cordoned(kube, node):
    return kube.get(node)["spec"].get("unschedulable", False)


def set_hooks(kube, machine, **hooks):
    kube.patch(machine, {"spec": {"lifecycleHooks": hooks}}).check()


def turns(kube):
    events = kube.items("Event", labelSelector="machineguard.io/topic=standby")
    return [event["reason"] for event in events]


def await_passes(daemon, count, meanwhile=lambda: None):
    """Lets a daemon with `--interval 1s` run for a while, by its own clock."""
    until = reconciling.passes(daemon, "audit") + count

    def done():
        meanwhile()
        return reconciling.passes(daemon, "audit") >= until

    wait_for("more passes", done, 60)


def test_nil_map(cluster, lease, aws, aws_proxy, product):
    """The stock controller dies of a Machine without annotations, and the cluster still scales."""
    poison = manifests.machine("aws")
    poison["metadata"]["finalizers"] = [FINALIZER]
    cluster.create(poison).check()
    cluster.set_status(poison, {"phase": "Provisioning"})
    aws.ec2.terminate_instances(InstanceIds=[aws.launch_machine(poison)["InstanceId"]])
    cluster.delete(poison).check()
    waiting = [create(cluster) for _ in range(2)]

    lease.renew(seconds=4)
    daemon = reconciling.start(product, cluster, *STANDBY, "--interval=1s", "--backfill=false")
    await_passes(daemon, 6, meanwhile=lambda: lease.renew(seconds=4))
    assert not aws_proxy.calls(is_write)
    assert [cluster.get(machine) for machine in waiting] == waiting
    assert "annotations" not in cluster.get(poison)["metadata"]

    await_gone(cluster, poison)
    wait_for("the hand-back", lambda: turns(cluster) == ["StandbyTookOver", "StandbyHandedBack"])
    assert lease.is_released()
    assert [phase(cluster, machine) for machine in waiting] == ["Provisioned"] * 2
    assert [instances(aws, machine) for machine in waiting] == [["running"]] * 2
    assert (daemon.metric(TAKEOVERS), daemon.metric(ACTIVE)) == (1, 0)

    running(cluster, waiting[0])


def test_standby_does_not_return_for_machines_that_cannot_progress(cluster, lease, product):
    unsupported = create(cluster, placement=dynamic_host())
    no_user_data = create(cluster, userDataSecret={"name": "missing"})
    held = manifests.machine("aws")
    held["metadata"]["finalizers"] = [FINALIZER]
    held["spec"]["lifecycleHooks"] = {"preTerminate": [{"name": "backup", "owner": "operator"}]}
    cluster.create(held).check()
    cluster.delete(held).check()

    flags = ("--interval=1s", "--actuator-patience=5s")
    daemon = reconciling.start(product, cluster, *STANDBY, *flags)
    wait_for("the hand-back", lambda: "StandbyHandedBack" in turns(cluster), 60)
    await_passes(daemon, 3)
    assert lease.is_released()
    assert daemon.metric(TAKEOVERS) == 1
    assert condition(cluster, unsupported, "InstanceExists")["reason"] == "Unsupported"
    assert [phase(cluster, m) for m in (unsupported, no_user_data)] == ["Provisioning"] * 2

    cluster.delete(unsupported).check()
    set_hooks(cluster, held, preTerminate=None)
    await_gone(cluster, unsupported)
    await_gone(cluster, held)


def dynamic_host():
    host = {"affinity": "DedicatedHost", "dedicatedHost": {"allocationStrategy": "Dynamic"}}
    return manifests.aws_spec()["placement"] | {"tenancy": "host", "host": host}


def test_losing_the_lease_stops_only_the_actuator(cluster, lease, aws_proxy, product):
    daemon = reconciling.start(product, cluster, *ALWAYS, "--interval=1s")
    wait_for("the actuator to start", lambda: daemon.metric(ACTIVE) == 1)
    lease.renew(seconds=600)
    wait_for("the actuator to stop", lambda: daemon.metric(ACTIVE) == 0)

    machine = create(cluster)
    await_passes(daemon, 3)
    assert phase(cluster, machine) == ""
    assert not aws_proxy.calls(is_write)
    assert lease.record()["holderIdentity"] == lease.HOLDER

    lease.renew(seconds=1)
    await_phase(cluster, machine, "Provisioned")
    assert daemon.stop() == 0
    assert lease.is_released()


def test_once_provisions_and_then_writes_nothing(cluster, lease, ec2, aws, aws_proxy, product):
    ec2.unseen_polls = 2
    machine = create(cluster)
    aws_proxy.inject(
        faults.aws_error("InsufficientInstanceCapacity"), times=1, action="RunInstances"
    )

    flags = (*ALWAYS, "--backfill=false")
    done = reconciling.once(product, cluster, *flags)
    assert done.returncode == 0, done.stderr
    stored = cluster.get(machine)
    assert stored["status"]["phase"] == "Provisioned"
    assert stored["metadata"]["finalizers"] == [FINALIZER]
    assert stored["spec"]["providerID"].endswith(stored["status"]["providerStatus"]["instanceId"])
    assert instances(aws, machine) == ["running"]
    assert lease.is_released()

    aws_proxy.forget()
    assert reconciling.once(product, cluster, *flags).returncode == 0
    assert cluster.get(machine) == stored
    assert not aws_proxy.calls(is_write)


def test_paused_machines_and_other_clouds_are_left_alone(cluster, aws_proxy, product):
    with gated_status_fields(cluster, "machines"):
        paused, foreign = create(cluster), create(cluster, kind="GCPMachineProviderSpec")
        status = {"authoritativeAPI": "ClusterAPI"}
        wait_for("the schema", lambda: cluster.set_status(paused, status).get("status") == status)
        paused = cluster.get(paused)
        assert reconciling.once(product, cluster, *ALWAYS, "--backfill=false").returncode == 0
        assert [cluster.get(paused), cluster.get(foreign)] == [paused, foreign]
    assert not aws_proxy.calls(is_write)


def test_once_does_not_act_without_the_lease(cluster, lease, aws_proxy, product):
    machine = create(cluster)
    lease.renew(seconds=600)
    assert reconciling.once(product, cluster, *ALWAYS, "--actuator-patience=2s").returncode == 1
    assert phase(cluster, machine) == ""
    assert not aws_proxy.calls(is_write)


def test_deletion_waits_for_hooks_budgets_and_pods(cluster, aws, aws_guard, product):
    machine = create(cluster)
    reconciling.start(product, cluster, *ALWAYS)
    node = running(cluster, machine)
    hook = [{"name": "backup", "owner": "operator"}]
    set_hooks(cluster, machine, preDrain=hook, preTerminate=hook)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"}
    staying = [
        run_pod(cluster, node, ownerReferences=[owner | {"controller": True}]),
        run_pod(cluster, node, annotations={"kubernetes.io/config.mirror": "1"}),
    ]
    free, guarded = run_pod(cluster, node), run_pod(cluster, node, labels={"app": "db"})
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "db", "namespace": NAMESPACE},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}},
    }
    cluster.create(budget).check()
    counts = {"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
    cluster.set_status(budget, {"observedGeneration": 1, "disruptionsAllowed": 0, **counts})

    cluster.delete(machine).check()
    await_phase(cluster, machine, "Deleting")
    assert condition(cluster, machine, "Drainable")["reason"] == "HookPresent"
    assert not is_cordoned(cluster, node)

    set_hooks(cluster, machine, preDrain=None)
    refusal = wait_for("the refusal", lambda: condition(cluster, machine, "Drained"))
    assert refusal["reason"] == "DrainError"
    assert guarded["metadata"]["name"] in refusal["message"]
    assert is_cordoned(cluster, node)
    assert [is_evicted(cluster, pod) for pod in (free, guarded)] == [True, False]

    cluster.set_status(budget, {"disruptionsAllowed": 1})
    wait_for("the eviction", lambda: is_evicted(cluster, guarded))
    end_pod(cluster, free)
    assert condition(cluster, machine, "Drained")["status"] == "False"
    end_pod(cluster, guarded)
    wait_for("the drain", lambda: condition(cluster, machine, "Drained")["status"] == "True")
    assert not any(is_evicted(cluster, pod) for pod in staying)
    assert instances(aws, machine) == ["running"]

    set_hooks(cluster, machine, preTerminate=None)
    await_gone(cluster, machine)
    assert instances(aws, machine) == ["terminated"]
    assert not cluster.exists(node)


def test_a_drain_does_not_wait_for_a_pod_that_came_after_its_evictions(cluster, product):
    machine = create(cluster)
    reconciling.start(product, cluster, *ALWAYS)
    node = running(cluster, machine)
    first = run_pod(cluster, node)
    cluster.delete(machine).check()
    wait_for("the eviction", lambda: is_evicted(cluster, first))
    tolerating_the_cordon = run_pod(cluster, node)
    end_pod(cluster, first)
    await_gone(cluster, machine)
    assert not is_evicted(cluster, tolerating_the_cordon)


def test_an_unreachable_or_excluded_node_holds_nothing_up(cluster, aws, product):
    dead, excluded = create(cluster), create(cluster)
    reconciling.start(product, cluster, *ALWAYS)
    stranded = run_pod(cluster, running(cluster, dead, ready="Unknown"))
    spared = run_pod(cluster, running(cluster, excluded))
    skip = {"machine.openshift.io/exclude-node-draining": ""}
    cluster.patch(excluded, {"metadata": {"annotations": skip}}).check()
    set_hooks(cluster, excluded, preDrain=[{"name": "backup", "owner": "operator"}])
    cluster.patch(dead, manifests.spec_patch(dead, ami=7, subnet="?", instanceType=None)).check()

    for machine in (dead, excluded):
        cluster.delete(machine).check()
    for machine in (dead, excluded):
        await_gone(cluster, machine)
        assert instances(aws, machine) == ["terminated"]
        assert not cluster.exists(ref("Node", machine["metadata"]["name"]))
    assert cluster.get(stranded)["metadata"]["deletionGracePeriodSeconds"] == 1
    assert not is_evicted(cluster, spared)


def test_control_plane_nodes_drain_one_at_a_time(cluster, product):
    masters = [create(cluster, role="master") for _ in range(2)]
    reconciling.start(product, cluster, *ALWAYS)
    nodes = [running(cluster, master, role="master") for master in masters]
    pods = [run_pod(cluster, node) for node in nodes]
    for master in masters:
        cluster.delete(master).check()

    wait_for("one to wait", lambda: any(condition(cluster, m, "Drained") for m in masters))
    cordoned = [is_cordoned(cluster, node) for node in nodes]
    assert sorted(cordoned) == [False, True]
    for turn in (cordoned.index(True), cordoned.index(False)):
        wait_for("the eviction", lambda pod=pods[turn]: is_evicted(cluster, pod), 60)
        end_pod(cluster, pods[turn])
        await_gone(cluster, masters[turn])
