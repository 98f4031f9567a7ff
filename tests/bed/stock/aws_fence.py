"""Keeps the AWS providers on loopback.

They call AWS by its real names, and 4.5's has no setting for an endpoint. So they are given a proxy
that answers for those names, and are not started if anything would take them round it.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from bed.kube.client import Kube
from bed.names import AWS_REGION
from bed.pki import Pki
from bed.proxy.connect import ConnectProxy
from bed.proxy.recorder import Proxy
from bed.support import BedError
from bed.web import is_loopback

_DOMAINS = ("amazonaws.com", f"{AWS_REGION}.amazonaws.com")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY")
# No other is allowed, because many lead round the proxy. NO_PROXY exempts hosts. With
# AWS_CA_BUNDLE, 4.5's SDK makes a transport that has no proxy. AWS_CSM_HOST is sent datagrams, and
# the host of AWS_CONTAINER_CREDENTIALS_FULL_URI is looked up in DNS.
_VARIABLES = {
    *("PATH", "HOME", "TMPDIR", "LANG", "KUBECONFIG", "RELEASE_VERSION", "SSL_CERT_FILE"),
    *("AWS_EC2_METADATA_DISABLED", *_PROXIES),
}
# The current provider makes a shared config file of a Secret, even of one that holds only keys.
# There `csm_host` is sent datagrams and `credential_process` is run. STS is reached by the proxy.
_SECRET_KEYS = ("credentials", "aws_access_key_id", "aws_secret_access_key")
_HARMLESS_LINE = (
    r"|\[\w+\]|(aws_access_key_id|aws_secret_access_key|aws_session_token"
    r"|role_arn|web_identity_token_file|sts_regional_endpoints) *= *\S+"
)


class Gateway:
    """Ends TLS for AWS's names and hands each request to `aws_proxy`. It dials no named host."""

    def __init__(self, folder: Path, aws_proxy: Proxy) -> None:
        pki = Pki(folder, *(f"*.{domain}" for domain in _DOMAINS))
        self._tls = Proxy({"aws": aws_proxy.url}, tls=pki)
        names = rf"[a-z0-9]+\.({'|'.join(map(re.escape, _DOMAINS))}):443"
        self.proxy = ConnectProxy({names: urlsplit(self._tls.url).netloc})
        self.env = {"HTTPS_PROXY": self.proxy.url, "SSL_CERT_FILE": str(pki.ca)}

    def close(self) -> None:
        self.proxy.close()
        self._tls.close()


def require_fence(env: Mapping[str, str], kube: Kube) -> None:
    if ways := [*_in_environment(env), *_in_cluster(kube)]:
        raise BedError(f"an AWS provider could leave loopback: {'; '.join(ways)}")


def _on_loopback(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def _in_environment(env: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(env.keys() - _VARIABLES):
        yield f"{name} is set"
    for name in _PROXIES:
        # Go ignores a proxy that it cannot parse.
        if not re.fullmatch(r"http://127\.0\.0\.1:\d+", env.get(name, "")):
            yield f"{name} is not a proxy on loopback"
    if env.get("AWS_EC2_METADATA_DISABLED") != "true":
        yield "AWS_EC2_METADATA_DISABLED is not true"
    if not env.get("HOME") or Path(env["HOME"], ".aws").exists():
        yield "HOME may hold AWS's shared files"


def _in_cluster(kube: Kube) -> Iterator[str]:
    for infrastructure in kube.items("Infrastructure"):
        aws = infrastructure.get("status", {}).get("platformStatus", {}).get("aws", {})
        for endpoint in aws.get("serviceEndpoints", []):
            if not _on_loopback(endpoint["url"]):
                yield f"the Infrastructure's endpoint for {endpoint['name']} is not on loopback"
    # As AWS_CA_BUNDLE does, it replaces the transport. Only a recent SDK gives the new one a proxy.
    for config in kube.items("ConfigMap", "openshift-config-managed"):
        if "ca-bundle.pem" in config.get("data", {}):
            yield f"ConfigMap {config['metadata']['name']} has a ca-bundle.pem"
    for secret in kube.items("Secret", namespace=""):
        for key in _SECRET_KEYS:
            text = base64.b64decode(secret.get("data", {}).get(key, "")).decode(errors="replace")
            lines = text.splitlines()[0 if key == "credentials" else 1 :]
            if not all(re.fullmatch(_HARMLESS_LINE, line.strip()) for line in lines):
                yield f"Secret {secret['metadata']['name']} has other settings than credentials"
