"""Makes a bare API server look like OpenShift's, and plays the machine controller."""

import json
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import yaml

from bed import manifests
from bed.kube.client import TESTERS, Kube, ref
from bed.kube.helm import CHART, RELEASE, RELEASE_NAMESPACE
from bed.kube.server import ControlPlane
from bed.names import (
    API_VIP,
    AWS_REGION,
    FINALIZER,
    INFRA_ID,
    INGRESS_VIP,
    MACHINE_CONTROLLER,
    NAMESPACE,
)
from bed.support import TESTS, BedError, Json, wait_for

NAMESPACES = (NAMESPACE, "openshift-config", "openshift-config-managed")


def openshift_crds() -> Path | None:
    """The folder of OpenShift's own CRDs, if one was named."""
    chosen = os.environ.get("MACHINEGUARD_OPENSHIFT_CRDS")
    if chosen and not Path(chosen).is_dir():
        raise BedError(f"MACHINEGUARD_OPENSHIFT_CRDS is not a folder: {chosen}")
    return Path(chosen) if chosen else None


def crd_files() -> list[Path]:
    """Our stand-ins, then OpenShift's own."""
    folders = filter(None, [TESTS / "crds", openshift_crds()])
    return [path for folder in folders for path in sorted(folder.glob("*.yaml"))]


def policy_crd() -> Json:
    """As an uninstalled release leaves it, so that a test's own release can take it over."""
    crd = json.loads((CHART / "files/crd.json").read_text())
    crd["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
    crd["metadata"]["annotations"] = {
        "meta.helm.sh/release-name": RELEASE,
        "meta.helm.sh/release-namespace": RELEASE_NAMESPACE,
    }
    return crd


def install_crds(kube: Kube, files: Iterable[Path]) -> None:
    """Of two definitions with one name, the later is used."""
    texts = (path.read_text() for path in files)
    documents = [doc for text in texts for doc in yaml.load_all(text, yaml.CSafeLoader) if doc]
    crds = {crd["metadata"]["name"]: crd for crd in [*documents, policy_crd()]}.values()
    for crd in crds:
        kube.create(crd).check()

    def established(crd: Json) -> bool:
        conditions = kube.get(crd)["status"].get("conditions") or []
        return any((c["type"], c["status"]) == ("Established", "True") for c in conditions)

    wait_for("the CRDs", lambda: all(map(established, crds)))
    # For five seconds after that, the API server holds each create for two, which would
    # spoil a test that measures time.
    time.sleep(5)


@contextmanager
def changed_schema(kube: Kube, plural: str, op: str, path: str, **value: object) -> Iterator[None]:
    """For the block, a Machine API CRD has this JSON patch, at a path among its properties."""
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.machine.openshift.io"},
    }
    versions = kube.get(crd)["spec"]["versions"]
    path = f"/spec/versions/0/schema/openAPIV3Schema/properties/{path}"
    kube.patch(crd, [{"op": op, "path": path, **value}]).check()
    try:
        yield
    finally:
        kube.patch(crd, {"spec": {"versions": versions}}).check()


def gated_status_fields(kube: Kube, plural: str) -> AbstractContextManager[None]:
    """`status.authoritativeAPI` is in OpenShift's schema only behind a feature gate."""
    path = "status/x-kubernetes-preserve-unknown-fields"
    return changed_schema(kube, plural, "add", path, value=True)


@contextmanager
def furnished(server: ControlPlane, *, is_openshift: bool = True) -> Iterator[ControlPlane]:
    try:
        server.start()
        furnish(Kube(server), is_openshift=is_openshift)
        yield server
    finally:
        server.remove()


def furnish(kube: Kube, *, is_openshift: bool = True) -> None:
    for namespace in NAMESPACES if is_openshift else ():
        kube.create(ref("Namespace", namespace)).check()
    rbac = "rbac.authorization.k8s.io"
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"}
    group = {"apiGroup": rbac, "kind": "Group", "name": TESTERS}
    kube.create(ref("ClusterRoleBinding", TESTERS, roleRef=role, subjects=[group])).check()
    install_crds(kube, crd_files() if is_openshift else [])


def _recreate(kube: Kube, obj: Json, status: Json) -> Json:
    kube.delete(obj)  # parts of the status are immutable
    kube.create(obj).check()
    return kube.set_status(obj, status)


def set_infrastructure(
    kube: Kube,
    platform: str,
    *,
    service_endpoints: Mapping[str, str] | None = None,
    name: str = INFRA_ID,
    region: str = AWS_REGION,
) -> Json:
    """Call it before the product starts. The CRD takes only https endpoints: {"ec2": url}."""
    details: Json = {"type": platform}
    if platform == "AWS":
        details["aws"] = {"region": region}
        if service_endpoints:
            endpoints = [{"name": key, "url": url} for key, url in service_endpoints.items()]
            details["aws"]["serviceEndpoints"] = endpoints
    elif platform == "OpenStack":
        details["openstack"] = {
            "apiServerInternalIP": API_VIP,
            "apiServerInternalIPs": [API_VIP],
            "ingressIP": INGRESS_VIP,
            "ingressIPs": [INGRESS_VIP],
        }
    obj = ref("Infrastructure", "cluster", spec={"platformSpec": {"type": platform}})
    status = {"infrastructureName": name, "platform": platform, "platformStatus": details}
    return _recreate(kube, obj, status)


def set_cluster_version(kube: Kube, version: str) -> Json:
    obj = ref("ClusterVersion", "version", spec={"clusterID": str(uuid.uuid4())})
    history = [{"state": "Completed", "version": version}]
    return _recreate(kube, obj, {"desired": {"version": version}, "history": history})


def make_live(kube: Kube, machine: Json, instance_id: str | None = None) -> Json:
    """Write on a stored Machine what the controller does once its instance runs.

    Without `instance_id`, the Machine points at an instance that the cloud does not have.
    """
    spec = manifests.provider_spec(machine)
    status: Json = {
        "phase": "Running",
        "nodeRef": {"kind": "Node", "name": machine["metadata"]["name"]},
        "addresses": [{"type": "InternalIP", "address": "10.0.0.10"}],
    }
    if spec["kind"] == "AWSMachineProviderConfig":
        instance_id = instance_id or f"i-{uuid.uuid4().hex[:17]}"
        provider_id = f"aws:///{spec['placement']['availabilityZone']}/{instance_id}"
        annotations = {"machine.openshift.io/instance-state": "running"}
        status["providerStatus"] = {"instanceId": instance_id, "instanceState": "running"}
    else:
        instance_id = instance_id or str(uuid.uuid4())
        provider_id = f"openstack:///{instance_id}"
        annotations = {
            "machine.openshift.io/instance-state": "ACTIVE",
            "openstack-resourceId": instance_id,
        }

    held = kube.get(machine)["metadata"].get("finalizers", [])
    metadata = {"annotations": annotations, "finalizers": list(dict.fromkeys([*held, FINALIZER]))}
    controller = kube.as_user(MACHINE_CONTROLLER)
    controller.patch(machine, {"metadata": metadata, "spec": {"providerID": provider_id}}).check()
    return controller.set_status(machine, status)
