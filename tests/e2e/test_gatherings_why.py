"""`why --from` finds causes in what was gathered, and claims nothing about the rest."""

from datetime import UTC, datetime, timedelta

import pytest

from bed import gathering, manifests, names
from bed.gathering import CORE
from bed.kube import nodes
from bed.kube.client import ref
from bed.kube.controllers import Controllers, nil_map_panic
from bed.kube.openshift import make_live, set_infrastructure

NO_ADDRESS = "No more IP addresses available on network machines"
NODES = "cluster-scoped-resources/core/nodes"


@pytest.fixture(autouse=True)
def _infrastructure(kube):
    set_infrastructure(kube, "OpenStack")


@pytest.fixture
def why(product):
    return lambda source, *words: product.run("why", "-o", "json", "--from", source, *words)


def stored(kube, name):
    machine = manifests.machine("openstack", name)
    machine["metadata"]["finalizers"] = [names.FINALIZER]
    return kube.set_status(kube.create(machine).check(), {"phase": "Provisioning"})


def running(kube, name, ready="True"):
    machine = make_live(kube, stored(kube, name))
    return machine, nodes.join(kube, machine, ready=ready)


def fail(kube, machine):
    name = machine["metadata"]["name"]
    about = {key: machine["metadata"][key] for key in ("name", "namespace", "uid")}
    fields = {
        "involvedObject": about | {"kind": "Machine"},
        "type": "Warning",
        "reason": "FailedCreate",
        "message": f"{name}: {NO_ADDRESS}",
        "lastTimestamp": machine["metadata"]["creationTimestamp"],
    }
    kube.create(ref("Event", f"{name}.1", **fields)).check()


def affected(run):
    return {it["name"]: cause["id"] for cause in run.json()["causes"] for it in cause["affects"]}


def unexamined(run):
    return " ".join(entry["message"] for entry in run.json()["notExamined"])


def test_ages_count_up_to_the_gathering(kube, why, tmp_path):
    stored(kube, "new")
    root = gathering.must_gather(kube, tmp_path / "must-gather")
    run = why(root)
    assert (affected(run), [it["name"] for it in run.json()["inProgress"]]) == ({}, ["new"])

    gathering.set_time(root, datetime.now(UTC) + timedelta(hours=1))
    assert affected(why(root)) == {"new": "controller-absent"}


def test_an_event_is_quoted_from_a_cut_list_and_from_insights(kube, why, tmp_path):
    for name in ("a", "z"):
        fail(kube, stored(kube, name))
    root = gathering.must_gather(kube, tmp_path / "must-gather")
    events = root / CORE / "events.yaml"
    events.write_text(events.read_text().partition("name: z.1")[0])
    gaps = {
        root: f"{CORE}/events.yaml cannot be read: it is cut short",
        gathering.insights(kube, tmp_path): "Insights keeps only recent Events",
    }
    for source, gap in gaps.items():
        run = why(source, "machine/a")
        assert NO_ADDRESS in run.stdout
        assert gap in run.stdout
        assert "Nothing else" not in why(source, "machine/z").stdout


def test_a_node_is_gone_only_if_all_nodes_were_read(kube, why, tmp_path):
    for name in ("a", "b", "c"):
        running(kube, name)
    running(kube, "down", ready="Unknown")
    root = gathering.must_gather(kube, tmp_path / "must-gather")
    (root / NODES / "a.yaml").write_text("{")
    run = why(root)
    assert affected(run) == {"down": "node-not-ready"}
    assert f"{NODES}/a.yaml cannot be read" in unexamined(run)

    (root / NODES / "a.yaml").unlink()
    assert affected(why(root)) == {"down": "node-not-ready", "a": "node-gone"}

    run = why(gathering.inspect_operator(kube, tmp_path / "inspect"))
    assert (run.returncode, affected(run)) == (3, {})
    assert "the gathering has no Nodes" in unexamined(run)


def test_a_budget_is_found_among_the_namespaces_that_were_gathered(kube, why, tmp_path):
    machine, node = running(kube, "old")
    nodes.run_pod(kube, node, labels={"app": "db"})
    metadata = {"name": "db", "namespace": names.NAMESPACE}
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "db"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata}
    kube.create(budget | {"spec": spec}).check()
    kube.delete(machine).check()
    run = why(gathering.must_gather(kube, tmp_path / "must-gather"), "machine/old")
    assert run.json()["causes"][0]["id"] == "disruption-budget"
    assert "the gathering has the Pods of some namespaces only" in run.stdout


def test_a_panic_is_found_before_a_huge_line_in_the_second_try_at_a_log(kube, pki, why, tmp_path):
    kube.delete(stored(kube, "bare")).check()
    with Controllers(kube, pki) as controllers:
        controllers.crash("machine-controller", nil_map_panic("bare"))
        root = gathering.must_gather(kube, tmp_path / "must-gather")
    (previous,) = root.rglob("machine-controller/logs/previous.log")
    with previous.rename(previous.with_name("previous.insecure.log")).open("a") as log:
        log.truncate(20 << 20)
    previous.touch()
    previous.with_name("current.log").unlink()
    for source in (root, gathering.archive(root.parent)):
        (cause, *_) = why(source).json()["causes"]
        assert cause["id"] == "controller-crash-loop"
        assert "nil map" in str(cause["evidence"])
