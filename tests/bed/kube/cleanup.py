"""Removes what a test, or the product during a test, left in the API server."""

from bed.kube.client import Kube, object_path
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


def clean(kube: Kube) -> None:
    """Namespaces stay: no controller runs that would finish their deletion."""
    swept = [obj for kind in SWEPT for obj in kube.items(kind, namespace="")]
    made = [obj for obj in reversed(kube.created) if obj["kind"] not in (*SWEPT, "Namespace")]
    for obj in made + swept:
        if not obj["metadata"].get("namespace", "").startswith("kube-"):
            remove(kube, obj)
    kube.created.clear()


def remove(kube: Kube, obj: Json) -> None:
    if obj["metadata"].get("finalizers"):
        kube.patch(obj, {"metadata": {"finalizers": None}})
    result = kube.request("DELETE", object_path(obj), gracePeriodSeconds="0")
    if result.code != 404:
        result.check()
