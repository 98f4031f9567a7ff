"""Registers a webhook server with the API server, failing closed.

The API server learns of a configuration a moment after storing it. To know when, without
sending the product a request that no test asked for, each configuration carries a canary: a
second webhook, on a closed port, that matches only one specially labelled ConfigMap. The
configuration is in effect exactly when creating that ConfigMap fails.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from bed import ports
from bed.kube.client import Kube, ref
from bed.pki import Pki
from bed.support import HOST, Json, unique, wait_for

CANARY = "canary.bed.machineguard.io"


def _rule(resource: str, *operations: str, version: str = "v1beta1") -> Json:
    return {
        "apiGroups": ["machine.openshift.io"],
        "apiVersions": [version],
        "resources": [resource],
        "operations": list(operations),
    }


RULES = {
    "mutate": [_rule("machines", "CREATE", "UPDATE"), _rule("machinesets", "CREATE")],
    "validate": [
        _rule("machines", "CREATE", "UPDATE", "DELETE"),
        _rule("machinesets", "CREATE", "UPDATE"),
        _rule("machinesets/scale", "UPDATE"),
        _rule("controlplanemachinesets", "CREATE", "UPDATE", version="v1"),
        _rule("machinepolicies", "CREATE", "UPDATE", version="v1alpha1")
        | {"apiGroups": ["machineguard.io"]},
    ],
}
KINDS = {"mutate": "MutatingWebhookConfiguration", "validate": "ValidatingWebhookConfiguration"}


class Webhooks:
    def __init__(self, kube: Kube, url: str, pki: Pki, timeout: int = 5) -> None:
        self._kube, self.url, self.pki, self.timeout = kube, url, pki, timeout
        self._registered: list[Json] = []

    def register(self) -> None:
        self.remove()
        for route, kind in KINDS.items():
            name = unique("machineguard")
            hooks = [self._hook(route), self._canary(name)]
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

    def _hook(self, route: str) -> Json:
        return {
            "name": f"{route}.machineguard.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": f"{self.url}/{route}", "caBundle": self.pki.ca_base64},
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "timeoutSeconds": self.timeout,
            "rules": RULES[route],
        }

    def _canary(self, name: str) -> Json:
        return self._hook("mutate") | {
            "name": CANARY,
            "clientConfig": {"url": f"https://{HOST}:{ports.closed_port()}"},
            "objectSelector": {"matchLabels": {CANARY: name}},
            "rules": [_rule("configmaps", "CREATE", version="v1") | {"apiGroups": [""]}],
        }

    def _active(self, configuration: Json) -> bool:
        probe = ref("ConfigMap", "canary")
        probe["metadata"]["labels"] = {CANARY: configuration["metadata"]["name"]}
        result = self._kube.create(probe, dry_run=True)
        if CANARY in result.message:
            return True
        result.check()
        return False
