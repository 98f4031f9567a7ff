"""Other operators' kinds, which a cluster has only for a test that asks."""

from typing import Any

import yaml

from bed.kube.client import Kube, plural
from bed.support import TESTS, Json, wait_for

VERSIONS = {
    "Machine": "cluster.x-k8s.io/v1beta1",
    "MachinePool": "cluster.x-k8s.io/v1beta1",
    "AWSMachine": "infrastructure.cluster.x-k8s.io/v1beta2",
    "OpenStackMachine": "infrastructure.cluster.x-k8s.io/v1beta1",
    "HostedControlPlane": "hypershift.openshift.io/v1beta1",
    "Image": "openstack.k-orc.cloud/v1alpha1",
    "CloudCredential": "operator.openshift.io/v1",
    "CredentialsRequest": "cloudcredential.openshift.io/v1",
    "ServiceCA": "operator.openshift.io/v1",
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "AlertingRule": "monitoring.openshift.io/v1",
    "MachineAutoscaler": "autoscaling.openshift.io/v1beta1",
    "ClusterAutoscaler": "autoscaling.openshift.io/v1",
    "Report": "openreports.io/v1alpha1",
    "ClusterOperator": "config.openshift.io/v1",
    "DNS": "config.openshift.io/v1",
    "FeatureGate": "config.openshift.io/v1",
    "APIServer": "config.openshift.io/v1",
    "Proxy": "config.openshift.io/v1",
}


def install(kube: Kube, *kinds: str) -> None:
    """With `machines.cluster.x-k8s.io` installed, kubectl's `machines` means those."""
    for path in (TESTS / "crds/optional").glob("*.yaml"):
        for crd in yaml.safe_load_all(path.read_text()):
            if crd["spec"]["names"]["kind"] in kinds:
                kube.create_crd(crd)
    paths = [f"/apis/{VERSIONS[kind]}/{plural(kind)}" for kind in kinds]
    wait_for("the CRDs", lambda: all(kube.request("GET", path).code == 200 for path in paths))


def manifest(kind: str, name: str, namespace: str = "default", **spec: Any) -> Json:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": VERSIONS[kind], "kind": kind, "metadata": metadata, "spec": spec}


def set_proxy(kube: Kube, **status: str) -> None:
    """The cluster-wide proxy, as the network operator publishes it."""
    proxy = {"apiVersion": VERSIONS["Proxy"], "kind": "Proxy", "metadata": {"name": "cluster"}}
    kube.apply(proxy | {"status": status}).check()
