"""Four faults at once, among healthy Machines with real servers and Ready Nodes.

The masters' image is deleted, one master's server is stopped, the project's quota is full while a
set waits for two Machines, and a Machine without annotations crashes the machine controller.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bed import manifests, names
from bed.kube import nodes
from bed.kube.client import Kube
from bed.kube.controllers import Controllers, nil_map_panic
from bed.openstack.project import Project
from bed.openstack.resources import BUILD_TIMEOUT
from bed.pki import Pki
from bed.reconciling import member_of
from bed.support import BedError, Json, wait_for

MASTER_IMAGE = "rhcos-lab"
FLAVOR = "m1.small"
BOOTED_AT_ONCE = 25
POLL_SECONDS = 0.5


@dataclass
class Incident:
    masters: list[Json]
    stopped_master: Json
    nil_map: Json
    healthy_set: Json
    short_set: Json  # below its replicas
    waiting: list[Json]  # its Machines, for which the quota has no room
    controllers: Controllers


@contextmanager
def staged(kube: Kube, project: Project, pki: Pki, healthy: int) -> Iterator[Incident]:
    """The cluster must be on `project`, with both user-data Secrets and no webhook of ours."""
    project.set_quota("nova", instances=-1, cores=-1, ram=-1)
    masters = [
        run_machine(kube, _machine(name, "master", image=MASTER_IMAGE), server, "master")
        for name, server in _boot(project, f"{names.INFRA_ID}-master", 3, MASTER_IMAGE).items()
    ]
    healthy_set = running_set(kube, project, f"{names.INFRA_ID}-worker-a", healthy)

    project.delete_image(MASTER_IMAGE)
    _stop(kube, project, masters[0])
    project.set_quota("nova", instances=len(masters) + healthy)
    short_set = _store_set(kube, f"{names.INFRA_ID}-worker-b", replicas=2, ready=0)
    waiting = [
        _provisioning(kube, member_of(short_set, _machine(f"{names.INFRA_ID}-worker-b-{number}")))
        for number in range(2)
    ]
    bare = _machine(f"{names.INFRA_ID}-bare")
    del bare["metadata"]["annotations"]
    nil_map = kube.delete(_provisioning(kube, bare)).check()
    with Controllers(kube, pki) as controllers:
        controllers.crash("machine-controller", nil_map_panic(bare["metadata"]["name"]))
        yield Incident(masters, masters[0], nil_map, healthy_set, short_set, waiting, controllers)


def running_set(kube: Kube, project: Project, name: str, replicas: int) -> Json:
    """A MachineSet whose Machines all run."""
    stored = _store_set(kube, name, replicas, ready=replicas)
    for start in range(0, replicas, BOOTED_AT_ONCE):
        count = min(BOOTED_AT_ONCE, replicas - start)
        for machine, server in _boot(project, f"{name}-{start:04}", count, "rhcos-4.5").items():
            run_machine(kube, member_of(stored, _machine(machine)), server)
    return stored


def run_machine(kube: Kube, machine: Json, server_id: str, role: str = "worker") -> Json:
    machine["spec"]["providerID"] = f"openstack:///{server_id}"
    stored = kube.create(machine).check()
    nodes.join(kube, stored, role=role)
    return kube.set_status(stored, {"phase": "Running"})


def _machine(name: str, role: str = "worker", **changes: object) -> Json:
    machine = manifests.machine("openstack", name, role=role, flavor=FLAVOR, **changes)
    machine["metadata"]["finalizers"] = [names.FINALIZER]
    machine["metadata"]["annotations"] = {"machineguard.io/guarded": "true"}
    return machine


def _provisioning(kube: Kube, machine: Json) -> Json:
    return kube.set_status(kube.create(machine).check(), {"phase": "Provisioning"})


def _store_set(kube: Kube, name: str, replicas: int, ready: int) -> Json:
    machine_set = manifests.machine_set("openstack", name, replicas=replicas, flavor=FLAVOR)
    status = {"replicas": replicas, "readyReplicas": ready, "availableReplicas": ready}
    return kube.set_status(kube.create(machine_set).check(), status)


def _boot(project: Project, prefix: str, count: int, image: str) -> dict[str, str]:
    """Ids by name. One request for all, and no ports, which take most of a boot's time."""
    spec = manifests.openstack_spec()
    fields = {"tags": spec["tags"], "metadata": {"openshiftClusterID": names.INFRA_ID}}
    project.boot(
        prefix, image=image, flavor=FLAVOR, wait=False, networks="none", min_count=count, **fields
    )

    def listed(status: str) -> list[Json]:
        # Polling the detailed listing would take the processor from the boots.
        return list(project.get("nova", f"/servers?name={prefix}&status={status}")["servers"])

    def settled() -> bool:
        time.sleep(POLL_SECONDS)
        if failed := listed("ERROR"):
            raise BedError(f"the server {failed[0]['name']} did not boot")
        return len(listed("ACTIVE")) == count

    wait_for(f"the servers {prefix}", settled, BUILD_TIMEOUT)
    return dict(sorted((server["name"], server["id"]) for server in listed("ACTIVE")))


def _stop(kube: Kube, project: Project, machine: Json) -> None:
    path = "/servers/" + machine["spec"]["providerID"].rpartition("/")[2]
    project.post("nova", f"{path}/action", {"os-stop": None})
    wait_for(
        "the server to stop",
        lambda: project.get("nova", path)["server"]["status"] == "SHUTOFF",
        BUILD_TIMEOUT,
    )
    nodes.set_ready(kube, machine, "Unknown")
