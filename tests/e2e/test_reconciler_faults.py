"""The reconciler beside an API server that is slow, old or closed to it, or holds huge objects."""

import re
from pathlib import Path

import pytest

from bed import names
from bed.kube.client import ref
from bed.kube.front import ApiFront
from bed.kube.nodes import end_pod, run_pod
from bed.kube.openshift import make_live
from bed.manifests import machine, machine_set
from bed.proxy import faults
from bed.reconciling import NAME, events, passes, reasons, start
from bed.support import wait_for

UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}


@pytest.fixture
def front(aws_cluster, pki):
    with ApiFront(aws_cluster.server, pki) as proxy:
        yield proxy


def once(product, front, *flags):
    return product.run("--once", "--kubeconfig", front.kubeconfig, *flags, name=NAME)


def draining(kube):
    stuck = make_live(kube, kube.create(machine("aws")).check())
    kube.delete(stuck).check()
    return stuck, ref("Node", stuck["metadata"]["name"])


def test_an_unanswered_event_holds_up_no_other(front, product, kube):
    broken = [kube.create(machine_set("aws", ami=UNKNOWN_AMI)).check() for _ in range(2)]
    front.inject(faults.hang(), times=1, method="POST", path="/events$")
    done = once(product, front, "--request-timeout=3s")
    assert done.returncode == 1
    assert "did not answer within 3s" in done.stderr
    assert sorted(reasons(kube, obj, "audit") for obj in broken) == [[], ["CannotScale"]]

    assert once(product, front).returncode == 0
    assert [reasons(kube, obj, "audit") for obj in broken] == [["CannotScale"]] * 2


def test_without_infrastructure_no_pass_succeeds_and_nothing_is_launched(
    front, aws_proxy, product, kube
):
    waiting = kube.create(machine("aws")).check()
    refusal = {"kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403}
    front.inject(faults.status(403, refusal), path="/infrastructures")
    done = once(product, front, "--actuator=always", "--actuator-patience=5s")
    assert done.returncode == 1
    assert "Infrastructure" in done.stderr
    assert not aws_proxy.calls()
    assert "finalizers" not in kube.get(waiting)["metadata"]


def test_pods_are_not_read_if_so_told_and_events_only_where_needed(front, product, kube):
    stuck, _ = draining(kube)
    assert once(product, front, "--inspect-pods=false", "--stuck-after=0s").returncode == 0
    ((reason, message),) = events(kube, stuck, "diagnosis")
    assert reason == "StuckDeleting"
    assert "--inspect-pods" in message
    assert not front.calls(path="/(pods|poddisruptionbudgets)$")
    listed = {call.path for call in front.calls(method="GET", path="/events$")}
    assert listed == {f"/api/v1/namespaces/{each}/events" for each in (names.NAMESPACE, "default")}


def test_why_reads_the_budgets_of_kubernetes_1_20(front, product, kube):
    stuck, node = draining(kube)
    held, ending = run_pod(kube, node, labels={"app": "db"}), run_pod(kube, node)
    kube.delete(ending).check()
    budget = {
        "metadata": {"name": "quorum", "namespace": names.NAMESPACE},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}},
    }
    old = {"apiVersion": "policy/v1beta1", "metadata": {}, "items": [budget]}
    front.inject(faults.status(404, "404 page not found"), path="^/apis/policy/v1/")
    front.inject(faults.status(200, old), path="^/apis/policy/v1beta1/poddisruptionbudgets$")
    words = ("why", stuck["metadata"]["name"], "--kubeconfig", front.kubeconfig, "-o", "json")
    causes = {cause["id"]: cause["message"] for cause in product.run(*words).json()["causes"]}
    assert held["metadata"]["name"] in causes["disruption-budget"]
    assert ending["metadata"]["name"] in causes["pods-terminating"]
    end_pod(kube, ending)


@pytest.mark.alone  # a debug build needs a whole core for these
def test_huge_objects_are_named_and_neither_rewritten_nor_held_in_memory(
    aws_cluster, product, kube
):
    ballast = [{"a": 0}] * 120_000
    huge = [kube.create(machine_set("aws", junk=ballast)).check() for _ in range(2)]
    huge += [kube.create(machine("aws", junk=ballast)).check() for _ in range(2)]
    daemon = start(product, kube, "--actuator=always", "--stuck-after=0s")
    for job in ("audit", "backfill", "diagnose", "orphans"):
        wait_for(f"the {job} pass", lambda job=job: passes(daemon, job), 120)
    wait_for("the actuator", lambda: reasons(kube, huge[-1], "actuator") == ["TooLarge"], 120)

    status = Path(f"/proc/{daemon.pid}/status").read_text()
    assert int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) < 256 * 1024
    assert [reasons(kube, obj, "audit-warnings") for obj in huge] == [["TooLarge"]] * 4
    assert huge[0]["metadata"]["name"] not in daemon.metrics()
    stored = kube.get(huge[-1])
    assert stored["spec"] == huge[-1]["spec"]
    assert stored["metadata"]["annotations"] == {"machineguard.io/guarded": "true"}
