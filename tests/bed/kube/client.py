"""Direct REST calls to the API server: the same verdicts as kubectl, in a few milliseconds."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bed.kube.server import TESTERS, ControlPlane
from bed.names import NAMESPACE
from bed.support import Json, wait_for
from bed.verdict import Result, with_whole_denial
from bed.web import Response, connect, exchange, fetch

NAMESPACED = {
    "Machine": "machine.openshift.io/v1beta1",
    "MachineSet": "machine.openshift.io/v1beta1",
    "ControlPlaneMachineSet": "machine.openshift.io/v1",
    "ConfigMap": "v1",
    "Event": "v1",
    "Pod": "v1",
    "Secret": "v1",
    "ServiceAccount": "v1",
    "Lease": "coordination.k8s.io/v1",
    "Role": "rbac.authorization.k8s.io/v1",
    "RoleBinding": "rbac.authorization.k8s.io/v1",
}
CLUSTER_SCOPED = {
    "Namespace": "v1",
    "Node": "v1",
    "Infrastructure": "config.openshift.io/v1",
    "ClusterVersion": "config.openshift.io/v1",
    "MachinePolicy": "machineguard.io/v1alpha1",
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "ValidatingAdmissionPolicy": "admissionregistration.k8s.io/v1",
    "ValidatingAdmissionPolicyBinding": "admissionregistration.k8s.io/v1",
}


def ref(kind: str, name: str = "", namespace: str = NAMESPACE, **fields: Any) -> Json:
    """The smallest manifest of a well-known kind. Any manifest serves as a reference."""
    metadata = {"name": name} | ({"namespace": namespace} if kind in NAMESPACED else {})
    version = (NAMESPACED | CLUSTER_SCOPED)[kind]
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def plural(kind: str) -> str:
    return re.sub("y$", "ie", re.sub("s$", "se", kind.lower())) + "s"


def collection_path(obj: Json) -> str:
    root = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
    if namespace := obj["metadata"].get("namespace"):
        root += f"/namespaces/{namespace}"
    return f"{root}/{plural(obj['kind'])}"


def object_path(obj: Json, subresource: str = "") -> str:
    return f"{collection_path(obj)}/{obj['metadata']['name']}/{subresource}".rstrip("/")


def _warnings(response: Response) -> list[str]:
    texts = []
    for header in response.all_headers("Warning"):  # 299 - "text"
        quoted = header.encode("latin-1").decode().split(" ", 2)[2]
        texts.append(re.sub(r"\\(.)", r"\1", quoted[1:-1]))
    return texts


class Kube:
    """Writes return a Result and never raise for a refusal; reads return objects."""

    def __init__(self, server: ControlPlane) -> None:
        self.server = server
        self.kubeconfig = server.kubeconfig()
        self.created: list[Json] = []  # shared with the copies that `as_user` makes
        self._headers = {"Authorization": f"Bearer {server.admin_token}"}
        self._connection: HTTPConnection | None = None

    @contextmanager
    def on_one_connection(self) -> Iterator["Kube"]:
        """A copy for many requests from one thread. A handshake costs more than most requests."""
        other = copy.copy(self)
        with closing(connect(self.server.url, self.server.ca)) as other._connection:
            yield other

    def as_user(self, user: str, group: str | None = TESTERS) -> "Kube":
        """Impersonate. With `group=None` the user has only the rights that RBAC gives it."""
        other = copy.copy(self)
        other._headers = self._headers | {"Impersonate-User": user}
        if group:
            other._headers["Impersonate-Group"] = group
        return other

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = "application/json",
        dry_run: bool = False,
        **query: str,
    ) -> Result:
        if dry_run:
            query["dryRun"] = "All"
        target = path + (f"?{urlencode(query)}" if query else "")
        headers = self._headers | {"Content-Type": content_type}

        def send() -> Response:
            if self._connection:
                return exchange(self._connection, method, target, body, headers)
            return fetch(method, self.server.url + target, body, headers, ca=self.server.ca)

        return with_whole_denial(lambda: self._result(send(), dry_run))

    def _result(self, response: Response, dry_run: bool) -> Result:
        answer = response.json() if "json" in response.header("Content-Type") else {}
        if not response.ok:
            message = answer.get("message", response.text)
            return Result.refused(response.status, message, _warnings(response))
        if response.status == 201 and not dry_run and answer["kind"] != "TokenRequest":
            self.created.append(answer)
        return Result(True, response.status, raw_warnings=_warnings(response), object=answer)

    def get(self, obj: Json) -> Json:
        return self.request("GET", object_path(obj)).check()

    def exists(self, obj: Json) -> bool:
        result = self.request("GET", object_path(obj))
        return result.code != 404 and bool(result.check())

    def items(self, kind: str, namespace: str = NAMESPACE, **query: Any) -> list[Json]:
        """An empty `namespace` means all of them."""
        wanted = ref(kind, namespace=namespace)
        found = self.request("GET", collection_path(wanted), **query).check()["items"]
        return [wanted | item for item in found]  # built-in kinds' items lack their kind

    def create(self, obj: Json, *, dry_run: bool = False) -> Result:
        return self.request("POST", collection_path(obj), obj, dry_run=dry_run)

    def create_crd(self, crd: Json) -> None:
        """An earlier test's may still be on its way out."""
        wait_for("a CRD to be created", lambda: self.create(crd).code == 201)

    def replace(self, obj: Json, *, dry_run: bool = False) -> Result:
        return self.request("PUT", object_path(obj), obj, dry_run=dry_run)

    def apply(self, obj: Json, *, dry_run: bool = False) -> Result:
        """Server-side, taking over any field that another manager holds."""
        return self.request(
            "PATCH",
            object_path(obj),
            obj,
            content_type="application/apply-patch+yaml",
            dry_run=dry_run,
            fieldManager="bed",
            force="true",
        )

    def patch(
        self, obj: Json, patch: Json | list[Json], *, subresource: str = "", dry_run: bool = False
    ) -> Result:
        """A list is a JSON patch, a dict a merge patch."""
        kind = "json" if isinstance(patch, list) else "merge"
        return self.request(
            "PATCH",
            object_path(obj, subresource),
            patch,
            content_type=f"application/{kind}-patch+json",
            dry_run=dry_run,
        )

    def set_status(self, obj: Json, status: Json) -> Json:
        return self.patch(obj, {"status": status}, subresource="status").check()

    def scale(self, obj: Json, replicas: int, *, dry_run: bool = False) -> Result:
        return self.patch(
            obj, {"spec": {"replicas": replicas}}, subresource="scale", dry_run=dry_run
        )

    def delete(self, obj: Json, *, dry_run: bool = False) -> Result:
        return self.request("DELETE", object_path(obj), dry_run=dry_run)

    def token(self, account: str, namespace: str = NAMESPACE, audiences: Sequence[str] = ()) -> str:
        """A token of a service account, which is created if need be."""
        subject = ref("ServiceAccount", account, namespace)
        if not self.exists(subject):
            self.create(subject).check()
        request = {"spec": {"audiences": list(audiences), "expirationSeconds": 7200}}
        issued = self.request("POST", object_path(subject, "token"), request).check()
        return issued["status"]["token"]

    def kubeconfig_for(self, account: str, namespace: str = NAMESPACE) -> Path:
        return self.server.kubeconfig(self.token(account, namespace))
