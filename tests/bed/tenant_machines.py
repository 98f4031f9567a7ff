"""A tenant's objects and instances, as Cluster API's controllers would have made them."""

from typing import Any

from bed.openstack.project import NETWORK
from bed.support import Json
from bed.tenant import CLUSTER, CLUSTER_LABEL, HOSTED, OpenStackTenant, Tenant

POOL_ANNOTATION = "hypershift.openshift.io/nodePool"


def stored(tenant: Tenant, obj: Json, owner: Json | None = None) -> Json:
    """With its UID. `owner` is a stored object."""
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        obj["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    tenant.store(obj)
    return tenant.kube.get(obj)


def add_machine(
    tenant: Tenant,
    name: str,
    owner: Json | None = None,
    *,
    provider_id: str = "",
    has_node: bool = True,
    pool: str = "",
    **changes: Any,
) -> tuple[Json, Json]:
    """The Machine and its provider's. Those of a `pool` are in the hosted namespace."""
    recorded = {"providerID": provider_id} if provider_id else {}
    machine = tenant.machine(name, **recorded)
    provider = tenant.provider_machine(name, **recorded, **changes)
    if provider_id and has_node:
        node = {"name": name}
        machine["status"] = {"phase": "Running", "nodeRef": node}
    for metadata in (machine["metadata"], provider["metadata"]):
        metadata["labels"] = {CLUSTER_LABEL: CLUSTER}
        if pool:
            metadata["namespace"] = hosted_namespace(tenant)
            metadata["annotations"] = {POOL_ANNOTATION: f"{tenant.namespace}/{pool}"}
    machine = stored(tenant, machine, owner)
    return machine, stored(tenant, provider, machine)


def hosted_namespace(tenant: Tenant) -> str:
    name = f"{tenant.namespace}-{HOSTED}"
    tenant.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).check()
    return name


def condition(kind: str, status: str, reason: str, message: str = "") -> Json:
    time = "2026-01-01T00:00:00Z"
    fields = {"type": kind, "status": status, "reason": reason, "lastTransitionTime": time}
    return fields | {"message": message or reason}


def capa_tags(cluster: str, machine: str = "") -> dict[str, str]:
    """`machine` is `NAMESPACE/NAME`."""
    owners = ("kubernetes.io", "sigs.k8s.io/cluster-api-provider-aws")
    tags = {f"{owner}/cluster/{cluster}": "owned" for owner in owners}
    return tags | ({"MachineName": machine} if machine else {})


def boot(tenant: OpenStackTenant, name: str, cluster: str = CLUSTER) -> Json:
    """As CAPO does: only the description of the port names the cluster."""
    project = tenant.project
    description = f"Created by cluster-api-provider-openstack cluster {cluster}"
    port = project.port(f"{name}-0", project.seeded["networks"][NETWORK], description=description)
    return project.boot(name, networks=[{"port": port["id"]}])
