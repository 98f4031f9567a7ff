"""Removes what a test, or the product during a test, left in the API server."""

from collections.abc import Sequence

from bed.kube.client import Kube, object_path, ref
from bed.support import Json

# Found by listing, whoever made them. Other kinds go if the test's own client made them.
SWEPT = (
    "ControlPlaneMachineSet",
    "MachineSet",
    "Machine",
    "MachinePolicy",
    "Secret",
    "ConfigMap",
    "Event",
    "Lease",
    "Pod",
    "Node",
    "Infrastructure",
    "ClusterVersion",
)
SWEPT_WITHOUT_OPENSHIFT = ("MachinePolicy", "Secret", "ConfigMap", "Event", "Lease")


def clean(kube: Kube, kinds: Sequence[str] = SWEPT) -> None:
    """Namespaces stay: no controller runs that would finish their deletion."""
    left = {(ref(kind)["apiVersion"], kind) for kind in (*kinds, "Namespace")}
    made = [obj for obj in reversed(kube.created) if (obj["apiVersion"], obj["kind"]) not in left]
    with kube.on_one_connection() as client:
        swept = [obj for kind in kinds for obj in client.items(kind, namespace="")]
        for obj in made + swept:
            if not obj["metadata"].get("namespace", "").startswith("kube-"):
                remove(client, obj)
    kube.created.clear()


def remove(kube: Kube, obj: Json) -> None:
    if obj["metadata"].get("finalizers"):
        kube.patch(obj, {"metadata": {"finalizers": None}})
    result = kube.request("DELETE", object_path(obj), gracePeriodSeconds="0")
    if result.code != 404:
        result.check()
