"""Plays the operators of OpenShift that the chart asks for a certificate and a trust bundle."""

from bed.kube import optional
from bed.kube.client import Kube, ref
from bed.kube.helm import RELEASE_NAMESPACE
from bed.kube.webhooks import KINDS
from bed.pki import Pki
from bed.support import Json


def install(kube: Kube) -> None:
    """Serve the APIs by which the chart knows OpenShift."""
    optional.install(kube, "ServiceCA", "ServiceMonitor", "PrometheusRule", "AlertingRule")
    kube.apply(ref("Namespace", "openshift-monitoring")).check()


def _annotation(obj: Json, name: str) -> str:
    return obj["metadata"].get("annotations", {}).get(f"service.beta.openshift.io/{name}", "")


def issue_certificates(kube: Kube, pki: Pki) -> None:
    """As service-ca: write each Secret that a Service asks for, and inject the CA where asked."""
    services = kube.request("GET", f"/api/v1/namespaces/{RELEASE_NAMESPACE}/services").check()
    for service in services["items"]:
        if name := _annotation(service, "serving-cert-secret-name"):
            pki.issue(f"{service['metadata']['name']}.{RELEASE_NAMESPACE}.svc")
            pair = {"tls.crt": pki.cert.read_text(), "tls.key": pki.key.read_text()}
            kube.create(ref("Secret", name, RELEASE_NAMESPACE, stringData=pair)).check()
    for configuration in (obj for kind in KINDS.values() for obj in kube.items(kind)):
        if _annotation(configuration, "inject-cabundle") == "true":
            for hook in configuration["webhooks"]:
                hook["clientConfig"]["caBundle"] = pki.ca_base64
            kube.replace(configuration).check()


def inject_trust_bundle(kube: Kube, pem: str) -> None:
    """As the network operator: fill each ConfigMap that has its label."""
    asking = "config.openshift.io/inject-trusted-cabundle=true"
    for config_map in kube.items("ConfigMap", "", labelSelector=asking):
        kube.replace(config_map | {"data": {"ca-bundle.crt": pem}}).check()
