"""Registers a webhook server with the API server, failing closed.

The API server learns of a configuration a moment after storing it. To know when, without
sending the product a request that no test asked for, each configuration carries a canary: a
second webhook, on a closed port, that matches only one specially labelled ConfigMap. The
configuration is in effect exactly when creating that ConfigMap fails.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bed import ports
from bed.kube import cluster_api
from bed.kube.client import Kube, ref
from bed.pki import Pki
from bed.support import HOST, Json, unique, wait_for

CANARY = "canary.bed.machineguard.io"


def rule(resource: str, *operations: str, version: str = "v1beta1") -> Json:
    return {
        "apiGroups": ["machine.openshift.io"],
        "apiVersions": [version],
        "resources": [resource],
        "operations": list(operations),
    }


RULES = {
    "mutate": [rule("machines", "CREATE", "UPDATE"), rule("machinesets", "CREATE")],
    "validate": [
        rule("machines", "CREATE", "UPDATE", "DELETE"),
        rule("machinesets", "CREATE", "UPDATE"),
        rule("machinesets/scale", "UPDATE"),
        rule("controlplanemachinesets", "CREATE", "UPDATE", version="v1"),
        rule("machinepolicies", "CREATE", "UPDATE", version="v1alpha1")
        | {"apiGroups": ["machineguard.io"]},
    ],
}
KINDS = {"mutate": "MutatingWebhookConfiguration", "validate": "ValidatingWebhookConfiguration"}


class Webhooks:
    """The product's, named and invoked as the chart has them. Mutators run in order of name."""

    prefix = "00-machineguard"

    def __init__(self, kube: Kube, url: str, pki: Pki, timeout: int = 5) -> None:
        self._kube, self.url, self.pki, self.timeout = kube, url, pki, timeout
        self.reviews_tenants = False
        self._registered: list[Json] = []

    def register(self) -> None:
        self.remove()
        for route, kind in KINDS.items():
            name = unique(self.prefix)
            hooks = [*self._hooks(route), self._canary(name)]
            self._registered.append(self._kube.create(ref(kind, name, webhooks=hooks)).check())
        wait_for("the webhooks to take effect", lambda: all(map(self._active, self._registered)))

    def remove(self) -> None:
        for configuration in self._registered:
            self._kube.delete(configuration)
        wait_for("the webhooks to go", lambda: not any(map(self._active, self._registered)))
        self._registered = []

    @contextmanager
    def registered(self) -> Iterator[None]:
        self.register()
        try:
            yield
        finally:
            self.remove()

    @contextmanager
    def bypassed(self) -> Iterator[None]:
        """Store objects as if they were older than the product."""
        self.remove()
        try:
            yield
        finally:
            self.register()

    def _hooks(self, route: str) -> list[Json]:
        # More than the chart sends, to show that no mutation or deletion is touched.
        rules = RULES[route] + (cluster_api.webhook_rules() if self.reviews_tenants else [])
        hook = self._hook(f"{route}.machineguard.io", f"{self.url}/{route}", rules)
        return [hook | ({"reinvocationPolicy": "IfNeeded"} if route == "mutate" else {})]

    def _hook(self, name: str, url: str, rules: Sequence[Json]) -> Json:
        return {
            "name": name,
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": url, "caBundle": self.pki.ca_base64},
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "timeoutSeconds": self.timeout,
            "rules": rules,
        }

    def _canary(self, name: str) -> Json:
        rules = [rule("configmaps", "CREATE", version="v1") | {"apiGroups": [""]}]
        hook = self._hook(CANARY, f"https://{HOST}:{ports.closed_port()}", rules)
        return hook | {"objectSelector": {"matchLabels": {CANARY: name}}}

    def _active(self, configuration: Json) -> bool:
        probe = ref("ConfigMap", "canary", "default")
        probe["metadata"]["labels"] = {CANARY: configuration["metadata"]["name"]}
        result = self._kube.create(probe, dry_run=True)
        if CANARY in result.message:
            return True
        result.check()
        return False
