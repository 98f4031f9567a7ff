"""The ControlPlaneMachineSet operator, and the masters that it looks after."""

import copy

from bed import manifests
from bed.kube import nodes, optional
from bed.kube.client import Kube, ref
from bed.kube.openshift import make_live, set_cluster_version
from bed.names import INFRA_ID
from bed.stock.launcher import Stock
from bed.stock.programs import CPMS, Program
from bed.support import BedError, Json, unique, wait_for

NAMES = [f"{INFRA_ID}-master-{index}" for index in range(3)]
_SET = ref("ControlPlaneMachineSet", "cluster")
# Another controller of the same program logs the same words.
_BEGAN = '"Reconciling control plane machine set" controller="controlplanemachineset"'
_ENDED = '"Finished reconciling control plane machine set" controller="controlplanemachineset"'


def masters_of(master_set: Json) -> list[Json]:
    """As an installer writes them: the template, in each failure domain in turn."""
    template = master_set["spec"]["template"]
    template = template[template["machineType"]]
    domains = template.get("failureDomains", {})
    domains = domains.get("aws") or domains.get("openstack") or [{}]
    masters = []
    for index, name in enumerate(NAMES):
        master = ref("Machine", name, spec=copy.deepcopy(template["spec"]))
        master["metadata"] |= copy.deepcopy(template["metadata"])
        spec, domain = manifests.provider_spec(master), domains[index % len(domains)]
        if "placement" in domain:
            spec["placement"] = spec.get("placement", {}) | domain["placement"]
            spec["subnet"] = {"filters": domain["subnet"]["filters"]}
        else:
            spec |= domain
        masters.append(master)
    return masters


def install(kube: Kube, master_set: Json) -> None:
    """Three running masters with Ready Nodes, and then their set."""
    for master in masters_of(master_set):
        kube.create(master).check()
        make_live(kube, master)
        nodes.join(kube, master, role="master")
    kube.create(master_set).check()


def remove(kube: Kube) -> None:
    for kind in ("ControlPlaneMachineSet", "Machine", "Node"):
        for obj in kube.items(kind):
            kube.patch(obj, {"metadata": {"finalizers": None}}).check()
            kube.delete(obj)


def furnish(kube: Kube) -> None:
    """What the operator reads at its start."""
    optional.install(kube, "APIServer", "ClusterOperator", "FeatureGate")
    set_cluster_version(kube, CPMS.release)
    kube.create(optional.manifest("APIServer", "cluster", "")).check()
    kube.create(optional.manifest("ClusterOperator", "control-plane-machine-set", "")).check()
    gates = kube.create(optional.manifest("FeatureGate", "cluster", "")).check()
    none = {"version": CPMS.release, "enabled": [], "disabled": []}
    kube.set_status(gates, {"featureGates": [none]})


class Operator:
    """Start it after `furnish` and `install`: for masters without a set, it writes one itself."""

    def __init__(self, stock: Stock, program: Program = CPMS) -> None:
        self._kube = stock.kube
        self.process = stock.start(program, "--webhook-port=0", "--leader-elect=false", "-v=2")

    def look(self) -> Json:
        """The set's status, after a whole comparison that began after this call."""
        wait_for("the operator to take up the set", self._has_compared, 120)
        begun = self.process.log.count(_BEGAN)
        # No change of a policy or a webhook wakes it.
        wake = {"metadata": {"annotations": {"bed/wake": unique("wake")}}}
        self._kube.patch(ref("Machine", NAMES[0]), wake).check()
        wait_for("the operator to look", lambda: self.process.log.count(_ENDED) > begun, 120)
        # A comparison that fails leaves the status as it was.
        if "error fetching machine info" in self.process.log:
            raise BedError("the operator could not compare the masters")
        return self._kube.get(_SET)["status"]

    def _has_compared(self) -> bool:
        stored = self._kube.get(_SET)
        status = stored.get("status", {})
        current = status.get("observedGeneration") == stored["metadata"]["generation"]
        return current and status.get("replicas", 0) >= len(NAMES)
