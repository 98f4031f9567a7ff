"""Plays what surrounds a machine controller: the kubelet, the node linker and the stock Lease."""

import json
from datetime import UTC, datetime
from typing import Any

from bed.kube.client import Kube, object_path, ref
from bed.support import Json, unique, wait_for


def phase(kube: Kube, machine: Json) -> str:
    return kube.get(machine).get("status", {}).get("phase", "")


def await_phase(kube: Kube, machine: Json, wanted: str, timeout: float = 60) -> Json:
    name = machine["metadata"]["name"]
    wait_for(f"{name} to be {wanted}", lambda: phase(kube, machine) == wanted, timeout)
    return kube.get(machine)


def await_gone(kube: Kube, obj: Json, timeout: float = 60) -> None:
    wait_for(f"{obj['metadata']['name']} to go", lambda: not kube.exists(obj), timeout)


def condition(kube: Kube, machine: Json, kind: str) -> Json:
    """Empty if the Machine has none of that type."""
    conditions = kube.get(machine).get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


def join(kube: Kube, machine: Json, *, role: str = "worker", ready: str = "True") -> Json:
    """Register the Machine's Node, and link the two. Returns the Node."""
    stored = kube.get(machine)
    name = stored["metadata"]["name"]
    # A kubelet knows its server, even where the provider gives the Machine no providerID.
    server = stored["metadata"].get("annotations", {}).get("openstack-resourceId")
    provider_id = stored["spec"].get("providerID", f"openstack:///{server}" if server else "")
    node = ref("Node", name, spec={"providerID": provider_id})
    node["metadata"]["labels"] = {f"node-role.kubernetes.io/{role}": ""}
    kube.create(node).check()
    node = set_ready(kube, machine, ready)
    kube.set_status(machine, {"nodeRef": {"kind": "Node", "name": name}})
    return node


def set_ready(kube: Kube, machine: Json, ready: str) -> Json:
    """Report on the Machine's Node, as the kubelet does. Returns the Node."""
    node = ref("Node", machine["metadata"]["name"])
    return kube.set_status(node, {"conditions": [{"type": "Ready", "status": ready}]})


def run_pod(kube: Kube, node: Json, **metadata: Any) -> Json:
    spec = {"nodeName": node["metadata"]["name"], "containers": [{"name": "app", "image": "app"}]}
    pod = ref("Pod", unique("pod"), spec=spec)
    pod["metadata"] |= metadata
    kube.create(pod).check()
    ready = [{"type": "Ready", "status": "True"}]
    return kube.set_status(pod, {"phase": "Running", "conditions": ready})


def is_evicted(kube: Kube, pod: Json) -> bool:
    return "deletionTimestamp" in kube.get(pod)["metadata"]


def end_pod(kube: Kube, pod: Json) -> None:
    """As the kubelet does once an evicted pod's containers have stopped."""
    kube.request("DELETE", object_path(pod), gracePeriodSeconds="0").check()


class StockLease:
    """The Lease of the stock machine controller of `cloud`, which is "aws" or "openstack"."""

    HOLDER = "stock-controller"

    def __init__(self, kube: Kube, cloud: str) -> None:
        self._kube, self._lease = kube, ref("Lease", f"cluster-api-provider-{cloud}-leader")

    def renew(self, seconds: int) -> None:
        """Whoever held it before."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self.HOLDER, "leaseDurationSeconds": seconds, "renewTime": now}
        self._kube.apply(self._lease | {"spec": spec}).check()

    def record(self) -> Json:
        return self._kube.get(self._lease)["spec"]

    def is_released(self) -> bool:
        return self._kube.exists(self._lease) and not self.record().get("holderIdentity")


class StockConfigMapLock:
    """The only lock of the OpenStack controller up to OpenShift 4.7, and of AWS's up to 4.6."""

    KEY = "control-plane.alpha.kubernetes.io/leader"

    def __init__(self, kube: Kube, cloud: str = "openstack") -> None:
        self._kube, self._map = kube, ref("ConfigMap", f"cluster-api-provider-{cloud}-leader")

    def renew(self, seconds: int) -> None:
        """Whoever held it before."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        record = {"holderIdentity": StockLease.HOLDER, "leaseDurationSeconds": seconds}
        record |= {"acquireTime": now, "renewTime": now, "leaderTransitions": 0}
        self._map["metadata"]["annotations"] = {self.KEY: json.dumps(record)}
        self._kube.apply(self._map).check()

    def record(self) -> Json:
        return json.loads(self._kube.get(self._map)["metadata"]["annotations"][self.KEY])
