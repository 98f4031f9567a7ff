"""Accounts with exactly the rights that the chart gives to each server."""

import functools
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bed.kube.client import Kube, ref
from bed.kube.helm import RELEASE, RELEASE_NAMESPACE, Helm
from bed.names import NAMESPACE
from bed.support import Json, unique, wait_for

# Where the accounts and the reconciler's Lease are: a kubeconfig of the bed names no namespace.
HOME = "default"
CAPA_API = "infrastructure.cluster.x-k8s.io/v1beta2/AWSCluster"
RBAC_KINDS = ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


def chart_values(words: Sequence[object]) -> Json:
    """Of the values that would make the chart pass these flags, those that change rights."""
    line = " ".join(map(str, words))

    def flag(name: str) -> list[str]:
        return re.findall(rf"(?:^| )--?(?:{name})[ =](\S+)", line)

    values: Json = {"reconciler.replaceFailedWorkers.enabled": "--replace-failed-workers" in line}
    values["reconciler.protectImages.enabled"] = "--protect-images" in line
    for name, key in {
        "backfill": "backfill",
        "reports": "reports",
        "inspect-pods": "inspectPods",
    }.items():
        values[f"reconciler.{key}"] = flag(name) != ["false"]
    for mode in flag("actuator"):
        values["reconciler.actuator.mode"] = mode
    if namespaces := flag("namespace|n"):
        values["machineApiNamespaces"] = ",".join(namespaces).split(",")

    def listed(name: str) -> list[str]:
        return list(dict.fromkeys(item for given in flag(name) for item in given.split(",")))

    for family, key in {"cluster-api": "clusterApi", "hypershift": "hypershift"}.items():
        own = (it.removeprefix(f"{family}=") for it in listed("tenant-namespace"))
        if namespaces := sorted({it for it in own if "=" not in it}):
            values[f"{key}.namespaces"] = namespaces
    for namespace in flag("capa-namespace"):
        values["clusterApi.capa.namespace"] = namespace
    for secret in flag("capa-secret"):
        values["clusterApi.capa.controllerSecret"] = secret
    values["tenants.identitySecrets"] = [f"{it}/*" for it in listed("identity-namespace")]
    hosts = values.get("hypershift.namespaces", [])
    named = (it.partition("=")[2].split("/") for it in listed("hosted-credentials") if hosts)
    values["hypershift.credentials"] = [
        {"namespace": hosts[0].replace("*", HOME), "secretNamespace": namespace, "secret": secret}
        for namespace, secret in named
    ]
    return values


def has_machine_api(kube: Kube) -> bool:
    return kube.exists(ref("Namespace", NAMESPACE))


@functools.cache
def _render(values: str, *flags: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as home:
        # Any other mode than selfSigned spares the making of keys.
        chosen = json.loads(values) | {"certificates.mode": "serviceCA"}
        return Helm(Path(home)).template(chosen, *flags)


def grant(kube: Kube, component: str, words: Sequence[object] = ()) -> Path:
    """A kubeconfig for a new account of the "webhook" or the "reconciler", run with `words`.

    Each account has roles of its own, so that servers with other flags share no right.
    """
    with kube.on_one_connection() as client:
        return _grant(client, component, words)


def _grant(kube: Kube, component: str, words: Sequence[object]) -> Path:
    account, roles = unique(component), []

    def renamed(name: str) -> str:
        return name.replace(f"{RELEASE}-{component}", account)

    served = [f"--api-versions={CAPA_API}"]
    if has_machine_api(kube):
        served.append("--api-versions=machine.openshift.io/v1beta1")
    for obj in _render(json.dumps(chart_values(words)), *served):
        metadata = obj["metadata"]
        of_component = metadata["labels"]["app.kubernetes.io/component"] == component
        if not (of_component and obj["kind"] in RBAC_KINDS):
            continue
        namespace = metadata.get("namespace", "")
        namespace = HOME if namespace == RELEASE_NAMESPACE else namespace
        if namespace and not kube.exists(ref("Namespace", namespace)):
            continue
        copy = ref(obj["kind"], renamed(metadata["name"]), namespace)
        if "rules" in obj:
            copy["rules"] = obj["rules"]
        else:
            copy["roleRef"] = obj["roleRef"] | {"name": renamed(obj["roleRef"]["name"])}
            copy["subjects"] = [{"kind": "ServiceAccount", "name": account, "namespace": HOME}]
        kube.create(copy).check()
        if "rules" in obj:
            roles.append(copy)
    for role in roles:
        wait_for_role(kube, f"system:serviceaccount:{HOME}:{account}", role)
    return kube.kubeconfig_for(account, HOME)


def wait_for_role(kube: Kube, user: str, role: Json) -> None:
    """RBAC learns of a binding a moment after it is stored."""
    rule = role["rules"][-1]
    action = {
        "verb": rule["verbs"][0],
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
        "name": rule.get("resourceNames", [""])[0],
        "namespace": role["metadata"].get("namespace", ""),
    }
    wait_for("the rights", lambda: may(kube, user, action))


def may(kube: Kube, user: str, action: Json) -> bool:
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "metadata": {},
        "spec": {"user": user, "resourceAttributes": action},
    }
    return bool(kube.create(review, dry_run=True).check()["status"]["allowed"])
