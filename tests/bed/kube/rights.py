"""Accounts with exactly the rights that the chart gives to each server."""

import functools
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bed.kube.client import Kube, ref
from bed.kube.helm import RELEASE, RELEASE_NAMESPACE, Helm
from bed.support import Json, unique, wait_for

# Where the accounts and the reconciler's Lease are: a kubeconfig of the bed names no namespace.
HOME = "default"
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
    return values


@functools.cache
def _render(values: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as home:
        # Any other mode than selfSigned spares the making of keys.
        return Helm(Path(home)).template(json.loads(values) | {"certificates.mode": "serviceCA"})


def grant(kube: Kube, component: str, words: Sequence[object] = ()) -> Path:
    """A kubeconfig for a new account of the "webhook" or the "reconciler", run with `words`.

    Each account has roles of its own, so that servers with other flags share no right.
    """
    if "--tenant-namespace" in words:
        return kube.kubeconfig
    account, roles = unique(component), []

    def renamed(name: str) -> str:
        return name.replace(f"{RELEASE}-{component}", account)

    for obj in _render(json.dumps(chart_values(words))):
        metadata = obj["metadata"]
        of_component = metadata["labels"]["app.kubernetes.io/component"] == component
        if not (of_component and obj["kind"] in RBAC_KINDS):
            continue
        namespace = metadata.get("namespace", "")
        namespace = HOME if namespace == RELEASE_NAMESPACE else namespace
        copy = ref(obj["kind"], renamed(metadata["name"]), namespace)
        if "rules" in obj:
            copy["rules"] = obj["rules"]
        else:
            copy["roleRef"] = obj["roleRef"] | {"name": renamed(obj["roleRef"]["name"])}
            copy["subjects"] = [{"kind": "ServiceAccount", "name": account, "namespace": HOME}]
        kube.create(copy).check()
        if "rules" in obj:
            roles.append(copy)
    wait_for_role(kube, f"system:serviceaccount:{HOME}:{account}", roles[-1])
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
