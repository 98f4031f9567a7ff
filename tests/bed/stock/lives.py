"""Takes Machines through their lives under a stock OpenStack provider. Plays their Nodes."""

from bed.kube import nodes
from bed.kube.client import Kube
from bed.names import ROLE_LABEL
from bed.stock.launcher import Controller
from bed.support import Json, unique, wait_for

PATIENCE = 300  # seconds; a provider works on one Machine at a time


def name(obj: Json) -> str:
    return obj["metadata"]["name"]


def annotations(kube: Kube, machine: Json) -> Json:
    return kube.get(machine)["metadata"].get("annotations", {})


def await_running(kube: Kube, *machines: Json) -> None:
    """Each gets its Node once its server is up."""
    for machine in machines:
        nodes.await_phase(kube, machine, "Provisioned", PATIENCE)
        nodes.join(kube, machine, role=machine["metadata"]["labels"][ROLE_LABEL])
    for machine in machines:
        nodes.await_phase(kube, machine, "Running", PATIENCE)


def await_visit(kube: Kube, provider: Controller, *machines: Json) -> None:
    """Returns once the provider has reconciled each Machine, as it is now, from start to end."""

    def wake(machine: Json) -> None:
        line = f"] {name(machine)}: reconciling Machine"
        before = provider.log.count(line)
        kube.patch(machine, {"metadata": {"annotations": {"bed/visit": unique("at")}}}).check()
        wait_for(f"a visit to {name(machine)}", lambda: provider.log.count(line) > before, PATIENCE)

    # Only the start of a visit is logged, and it shows that the one before has ended.
    for machine in (*machines, *machines[-1:]):
        wake(machine)


def delete(kube: Kube, *machines: Json) -> None:
    for machine in machines:
        kube.delete(machine).check()
    for machine in machines:
        nodes.await_gone(kube, machine, PATIENCE)
