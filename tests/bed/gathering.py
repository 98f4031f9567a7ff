"""Dumps the cluster as `oc adm inspect`, `oc adm must-gather` and the Insights operator do."""

import base64
import json
import re
import tarfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import yaml

from bed.kube.client import Kube, object_path
from bed.names import NAMESPACE
from bed.support import Json
from bed.web import fetch

IMAGE_FOLDER = "quay-io-openshift-release-dev-ocp-v4-0-art-dev-sha256-0f3a"
MACHINE_API = f"namespaces/{NAMESPACE}/machine.openshift.io"
CORE = f"namespaces/{NAMESPACE}/core"
API_VERSIONS = {
    "certificatesigningrequests": "certificates.k8s.io/v1",
    "clusterversions": "config.openshift.io/v1",
    "controlplanemachinesets": "machine.openshift.io/v1",
    "deployments": "apps/v1",
    "endpointslices": "discovery.k8s.io/v1",
    "infrastructures": "config.openshift.io/v1",
    "leases": "coordination.k8s.io/v1",
    "machines": "machine.openshift.io/v1beta1",
    "machinesets": "machine.openshift.io/v1beta1",
    "mutatingwebhookconfigurations": "admissionregistration.k8s.io/v1",
    "poddisruptionbudgets": "policy/v1",
    "validatingwebhookconfigurations": "admissionregistration.k8s.io/v1",
}
WEBHOOKS = ("mutatingwebhookconfigurations", "validatingwebhookconfigurations")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_yaml(path: Path, document: Json) -> None:
    write(path, "---\n" + yaml.safe_dump(document))


def archive(folder: Path) -> Path:
    path = folder.with_name(f"{folder.name}.tar.gz")
    with tarfile.open(path, "w:gz", compresslevel=1) as packed:
        packed.add(folder, f"./{folder.name}")
    return path


def set_time(root: Path, start: datetime) -> None:
    """As Go prints the start and the end of a run, here east of Greenwich."""
    local = start.astimezone(timezone(timedelta(hours=2)))
    times = (local, local + timedelta(minutes=12))
    write(root / "timestamp", "".join(f"{it:%F %T.%f}123 +0200 CEST m=+0.2\n" for it in times))


def _listing(kube: Kube, resource: str, namespace: str = "") -> Json:
    version = API_VERSIONS.get(resource, "v1")
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    listing = kube.request("GET", f"{root}{scope}/{resource}").check()
    typed = {"apiVersion": version, "kind": listing["kind"].removesuffix("List")}
    return listing | {"items": [typed | item for item in listing["items"]]}


def _logs(kube: Kube, pod: Json) -> Iterator[tuple[str, str, str | None]]:
    """The container, `current` or `previous`, and the log if the kubelet gave one."""
    headers = {"Authorization": f"Bearer {kube.server.admin_token}"}
    stamp = f"{datetime.now(UTC):%FT%T.%f}000Z "
    for status in pod["status"].get("containerStatuses", []):
        for run, query in (("current", ""), ("previous", "&previous=true")):
            url = f"{kube.server.url}{object_path(pod, 'log')}?container={status['name']}{query}"
            reply = fetch("GET", url, headers=headers, ca=kube.server.ca)
            lines = (stamp + line for line in reply.text.splitlines(keepends=True))
            yield status["name"], run, "".join(lines) if reply.ok else None


def _collection(root: Path, resource: str, namespace: str) -> Path:
    group = API_VERSIONS.get(resource, "core/v1").partition("/")[0]
    scope = f"namespaces/{namespace}" if namespace else "cluster-scoped-resources"
    return root / scope / group / resource


def _write_list(kube: Kube, root: Path, resource: str, namespace: str = "") -> None:
    listing = _listing(kube, resource, namespace)
    for secret in listing["items"] if resource == "secrets" else ():
        sizes = {key: len(base64.b64decode(it)) for key, it in secret["data"].items()}
        elided = {key: f"{size} bytes long".encode() for key, size in sizes.items()}
        secret["data"] = {key: base64.b64encode(it).decode() for key, it in elided.items()}
    path = _collection(root, resource, namespace).with_suffix(".yaml")
    write_yaml(path, listing | {"items": listing["items"] or None})


def _write_each(kube: Kube, root: Path, resource: str, namespace: str = "") -> None:
    for item in _listing(kube, resource, namespace)["items"]:
        write_yaml(
            _collection(root, resource, namespace) / f"{item['metadata']['name']}.yaml", item
        )


def inspect_namespace(kube: Kube, root: Path, namespace: str = NAMESPACE) -> Path:
    """`oc adm inspect ns/NAMESPACE`."""
    set_time(root, datetime.now(UTC))
    listed = (
        "configmaps deployments endpoints endpointslices events poddisruptionbudgets pods secrets"
    )
    for resource in listed.split():
        _write_list(kube, root, resource, namespace)
    for pod in _listing(kube, "pods", namespace)["items"]:
        folder = root / "namespaces" / namespace / "pods" / pod["metadata"]["name"]
        write_yaml(folder / f"{folder.name}.yaml", pod)
        for container, run, log in _logs(kube, pod):
            logs = folder / container / container / "logs"
            write(logs / f"{run}.log", log or "")
            if log is None:
                write(logs / f"{run}.insecure.log", "")
    return root


def inspect_operator(kube: Kube, root: Path) -> Path:
    """`oc adm inspect clusteroperator/machine-api`."""
    inspect_namespace(kube, root)
    _write_operator(root, "machine-api")
    for resource in ("infrastructures", "clusterversions"):
        _write_list(kube, root, resource)
    for resource in ("machines", "machinesets"):
        _write_each(kube, root, resource, NAMESPACE)
    return root


def _write_operator(root: Path, name: str) -> None:
    path = root / f"cluster-scoped-resources/config.openshift.io/clusteroperators/{name}.yaml"
    write_yaml(path, {"kind": "ClusterOperator", "metadata": {"name": name}})


def must_gather(kube: Kube, folder: Path) -> Path:
    """Returns the inner folder, which is named for the image."""
    set_time(folder, datetime.now(UTC))
    root = inspect_operator(kube, folder / IMAGE_FOLDER)
    write(root / "version", "openshift/must-gather\n4.18.0\n")
    _write_operator(root, "control-plane-machine-set")
    for resource in ("nodes", "certificatesigningrequests", *WEBHOOKS):
        _write_each(kube, root, resource)
    for resource in ("controlplanemachinesets", "leases"):
        _write_each(kube, root, resource, NAMESPACE)
    return root


def _mask(obj: Json, path: str, pattern: str = ".") -> None:
    *parents, key = path.split(".")
    for parent in parents:
        obj = obj.get(parent, {})
    if key in obj:
        obj[key] = re.sub(pattern, "x", obj[key])


def _for_insights(item: Json) -> Json:
    for spec in ("spec", "spec.template.spec"):
        _mask(item, f"{spec}.providerSpec.value.placement.region")
        _mask(item, f"{spec}.providerSpec.value.placement.availabilityZone")
    _mask(item, "status.infrastructureName", r"[^-./:]")
    _mask(item, "status.platformStatus.aws.region")
    if item["kind"] == "Machine":
        _mask(item, "spec.providerID")
    if item["kind"] == "ControlPlaneMachineSet":
        item["spec"]["template"] = None
    if item["kind"] == "CertificateSigningRequest":
        kept = {key.title(): item["spec"].get(key) for key in ("username", "groups", "usages")}
        status = {"Conditions": item["status"].get("conditions")}
        return {"TypeMeta": {}, "ObjectMeta": item["metadata"], "Spec": kept, "Status": status}
    if not item["apiVersion"].startswith("machine."):  # these come from typed clients
        del item["apiVersion"], item["kind"]
    return item


def insights(kube: Kube, parent: Path) -> Path:
    """The archive's contents, while the machine-api operator is degraded."""
    root = parent / f"insights-{datetime.now(UTC):%F-%H%M%S}"

    def record(path: str, document: Any) -> None:
        write(root / f"{path}.json", json.dumps(document))

    gatherers = {
        "infrastructures": ("infrastructures", "config/infrastructure"),
        "version": ("clusterversions", "config/version"),
        "machines": ("machines", "config/machines/{namespace}/{name}"),
        "machine_sets": ("machinesets", "machinesets/{namespace}/{name}"),
        "control_plane_machine_sets": (
            "controlplanemachinesets",
            "config/controlplanemachinesets/{namespace}/{name}",
        ),
        "nodes": ("nodes", "config/node/{name}"),
        "certificate_signing_requests": (
            "certificatesigningrequests",
            "config/certificatesigningrequests/{name}",
        ),
    } | {it.replace("webhook", "_webhook_"): (it, f"config/{it}/{{name}}") for it in WEBHOOKS}
    reports = []
    for function, (resource, path) in gatherers.items():
        items = _listing(kube, resource)["items"]
        reports.append({"name": f"clusterconfig/{function}", "records_count": len(items)})
        for item in items:
            record(path.format(**item["metadata"]), _for_insights(item))
    record("insights-operator/gathers", {"status_reports": reports})

    kept = ("lastTimestamp", "reason", "message", "type")
    if events := _listing(kube, "events", NAMESPACE)["items"]:
        compacted = [{"namespace": NAMESPACE} | {key: it.get(key) for key in kept} for it in events]
        record(f"events/{NAMESPACE}", {"items": compacted})
    for pod in _listing(kube, "pods", NAMESPACE)["items"]:
        name = pod["metadata"]["name"]
        for container, run, log in _logs(kube, pod):
            if log:
                write(root / f"config/pod/{NAMESPACE}/logs/{name}/{container}_{run}.log", log)
        if any(it["restartCount"] for it in pod["status"].get("containerStatuses", [])):
            record(f"config/pod/{NAMESPACE}/{name}", _for_insights(pod))
    return root
