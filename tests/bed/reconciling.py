"""Runs the reconciler, and reads what it wrote."""

from bed.kube.client import Kube
from bed.launcher import Launcher
from bed.names import NAMESPACE, RECONCILER
from bed.product import Daemon, Run
from bed.support import Json, wait_for

NAME = RECONCILER


def once(product: Launcher, kube: Kube, *flags: object) -> Run:
    return product.run("--once", "--kubeconfig", kube.kubeconfig, *flags, name=NAME)


def start(product: Launcher, kube: Kube, *flags: object) -> Daemon:
    return product.daemon(NAME, "--kubeconfig", kube.kubeconfig, *flags)


def passes(daemon: Daemon, job: str) -> float:
    return daemon.metric("machineguard_reconciler_passes_total", job_name=job)


def await_a_whole_pass(daemon: Daemon, job: str = "audit") -> None:
    """The one under way may have begun too early."""
    done = passes(daemon, job)
    wait_for("two passes", lambda: passes(daemon, job) >= done + 2, 90)


def events(kube: Kube, obj: Json, topic: str) -> list[tuple[str, str]]:
    """Reasons and messages, from the oldest."""
    found = kube.items(
        "Event",
        obj["metadata"].get("namespace", NAMESPACE),
        labelSelector=f"machineguard.io/topic={topic}",
        fieldSelector=f"involvedObject.uid={obj['metadata']['uid']}",
    )
    return [(event["reason"], event["message"]) for event in found]


def reasons(kube: Kube, obj: Json, topic: str) -> list[str]:
    return [reason for reason, _ in events(kube, obj, topic)]


def member_of(machine_set: Json, machine: Json) -> Json:
    """`machine` as the stored set would have made it."""
    owner = {key: machine_set[key] for key in ("apiVersion", "kind")}
    owner |= {key: machine_set["metadata"][key] for key in ("name", "uid")}
    machine["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    machine["metadata"]["labels"] |= machine_set["spec"]["selector"]["matchLabels"]
    return machine
