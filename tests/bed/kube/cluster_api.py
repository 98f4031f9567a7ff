"""The CRDs of Cluster API, its two providers and HyperShift: the real ones, or stand-ins."""

import copy
import functools
import os
from pathlib import Path
from typing import NamedTuple

import yaml

from bed.kube.client import Kube, plural
from bed.support import BedError, Json, wait_for

CORE = "cluster.x-k8s.io"
INFRASTRUCTURE = f"infrastructure.{CORE}"
HYPERSHIFT = "hypershift.openshift.io"
OLD, NEW = "v1beta1", "v1beta2"


class Definition(NamedTuple):
    group: str
    versions: tuple[str, ...] = (OLD, NEW)
    scope: str = "Namespaced"


KINDS = {
    "Cluster": Definition(CORE),
    "ClusterClass": Definition(CORE),
    "Machine": Definition(CORE),
    "MachineSet": Definition(CORE),
    "MachineDeployment": Definition(CORE),
    "KubeadmControlPlane": Definition(f"controlplane.{CORE}"),
    "AWSCluster": Definition(INFRASTRUCTURE, (NEW,)),
    "AWSMachine": Definition(INFRASTRUCTURE, (NEW,)),
    "AWSMachineTemplate": Definition(INFRASTRUCTURE, (NEW,)),
    "AWSClusterControllerIdentity": Definition(INFRASTRUCTURE, (NEW,), "Cluster"),
    "AWSClusterStaticIdentity": Definition(INFRASTRUCTURE, (NEW,), "Cluster"),
    "AWSClusterRoleIdentity": Definition(INFRASTRUCTURE, (NEW,), "Cluster"),
    "OpenStackCluster": Definition(INFRASTRUCTURE),
    "OpenStackMachine": Definition(INFRASTRUCTURE),
    "OpenStackMachineTemplate": Definition(INFRASTRUCTURE),
    "OpenStackClusterIdentity": Definition(INFRASTRUCTURE, ("v1alpha1",), "Cluster"),
    "HostedCluster": Definition(HYPERSHIFT, (OLD,)),
    "NodePool": Definition(HYPERSHIFT, (OLD,)),
}
SCALED = ("MachineSet", "MachineDeployment", "KubeadmControlPlane", "NodePool")
REVIEWED = (*SCALED, *(kind for kind in KINDS if kind.endswith(("Machine", "MachineTemplate"))))


def api_version(kind: str, version: str = NEW) -> str:
    """Of a kind that lacks `version`, the one that it has."""
    group, versions, _ = KINDS[kind]
    return f"{group}/{version if version in versions else versions[-1]}"


def real_crds() -> Path | None:
    chosen = os.environ.get("MACHINEGUARD_CLUSTER_API_CRDS")
    if chosen and not Path(chosen).is_dir():
        raise BedError(f"MACHINEGUARD_CLUSTER_API_CRDS is not a folder: {chosen}")
    return Path(chosen) if chosen else None


@functools.cache
def _definition(kind: str) -> Json:
    group, versions, scope = KINDS[kind]
    name = f"{plural(kind)}.{group}"
    if folder := real_crds():
        return yaml.load((folder / f"{name}.yaml").read_text(), yaml.CSafeLoader)
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    schemaless = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "served": True,
        "schema": {"openAPIV3Schema": schemaless},
        "subresources": {"status": {}} | ({"scale": scale} if kind in SCALED else {}),
    }
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": plural(kind)},
        "scope": scope,
        "versions": [{"name": version} | served for version in versions],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": spec,
    }


def install(kube: Kube, *kinds: str, version: str = NEW) -> None:
    """By default every kind. With no conversion webhook, only the stored `version` is whole.

    After that, kubectl's `machines` and `machinesets` mean Cluster API's.
    """
    kinds = kinds or tuple(KINDS)
    for kind in kinds:
        crd = copy.deepcopy(_definition(kind))
        for served in crd["spec"]["versions"]:
            served["storage"] = api_version(kind, version).endswith(f"/{served['name']}")
        kube.create_crd(crd)
    paths = [f"/apis/{api_version(kind, version)}/{plural(kind)}" for kind in kinds]
    wait_for("the CRDs", lambda: all(kube.request("GET", path).code == 200 for path in paths))


def webhook_rules() -> list[Json]:
    def rule(kind: str, subresource: str, *operations: str) -> Json:
        return {
            "apiGroups": [KINDS[kind].group],
            "apiVersions": list(KINDS[kind].versions),
            "resources": [plural(kind) + subresource],
            "operations": list(operations),
        }

    objects = [rule(kind, "", "CREATE", "UPDATE", "DELETE") for kind in REVIEWED]
    return objects + [rule(kind, "/scale", "UPDATE") for kind in SCALED]
